"""The `linksim` command. Each command imports what it needs, so that none waits for the others' libraries."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

if TYPE_CHECKING:
    import pandas as pd

PRINTED_ROWS = 300

app = typer.Typer(
    help="Simulate a MIMO-OFDM link whose CSI feedback is noisy, late and sometimes lost.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class DeviceChoice(StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


class TableChoice(StrEnum):
    nmse = "nmse"
    sgcs = "sgcs"
    sweep = "sweep"


Name = Annotated[str, typer.Argument(metavar="SCENARIO", help="A TOML file, or a name from linksim list.")]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key, or pin a swept one.")
]
Only = Annotated[list[str] | None, typer.Option(metavar="SCHEME,...", help="Leave out the other schemes.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The result folder; by default a new one in results/.")
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Run on a local Dask cluster of N processes.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on your own Dask cluster.")]
Folders = Annotated[list[Path], typer.Argument(metavar="RESULTS...", help="Result folders.")]
Baseline = Annotated[str | None, typer.Option(metavar="SCHEME", help="The scheme to compare with.")]
At = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Hold a swept key, or the precoder.")]
Limits = Annotated[
    str | None, typer.Option(metavar="LOW,HIGH", help="The ends of that axis; one may be empty.")
]
Device = Annotated[DeviceChoice, typer.Option(case_sensitive=False, help="Where networks train and decode.")]


@app.command()
def run(
    scenario: Name,
    settings: Set = None,
    only: Only = None,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = DeviceChoice.auto,
) -> None:
    """Simulate a scenario, print its table and write its report.

    After a break, the same command resumes. A scenario that names a Python file runs that file.
    """
    sweep(scenario, [], settings, only, out, workers, scheduler, device)


@app.command()
def sweep(
    scenario: Name,
    axes: Annotated[
        list[str],
        typer.Argument(metavar="KEY=VALUES...", help="uplink.snr_db=-5:30:5 (end included) or =0,10."),
    ],
    settings: Set = None,
    only: Only = None,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = DeviceChoice.auto,
) -> None:
    """Like run, with these values in place of the scenario's sweep."""
    from linksim.scenario.study import load_study
    from linksim.scenario.values import split_assignment

    study = load_study(scenario, _settings(settings), dict(map(split_assignment, axes)) or None, _names(only))

    import analysis
    from linksim.runner.job import run_study

    folder = run_study(study, out, workers, scheduler, device.value)
    results = analysis.load(folder)
    _print_frame(analysis.summary(results.table.head(PRINTED_ROWS), results.run["swept"]))
    if len(results.table) > PRINTED_ROWS:
        typer.echo(f"and {len(results.table) - PRINTED_ROWS:,} more rows in {folder / 'results.csv'}")
    typer.echo(f"\n{analysis.finding(results)}")
    for note in analysis.notes(results):
        typer.echo(note)
    typer.echo(f"Report: {analysis.write_report(folder)}")


@app.command()
def compare(
    results: Folders,
    baseline: Baseline = None,
    metric: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What to match: the rate, sgcs, nmse_db, ...")
    ] = None,
) -> None:
    """Paired differences from a baseline, and the uplink SNR and overhead needed to match it."""
    import analysis

    with _results_as_input():
        comparison = analysis.compare(results, baseline, metric)
    for title, table in comparison.tables.items():
        typer.echo(f"{title}\n")
        _print_frame(table)
        typer.echo()
    typer.echo("\n".join(comparison.notes))


