"""The figures with which a network's report opens."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from analysis.canvas import PLAIN, drawing, legend, wrapped
from analysis.curves import main_key, plot, plot_distribution
from analysis.network_gains import EDGE_GAIN, MEAN_GAIN, THROUGHPUT, network_gains
from analysis.points import Where, describe, hold
from analysis.presentation import presentation
from analysis.quantities import in_sentence, quantity
from analysis.results import REFERENCES, Results, ResultsError
from analysis.styles import styles

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_LOSS_BINS = 8


def network_figures(results: Results) -> Iterator[tuple[str, str, str, Axes]]:
    """The section, name, caption and axes of each figure."""
    table, section = network_gains(results), "What better feedback is worth"
    label = presentation(table).label
    baseline = " or ".join(map(label, table["baseline"].unique()))
    sends_reports = table["channel_uses"].notna().any()
    swept = main_key(table, [key for key in results.swept if key != "uplink.channel_uses"])
    for x in ["channel_uses"] * bool(sends_reports) + [swept] * (swept != "scheme"):
        for y in (MEAN_GAIN, EDGE_GAIN):
            if (rows := table[table["scheme"] != "no-csi"].dropna(subset=y))[x].notna().any():
                caption = f"{quantity(y, table).name} over {baseline}, against "
                caption += f"{in_sentence(quantity(x, table).name)}."
                yield section, f"{y} vs {x}", caption, plot(rows, y, x)

    section = "The users"
    if table[THROUGHPUT].notna().any():
        caption = "Distribution of the throughput over drops and users."
        yield section, "throughput distribution", caption, plot_distribution(results, THROUGHPUT)
    if sends_reports:
        caption = "Share of reports lost against coupling loss, in bins of equally many users."
        yield section, "report loss vs coupling loss", caption, plot_report_loss(results)
    caption = "The sites and users of the first drop."
    yield section, "map", caption, plot_users(results)


def plot_report_loss(results: Results, *, where: Where | None = None, ax: Axes | None = None) -> Axes:
    """Draws the share of a network's reports that are lost against their users' coupling loss."""
    rows, held = hold(results.table, [*results.swept, "precoder"], where)
    style, label = styles(results.table["scheme"]), presentation(rows).label
    with drawing(ax) as ax:
        entries: list[tuple[Artist, str]] = []
        for row, scheme in zip(rows.index, rows["scheme"], strict=True):
            if scheme not in REFERENCES:
                users = np.sort(_users(results, row).ravel(), order="coupling_loss_db")
                bins = np.array_split(users, min(_LOSS_BINS, len(users)))
                x, y = (
                    [each[field].mean() for each in bins] for field in ("coupling_loss_db", "report_loss")
                )
                entries.append((ax.plot(x, y, **style[scheme].line)[0], label(scheme)))
        ax.set(xlabel="Coupling loss (dB)", ylabel="Share of reports lost")
        ax.set_title(wrapped(describe(held), 64), **PLAIN)
        ax.grid(True)
        legend(ax, entries)
    return ax


def plot_users(results: Results, *, ax: Axes | None = None) -> Axes:
    """Draws a map of a network's first drop: its sites, and its users coloured by their geometry."""
    rows, _ = hold(results.table, [*results.swept, "precoder"])
    users = _users(results, rows.index[0])[0]
    with drawing(ax, 2.9) as ax:
        dots = ax.scatter(users["x_m"], users["y_m"], 7, users["geometry_db"], linewidths=0, zorder=2)
        ax.plot(users["site_x_m"], users["site_y_m"], "k^", markersize=4, zorder=3)
        ax.figure.colorbar(dots, ax=ax, label="SINR without beamforming (dB)", shrink=0.85)
        ax.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    return ax


def _users(results: Results, row: int) -> np.typing.NDArray[np.void]:
    users = results.drops(row)
    if "coupling_loss_db" not in (users.dtype.names or ()):
        raise ResultsError(f"{results.folder} is no network's result; add [network] to its scenario")
    return users
