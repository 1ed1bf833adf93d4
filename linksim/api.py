"""What the command line does, as Python functions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from feedback.networks.runtimes.device import select
from feedback.settings import InputError
from linksim.runner.batches import groups_of
from linksim.runner.plan import Plan
from linksim.runner.weights.provision import check_weights, untrained_notes
from linksim.runner.weights.train_command import train_schemes
from linksim.runner.weights.training import trained_part
from linksim.scenario.schema import Scenario
from linksim.scenario.study import ScenarioLike, load_study

if TYPE_CHECKING:
    import pandas as pd

    from linksim.runner.workers import Device


def run(
    scenario: ScenarioLike,
    *,
    set: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    only: Sequence[str] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: "Device" = "auto",
) -> "pd.DataFrame":
    """Simulates a scenario and returns the table of results.csv.

    scenario: a bundled name, a file, a `Scenario`, or a dict of the tables that a file would hold.
    set: dotted keys and their new values; a swept key is pinned.
    sweep: dotted keys and their lists of values, in place of the scenario's own sweep.
    only: the schemes to run; `perfect` and `no-csi` always do.
    out: a folder for the results and the report, in which a broken run resumes. Without it nothing is kept.
    workers, scheduler: the size of a local Dask cluster, or the address of your own.
    """
    import analysis
    from linksim.console import stderr
    from linksim.runner.job import run_study

    study = load_study(scenario, set, sweep, only)
    with TemporaryDirectory(prefix="linksim-") as scratch:
        folder = run_study(study, Path(out or scratch), workers, scheduler, device)
        if out:
            analysis.write_report(folder)
        results = analysis.load(folder)
        for note in analysis.notes(results):
            stderr.print(note)
        return results.table


def load(scenario: ScenarioLike, *, set: Mapping[str, Any] | None = None) -> Scenario:
    """The scenario as a typed object, with `extends` and `set` applied. Runs none of the user's code."""
    return load_study(scenario, set).scenario


def check(
    scenario: ScenarioLike, *, set: Mapping[str, Any] | None = None, only: Sequence[str] | None = None
) -> list[str]:
    """Says what the scenario would do, or raises `InputError`. Runs none of the user's code."""
    plan = Plan(load_study(scenario, set, only=only), run_own_code=False)
    groups_of(plan)
    notes = [f"{plan.study.source} is valid: {plan.size()}", *plan.channel_notes()]
    notes += [
        f"{trained_part(spec)} has no weights yet, and will be trained first" for spec in check_weights(plan)
    ]
    notes += untrained_notes(plan)
    notes += [f"{name} is code, which was neither run nor checked" for name in sorted(plan.unchecked)]
    return list(dict.fromkeys(notes))


def train(
    scenario: ScenarioLike,
    *,
    set: Mapping[str, Any] | None = None,
    only: Sequence[str] | None = None,
    minutes: float | None = None,
    device: "Device" = "auto",
) -> dict[str, Path]:
    """Trains the schemes that have no weights or, given `minutes` for each, all. Returns their files."""
    if minutes is not None and not 0 < minutes < float("inf"):
        raise InputError(f"minutes should be a time above 0, not {minutes}")
    plan = Plan(load_study(scenario, set, only=only))
    groups_of(plan)
    select(device, (spec.cls for spec in plan.codecs))
    return train_schemes(plan, minutes)


def export(
    scenario: ScenarioLike, file: str | Path, *, set: Mapping[str, Any] | None = None, csinet: bool = False
) -> str:
    """Writes the test channels of every slot. Returns the `[channel]` table that reads them back."""
    from linksim.channels.file.export import export as write
    from linksim.console import progress_bar
    from linksim.streams import Streams

    plan = Plan(load_study(scenario, set, only=[]))
    channel_sets = {
        (e.channel, e.scenario.seed, e.drops, e.scenario.timing.slot_ms) for e in plan.experiments
    }
    if len(channel_sets) > 1:
        keys = " and ".join(
            key for key in plan.study.scenario.sweep if not key.startswith(("uplink", "schemes"))
        )
        raise InputError(
            f"{plan.study.source}: the sweep has several sets of channels; pin {keys} with --set"
        )
    experiment = max(plan.experiments, key=lambda experiment: experiment.scenario.timing.measured.stop)
    timing = experiment.scenario.timing
    times_s = [slot * timing.slot_ms / 1000 for slot in range(timing.measured.stop)]
    model, streams = experiment.channel.build(), Streams(experiment.scenario.seed)
    done = 0
    with progress_bar("Exporting") as progress:

        def advance(drops: int) -> None:
            nonlocal done
            done += drops
            progress(done / experiment.drops, "")

        return write(model, streams, experiment.drops, times_s, _new(file), csinet, advance)


def calibrate(
    reference: str | Path | None = None, *, out: str | Path | None = None, seed: int = 1
) -> "pd.DataFrame":
    """Runs TR 38.901's large-scale calibration. Returns a row for each case, quantity and percentile.

    reference: a JSON file of the companies' results, which adds the column `difference_db`.
    out: a folder for the table and the figures.
    """
    import pandas as pd

    from analysis import calibration as drawing
    from analysis import canvas
    from linksim.channels.tr38901.calibration import PERCENTILES, calibrate_all, read_reference

    medians = read_reference(Path(reference)) if reference else None
    parts = []
    for (case, quantity), value_db in calibrate_all(seed).items():
        columns = {"case": case, "quantity": quantity, "percentile": PERCENTILES, "value_db": value_db}
        difference = {"difference_db": value_db - medians[case, quantity]} if medians else {}
        parts.append(pd.DataFrame(columns | difference))
    table = pd.concat(parts, ignore_index=True)
    if out:
        Path(out).mkdir(parents=True, exist_ok=True)
        table.to_csv(Path(out, "calibration.csv"), index=False, float_format="%.3f")
        for name, ax in drawing.figures(table):
            canvas.save_figure(ax, *(Path(out, f"{name}.{kind}") for kind in ("svg", "pdf")))
    return table


def import_weights(checkpoint: str | Path, file: str | Path) -> dict[str, Any]:
    """Converts a checkpoint of FISTA-Net's authors. Returns the keys of a scheme that uses the new file."""
    from feedback.codecs.fista_net.authors import read_checkpoint
    from feedback.codecs.fista_net.codec import FistaNet
    from feedback.link import Link
    from feedback.storage.weights import Weights, WeightsKey

    path = _new(file)
    keys, grid, fitted = read_checkpoint(Path(checkpoint))
    codec = FistaNet(FistaNet.Settings.model_validate(keys), Link(grid))
    key = WeightsKey("fista-net", codec.version, codec.trained_for(), {"imported": Path(checkpoint).name})
    Weights(key, fitted).save(path)
    return {"codec": "fista-net", **keys, "weights": str(path.absolute())}


def _new(file: str | Path) -> Path:
    if (path := Path(file)).exists():
        raise InputError(f"{path} exists; remove it or choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