@app.command()
def plot(
    results: Folders,
    y: Annotated[
        str | None, typer.Option("--y", "-y", metavar="COLUMN", help="By default the report's metric.")
    ] = None,
    x: Annotated[
        str | None,
        typer.Option(
            "--x", "-x", metavar="KEY", help="A key, a column, scheme or precoder; by default the sweep."
        ),
    ] = None,
    only: Only = None,
    at: At = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="SCHEME=TEXT", help="What the legend calls a scheme.")
    ] = None,
    xlim: Limits = None,
    ylim: Limits = None,
    log_y: Annotated[bool, typer.Option("--log-y", help="A logarithmic y axis.")] = False,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="By default, where the other keys are held.")
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="WIDTH,HEIGHT", help="In inches; by default one IEEE column wide.")
    ] = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE", help="A .pdf, .svg or .png file.")
    ] = Path("figure.pdf"),
) -> None:
    """Draw any column against any key or column, from one or more result folders."""
    import analysis
    from feedback.settings import InputError
    from linksim.scenario.values import split_assignment

    sides = _pair("--size", size and size.replace("x", ","))
    if sides and (sides[0] is None or sides[1] is None):
        raise InputError(f"--size should be a width and a height in inches, such as 3.5,2.5, not {size}")
    with _results_as_input():
        ax = analysis.plot(
            results,
            y,
            x,
            where=_settings(at),
            schemes=_names(only),
            labels=dict(map(split_assignment, label or ())),
            xlim=_pair("--xlim", xlim),
            ylim=_pair("--ylim", ylim),
            log_y=log_y,
            title=title,
            size=cast("tuple[float, float] | None", sides),
        )
        analysis.save_figure(ax, out)
    typer.echo(f"Figure: {out}")


@app.command()
def table(
    kind: Annotated[
        TableChoice,
        typer.Argument(
            metavar="nmse|sgcs|sweep",
            case_sensitive=False,
            help="NMSE by ratio, SGCS by payload, or any metric along the sweep.",
        ),
    ],
    results: Folders,
    only: Only = None,
    at: At = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="SCHEME", help="For sgcs: the rival; by default eType II.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="For nmse and sweep: another column.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Also write a .tex or .md file.")
    ] = None,
) -> None:
    """Print a paper's table: NMSE with complexity, SGCS against eType II, or a figure's curves."""
    import analysis
    from feedback.settings import InputError

    if misplaced := (metric and "--metric") if kind is TableChoice.sgcs else (baseline and "--baseline"):
        raise InputError(f"the {kind} table takes no {misplaced}; leave it out")
    with _results_as_input():
        schemes, where = _names(only), _settings(at)
        if kind is TableChoice.nmse:
            text = analysis.nmse_by_ratio(results, metric=metric, schemes=schemes, where=where)
        elif kind is TableChoice.sweep:
            text = analysis.metric_by_sweep(results, metric=metric, schemes=schemes, where=where)
        else:
            text = analysis.sgcs_by_payload(results, baseline=baseline, schemes=schemes, where=where)
        if out:
            analysis.save_table(text, out)
    _print_frame(text)
    typer.echo(f"\n{text.attrs['caption']}")


@app.command()
def train(
    scenario: Name,
    settings: Set = None,
    only: Only = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Train each scheme this long, even if it has weights.")
    ] = None,
    device: Device = DeviceChoice.auto,
) -> None:
    """Train the schemes that have no weights, and cache them. After a break, the same command resumes."""
    from linksim import api

    files = api.train(
        scenario, set=_settings(settings), only=_names(only), minutes=minutes, device=device.value
    )
    for name, path in files.items():
        typer.echo(f"{name}: {path}")
    if not files:
        typer.echo("None of these schemes has anything to learn.")


@app.command()
def export(
    scenario: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new .npy, .npz, .mat or .h5 file.")],
    settings: Set = None,
    csinet: Annotated[bool, typer.Option("--csinet", help="Write CsiNet's .mat format.")] = False,
) -> None:
    """Write a scenario's channels, and print the [channel] table that reads them back."""
    from linksim import api

    typer.echo(api.export(scenario, file, set=_settings(settings), csinet=csinet))


