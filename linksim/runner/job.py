"""A study from start to finish: check, train, simulate, store."""

import json
from pathlib import Path
from typing import Any

from feedback.networks.runtimes.device import select
from feedback.storage.weights import digest
from linksim.channels.contract import check_channel
from linksim.console import stderr
from linksim.estimation import Covariance
from linksim.plugins.own_code import is_own
from linksim.runner.batches import Group, groups_of
from linksim.runner.folder import Folder, write_text
from linksim.runner.plan import Plan
from linksim.runner.record import fingerprint, record, scenario_fingerprint
from linksim.runner.results import write_results
from linksim.runner.runner import Runner
from linksim.runner.weights.provision import provide_weights
from linksim.runner.workers import Device, check_workers, open_workers
from linksim.scenario.errors import located
from linksim.scenario.study import Study
from linksim.stopwatch import Stopwatch
from linksim.training import ChannelTraining

DEFAULT_PARENT = Path("results")


def run_study(
    study: Study, out: Path | None, workers: int | None, scheduler: str | None, device: Device
) -> Path:
    """Fills a result folder and returns it. By default it is named after the study and its fingerprint."""
    stopwatch, plan = Stopwatch(), Plan(study)
    groups = groups_of(plan)
    with located(study.source):
        for channel in plan.channels:
            if is_own(channel.cls):
                check_channel(channel.cls(channel.settings))
    check_workers(workers, scheduler)
    if out is not None:
        Folder(out).check(scenario_fingerprint(study))
    for note in plan.channel_notes():
        stderr.print(note)
    # A cluster's GPUs are on its workers.
    select("auto" if scheduler and device == "gpu" else device, (spec.cls for spec in plan.codecs))
    with stopwatch("weights"):
        provide_weights(plan)
    mark = fingerprint(plan)
    folder = Folder(out or DEFAULT_PARENT / f"{study.name}-{digest(mark)[:8]}")
    own_code = any(is_own(spec.cls) for spec in plan.specs)
    with folder.claimed(mark, keep_earlier=own_code):
        # Users' own code can read files that no fingerprint sees, so its finished results are never reused.
        if folder.finished and not own_code:
            stderr.print(f"{folder.path} holds this run's results already")
            _describe(folder, study, json.loads(folder.record.read_bytes()))
            return folder.path
        stderr.print(f"{study.name}: {plan.size()}, into {folder.path}")
        _learn_covariances(groups)
        runner = Runner(groups, folder, stopwatch)
        with open_workers(workers, scheduler, device) as pool:
            runner.run(pool)
        with stopwatch("store"):
            write_results(groups, runner.stoppers, folder, study.scenario.sweep)
        facts = {
            "device": "; ".join(sorted(runner.devices)),
            "seconds": stopwatch.seconds,
            "fingerprint": mark,
        }
        _describe(folder, study, record(plan, **facts))
    return folder.path


def _describe(folder: Folder, study: Study, run: dict[str, Any]) -> None:
    """Writes scenario.toml and run.json, with the labels and `[report]` as they are now."""
    write_text(folder.path / "scenario.toml", study.toml())
    write_text(folder.record, json.dumps(run | {"scenario": study.resolved()}, indent=1, default=float))


def _learn_covariances(groups: list[Group]) -> None:
    experiments = [
        group.experiment for group in groups if group.experiment.scenario.estimation.model == "lmmse"
    ]
    for channel in dict.fromkeys(experiment.channel for experiment in experiments):
        model = channel.single_user.build()
        covariance = Covariance.learn(ChannelTraining(model, Path()).channels, model.grid.entries)
        for experiment in experiments:
            if experiment.channel is channel:
                experiment.covariance = covariance
