"""The `linksim` command. Each command imports what it needs, so that none waits for the others' libraries."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from linksim.cli.options import (
    Device,
    DeviceChoice,
    Name,
    Only,
    Out,
    Scheduler,
    Set,
    Workers,
    assigned,
    names,
)
from linksim.cli.printing import print_frame, print_table
from linksim.cli.results import compare, plot, table

PRINTED_ROWS = 300

app = typer.Typer(
    help="Simulate a MIMO-OFDM link whose CSI feedback is noisy, late and sometimes lost.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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

    study = load_study(scenario, assigned(settings), dict(map(split_assignment, axes)) or None, names(only))

    import analysis
    from linksim.runner.job import run_study

    folder = run_study(study, out, workers, scheduler, device.value)
    results = analysis.load(folder)
    print_frame(analysis.summary(results.table.head(PRINTED_ROWS), results.run["swept"]))
    if len(results.table) > PRINTED_ROWS:
        typer.echo(f"and {len(results.table) - PRINTED_ROWS:,} more rows in {folder / 'results.csv'}")
    typer.echo(f"\n{analysis.finding(results)}")
    for note in analysis.notes(results):
        typer.echo(note)
    typer.echo(f"Report: {analysis.write_report(folder)}")


for command in (compare, plot, table):
    app.command()(command)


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
        scenario, set=assigned(settings), only=names(only), minutes=minutes, device=device.value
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

    typer.echo(api.export(scenario, file, set=assigned(settings), csinet=csinet))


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

    print_frame(summary(api.calibrate(reference, out=out, seed=seed)))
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
    print_table(["scenario", "question"], rows, numeric=[False, False])
    typer.echo(f"\nChannel models: {', '.join(CHANNELS)}\nCodecs: {', '.join(CODECS)}")


@app.command()
def show(scenario: Name, settings: Set = None) -> None:
    """Print a scenario with every default filled in. Runs none of its code."""
    from linksim.scenario.study import load_study

    typer.echo(load_study(scenario, assigned(settings)).toml(), nl=False)


@app.command()
def schema() -> None:
    """Print the JSON Schema of scenario files, for completion in an editor."""
    from linksim.scenario.reference import schema_text

    typer.echo(schema_text(), nl=False)


@app.command()
def check(scenario: Name, settings: Set = None, only: Only = None) -> None:
    """Find a scenario's mistakes without simulating. Runs none of its code."""
    from linksim import api

    typer.echo("\n".join(api.check(scenario, set=assigned(settings), only=names(only))))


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
