"""Figures of a single drop: its channel as each scheme rebuilt it, and its events in time."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis.canvas import PLAIN, drawing, legend, wrapped
from analysis.presentation import presentation
from analysis.results import Results, ResultsError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RANGE_DB = 40
_GAP = 0.06
"""Between tiles, in tile widths."""

# Each event's height in a scheme's lane, downwards, its marker, and its entry in the legend.
_EVENTS: dict[str, tuple[float, dict[str, Any], str]] = {
    "report": (-0.3, {"marker": "o", "color": "#0072B2", "markersize": 3}, "report sent"),
    "arrive": (0.1, {"marker": "v", "color": "#009E73", "markersize": 3.5}, "report arrives"),
    "lost": (0.1, {"marker": "x", "color": "#D55E00", "markersize": 4}, "report lost"),
    "serve": (0.32, {"marker": "s", "color": "0.25", "markersize": 2.4}, "served with CSI"),
    "blind": (
        0.32,
        {"marker": "s", "color": "0.25", "markersize": 2.4, "fillstyle": "none"},
        "served without",
    ),
}


def plot_channels(results: Results, *, ax: Axes | None = None) -> Axes:
    """Draws one drop's true channel beside each scheme's reconstruction, on one scale in dB."""
    examples = results.examples()
    if examples is None:
        raise ResultsError(f"{results.folder} has no example channels, as no scheme rebuilt the channel")
    count = len(examples.names)
    columns = 2 if count == 4 else min(count, 3 if count <= 9 else 4)
    rows = math.ceil(count / columns)
    names = [wrapped(presentation(results.table).label(name), 48 // columns) for name in examples.names]
    tile_inches = 2.7 / max(columns, 2)
    caption = (0.05 + 0.125 * max(name.count("\n") + 1 for name in names)) / tile_inches
    peak = float(examples.images[0].max()) or 1.0
    levels_db = 20 * np.log10(np.maximum(examples.images / peak, 10 ** (-_RANGE_DB / 20)))

    with drawing(ax, 0.35 + tile_inches * rows * (1 + caption)) as ax:
        for index, (name, level_db) in enumerate(zip(names, levels_db, strict=True)):
            left, top = (index % columns) * (1 + _GAP), (index // columns) * (1 + caption)
            extent = (left, left + 1, top + 1, top)
            image = ax.imshow(
                level_db, extent=extent, vmin=-_RANGE_DB, vmax=0, cmap="viridis", interpolation="none"
            )
            ax.text(left + 0.5, top - 0.02, name, ha="center", va="bottom", fontsize="small", **PLAIN)
        ax.set(xlim=(0, columns * (1 + _GAP) - _GAP), ylim=(rows * (1 + caption) - caption, -caption))
        ax.set(xticks=[], yticks=[], frame_on=False, aspect="auto")
        ax.set_ylabel(wrapped(f"← {examples.axes[0]}"), **PLAIN)
        ax.set_xlabel(wrapped(f"{examples.axes[1]} →"), **PLAIN)
        ax.figure.colorbar(image, ax=ax, pad=0.03, aspect=12 * rows, label="Magnitude (dB)")
    return ax


def plot_timeline(results: Results, *, slots: int = 40, ax: Axes | None = None) -> Axes:
    """Draws the trace's first `slots` slots: each report's journey, and whether the BS had CSI."""
    trace = results.trace()
    if trace is None or not (trace["event"] == "report").any():
        raise ResultsError(f"{results.folder} has no trace of reports; run with --set timing.trace=true")
    trace = trace[trace["slot"] < trace["slot"].min() + slots]
    schemes = trace.loc[trace["event"] == "report", "scheme"].unique().tolist()
    events = trace.assign(
        lane=trace["scheme"].map({name: lane for lane, name in enumerate(schemes)}),
        event=trace["event"].mask((trace["event"] == "serve") & trace["report_slot"].isna(), "blind"),
    ).dropna(subset=["lane"])

    with drawing(ax, 0.55 + 0.42 * len(schemes)) as ax:
        _journeys(ax, events)
        entries = []
        for event, (height, look, meaning) in _EVENTS.items():
            if len(found := events[events["event"] == event]):
                marks = ax.plot(found["time_ms"], found["lane"] + height, ls="", markeredgewidth=0.6, **look)
                entries.append((marks[0], meaning))
        for lane in range(1, len(schemes)):
            ax.axhline(lane - 0.5, color="0.8", linewidth=0.5)
        label = presentation(results.table).label
        ax.set_yticks(range(len(schemes)), [wrapped(label(name), 18) for name in schemes], **PLAIN)
        ax.tick_params(axis="y", length=0)
        ax.set(xlabel="Time (ms)", ylim=(len(schemes) - 0.5, -0.5))
        legend(ax, entries)
    return ax


def _journeys(ax: Axes, events: pd.DataFrame) -> None:
    """A line from each report to its arrival, dotted if it was lost."""
    sent = events[events["event"] == "report"]
    for event, dashes in (("arrive", "-"), ("lost", ":")):
        trips = sent.merge(
            events[events["event"] == event], on=["lane", "report_slot"], suffixes=("", "_end")
        )
        pen_up = np.full(len(trips), np.nan)
        times = np.column_stack([trips["time_ms"], trips["time_ms_end"], pen_up])
        heights = trips["lane"].to_numpy(float)[:, None] + [_EVENTS["report"][0], _EVENTS[event][0], np.nan]
        ax.plot(times.ravel(), heights.ravel(), linestyle=dashes, color="0.45", linewidth=0.6)