@app.command()
def import_weights(
    checkpoint: Annotated[
        Path, typer.Argument(metavar="CHECKPOINT", help="Its folder, prefix or either file.")
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new weights file.")],
) -> None:
    """Convert a checkpoint of FISTA-Net's authors, and print a scheme that uses it."""
    import tomlkit

    from linksim import api

    typer.echo(tomlkit.dumps({"schemes": {"fista-net": api.import_weights(checkpoint, file)}}))


@app.command()
def calibrate(
    reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The companies' results, as JSON, to compare with.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the table and figures.")] = Path(
        "results/calibration"
    ),
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Chooses the users.")] = 1,
) -> None:
    """Run TR 38.901's large-scale calibration: 19 sites of UMa and UMi, at 6 and 30 GHz."""
    from analysis.calibration import summary
    from linksim import api

    _print_frame(summary(api.calibrate(reference, out=out, seed=seed)))
    typer.echo(f"\nTable and figures: {out}")


@app.command("list")
def list_bundled() -> None:
    """List the bundled scenarios, the channel models and the codecs."""
    import tomllib

    from feedback.codecs.registry import CODECS
    from linksim.bundled import bundled_scenarios
    from linksim.channels.registry import CHANNELS

    files = bundled_scenarios().items()
    rows = [(name, tomllib.loads(path.read_text("utf-8"))["description"]) for name, path in files]
    _print_table(["scenario", "question"], rows, numeric=[False, False])
    typer.echo(f"\nChannel models: {', '.join(CHANNELS)}\nCodecs: {', '.join(CODECS)}")


@app.command()
def show(scenario: Name, settings: Set = None) -> None:
    """Print a scenario with every default filled in. Runs none of its code."""
    from linksim.scenario.study import load_study

    typer.echo(load_study(scenario, _settings(settings)).toml(), nl=False)


@app.command()
def schema() -> None:
    """Print the JSON Schema of scenario files, for completion in an editor."""
    from linksim.scenario.reference import schema_text

    typer.echo(schema_text(), nl=False)


@app.command()
def check(scenario: Name, settings: Set = None, only: Only = None) -> None:
    """Find a scenario's mistakes without simulating. Runs none of its code."""
    from linksim import api

    typer.echo("\n".join(api.check(scenario, set=_settings(settings), only=_names(only))))


@contextmanager
def _results_as_input() -> Iterator[None]:
    """Results that cannot answer the question are bad input."""
    from analysis import ResultsError
    from feedback.settings import InputError

    try:
        yield
    except ResultsError as error:
        raise InputError(str(error)) from None


def _pair(option: str, text: str | None) -> tuple[float | None, float | None] | None:
    """Two numbers with a comma between them, of which either may be left out."""
    from feedback.settings import InputError

    if text is None:
        return None
    try:
        first, second = (float(Fraction(part)) if part.strip() else None for part in text.split(","))
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{option} should be two numbers with a comma between them, not {text}") from None
    return first, second


def _settings(assignments: list[str] | None) -> dict[str, Any]:
    from linksim.scenario.values import parse_value, split_assignment

    return {key: parse_value(text) for key, text in map(split_assignment, assignments or ())}


def _names(only: list[str] | None) -> list[str] | None:
    """Read as CSV, so that quotes protect a name with a comma."""
    import csv

    return [name.strip() for row in csv.reader(only, skipinitialspace=True) for name in row] if only else None


def _print_frame(frame: "pd.DataFrame") -> None:
    from analysis.markup import numeric_columns

    header = [title.replace(" (", "\n(") for title in frame.columns]
    _print_table(header, frame.to_numpy().tolist(), numeric_columns(frame))


def _print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], numeric: Sequence[bool]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, right in zip(header, numeric, strict=True):
        table.add_column(title, justify="right" if right else "left")
    for row in rows:
        table.add_row(*map(str, row))
    # Wider than any table, since a number cut short to fit the terminal would be a wrong number.
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table)


def main() -> None:
    """Bad input exits with 2, a failure of the machine with 1, and Ctrl-C with 130."""
    try:
        app()
    except SystemExit as leaving:
        if leaving.code == 130:
            typer.echo("Stopped. Finished work is kept, and the same command resumes.", err=True)
        raise
    except OSError as error:
        typer.echo(f"Error: {error}. Finished work is kept, and the same command resumes.", err=True)
        sys.exit(1)
    except ValueError as error:
        from feedback.settings import InputError

        if not isinstance(error, InputError):
            raise
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
