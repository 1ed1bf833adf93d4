"""The commands that read result folders."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Annotated, cast

import typer

from linksim.cli.options import Only, assigned, names
from linksim.cli.printing import print_frame


class TableChoice(StrEnum):
    nmse = "nmse"
    sgcs = "sgcs"
    sweep = "sweep"


Folders = Annotated[list[Path], typer.Argument(metavar="RESULTS...", help="Result folders.")]
Baseline = Annotated[str | None, typer.Option(metavar="SCHEME", help="The scheme to compare with.")]
At = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Hold a swept key, or the precoder.")]
Limits = Annotated[
    str | None, typer.Option(metavar="LOW,HIGH", help="The ends of that axis; one may be empty.")
]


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
        print_frame(table)
        typer.echo()
    typer.echo("\n".join(comparison.notes))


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
            where=assigned(at),
            schemes=names(only),
            labels=dict(map(split_assignment, label or ())),
            xlim=_pair("--xlim", xlim),
            ylim=_pair("--ylim", ylim),
            log_y=log_y,
            title=title,
            size=cast("tuple[float, float] | None", sides),
        )
        analysis.save_figure(ax, out)
    typer.echo(f"Figure: {out}")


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
        schemes, where = names(only), assigned(at)
        if kind is TableChoice.nmse:
            text = analysis.nmse_by_ratio(results, metric=metric, schemes=schemes, where=where)
        elif kind is TableChoice.sweep:
            text = analysis.metric_by_sweep(results, metric=metric, schemes=schemes, where=where)
        else:
            text = analysis.sgcs_by_payload(results, baseline=baseline, schemes=schemes, where=where)
        if out:
            analysis.save_table(text, out)
    print_frame(text)
    typer.echo(f"\n{text.attrs['caption']}")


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
