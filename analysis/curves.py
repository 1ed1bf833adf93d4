"""Figures of the results: estimates with their intervals, and the distribution of the rate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.canvas import PLAIN, drawing, legend, wrapped
from analysis.points import (
    Where,
    describe,
    hold,
    other_than,
    overhead_key,
    require_column,
    table_and_keys,
    varying,
)
from analysis.presentation import presentation
from analysis.quantities import FEEDBACK_SNR, OVERHEADS, quantity, value_number, value_text
from analysis.results import REFERENCES, Results
from analysis.styles import Style, styles
from analysis.tables import applies

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_MARKED_POINTS = 15
"""Beyond this many points, a curve gets a band in place of error bars, and only some markers."""
_TICKS = 9
_NAME_CHARACTERS = 26


def plot(
    source: Results | pd.DataFrame,
    y: str = "rate_bps_hz",
    x: str | None = None,
    *,
    where: Where | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws column `y` against `x` for every scheme, with 95 % intervals.

    `x` is a swept key, "channel_uses", "payload_bits", "precoder" or "scheme". By default it is the
    feedback SNR, else the first swept key, else the scheme. Other keys and the precoder are held at `where`,
    or else at the middle of their sweep and the first precoder; the title says so.
    """
    table, swept = table_and_keys(source)
    x = x or main_key(table, [key for key in swept if key not in (where or {})])
    require_column(table, x)
    require_column(table, y)
    style = styles(table["scheme"])
    if x in OVERHEADS:
        rows, held = _overhead_rows(table, swept, x, where)
    else:
        rows, held = hold(table, other_than(x, swept), where)
    rows = rows[np.isfinite(rows[y].astype(float))]
    if y.startswith("nmse"):
        rows = rows[rows["scheme"] != "perfect"]
    require_column(rows, y)

    name_lines = max(wrapped(name, _NAME_CHARACTERS).count("\n") + 1 for name in rows["scheme"].unique())
    with drawing(ax, 0.75 + 0.17 * name_lines * len(rows) if x == "scheme" else 2.3) as ax:
        if x == "scheme":
            _by_scheme(ax, rows, y, style)
        else:
            _curves(ax, rows, x, y, style)
        _title(ax, held)
    return ax


def plot_distribution(results: Results, *, where: Where | None = None, ax: Axes | None = None) -> Axes:
    """Draws the distribution of the rate over drops and users, at one point chosen as in `plot`."""
    rows, held = hold(results.table, [*results.swept, "precoder"], where)
    style = styles(results.table["scheme"])
    label = presentation(rows).label
    shares = np.linspace(0, 1, 201)
    with drawing(ax) as ax, results.drops_reader() as read:
        entries: list[tuple[Artist, str]] = []
        for order, (row, scheme) in enumerate(zip(rows.index, rows["scheme"], strict=True)):
            rates = np.quantile(read(row)["rate_bps_hz"], shares)
            marked = slice(10 + 40 * order // len(rows), -5, 40)  # staggered, as curves often coincide
            entries.append((ax.plot(rates, shares, markevery=marked, **style[scheme].line)[0], label(scheme)))
        ax.set(xlabel=_label(rows, "rate_bps_hz"), ylabel="Cumulative probability", ylim=(0, 1))
        ax.grid(True)
        _title(ax, held)
        legend(ax, entries)
    return ax


def main_key(table: pd.DataFrame, swept: Sequence[str]) -> str:
    """What curves are drawn against by default."""
    keys = varying(table, swept)
    return FEEDBACK_SNR if FEEDBACK_SNR in keys else next(iter(keys), "scheme")


def _overhead_rows(
    table: pd.DataFrame, swept: list[str], overhead: str, where: Where | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Each scheme along the key that sets its own overhead, with everything else held."""
    table, held = hold(table, [], where)
    own = {name: overhead_key(rows, swept, overhead) for name, rows in table.groupby("scheme", sort=False)}
    table, common = hold(table, [key for key in [*swept, "precoder"] if key not in own.values()])
    parts = [
        hold(rows, [key for key in swept if key != own[name]])[0]
        for name, rows in table.groupby("scheme", sort=False)
    ]
    rows = pd.concat(parts)
    return rows[rows[overhead].notna() | rows["scheme"].isin(REFERENCES)], held | common


def _title(ax: Axes, held: Where) -> None:
    if held:
        ax.set_title(wrapped(describe(held), 64), **PLAIN)


def _label(rows: pd.DataFrame, y: str) -> str:
    label = quantity(y, rows).label
    per_user = y in ("rate_bps_hz", "throughput_bps_hz") and applies(rows, "sum_rate_bps_hz")
    return label.replace(" (", " per user (") if per_user else label


def _interval(rows: pd.DataFrame, y: str) -> NDArray[np.float64]:
    """The lower and upper ends, [2, row]; NaN without an interval."""
    return rows.reindex(columns=[f"{y}_lo", f"{y}_hi"]).to_numpy(float).T


def _by_scheme(ax: Axes, rows: pd.DataFrame, y: str, style: dict[str, Style]) -> None:
    """One line of the figure per scheme, with its value written at the right."""
    places = np.arange(len(rows))
    low, high = _interval(rows, y)
    ax.hlines(places, low, high, colors=[style[name].colour for name in rows["scheme"]], linewidth=1)
    for place, (name, value) in enumerate(zip(rows["scheme"], rows[y], strict=True)):
        ax.plot(value, place, label=name, **style[name].point)
        text = quantity(y, rows).text(value).replace("-", "−")
        ax.text(1.02, place, text, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    if "nmse_bound_db" in rows and y == "nmse_db" and rows["nmse_bound_db"].notna().any():
        bounds = ax.plot(rows["nmse_bound_db"].to_numpy(float), places, "k|", markeredgewidth=0.5)
        legend(ax, [(bounds[0], "bound")])
    ax.set_yticks(
        places,
        [wrapped(presentation(rows).label(name), _NAME_CHARACTERS) for name in rows["scheme"]],
        **PLAIN,
    )
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_xlabel(wrapped(_label(rows, y)), **PLAIN)
    ax.grid(True)


def _curves(ax: Axes, rows: pd.DataFrame, x: str, y: str, style: dict[str, Style]) -> None:
    places, ordered = _x_axis(ax, rows[x].dropna().unique().tolist(), x)
    ax.set_xlabel(wrapped(quantity(x, rows).label), **PLAIN)
    rows = rows.assign(_place=rows[x].map(places))
    schemes = rows["scheme"].nunique()
    entries: list[tuple[Artist, str]] = []
    bounds: dict[bytes, tuple[Artist, list[str]]] = {}
    for order, (scheme, unsorted) in enumerate(rows.groupby("scheme", sort=False)):
        name, curve = str(scheme), unsorted.sort_values("_place")
        look, at, values = style[name].line, curve["_place"].to_numpy(float), curve[y].to_numpy(float)
        if name == "no-csi" and _is_far_below(values, rows.loc[rows["scheme"] != name, y].to_numpy(float)):
            entries.append(
                (ax.plot([], [], linestyle="")[0], f"no-csi: {quantity(y, rows).text(values[0])}, off scale")
            )
            continue
        if x in OVERHEADS and name in REFERENCES:  # they send nothing, so they are levels
            entries.append((ax.axhline(values[0], label=name, **look), name))
            continue
        if not ordered:
            at = at + 0.7 * ((order + 0.5) / schemes - 0.5)
        if not ordered or len(at) == 1:
            look = style[name].point
        low, high = _interval(curve, y)
        if ordered and len(at) > _MARKED_POINTS:
            step = len(at) // 6
            look |= {"markevery": (step * order // schemes, step)}
            ax.fill_between(at, low, high, color=look["color"], alpha=0.2, linewidth=0)
        else:
            ax.vlines(at, low, high, colors=look["color"], linewidth=0.7)
        entries.append((ax.plot(at, values, label=name, **look)[0], presentation(rows).label(name)))
        if y == "nmse_db" and "nmse_bound_db" in curve and curve["nmse_bound_db"].notna().any():
            bound = curve["nmse_bound_db"].to_numpy(float)
            if (same := bound.round(2).tobytes()) not in bounds:
                thin = "k-" if ordered and len(at) > 1 else "k_"
                bounds[same] = ax.plot(at, bound, thin, linewidth=0.5, markeredgewidth=0.5)[0], []
            bounds[same][1].append(name)
    for line, names in bounds.values():
        if len(bounds) > 1:
            line.set(color=style[names[0]].colour)
        entries.append((line, f"{', '.join(names)} bound"))
    ax.set_ylabel(wrapped(_label(rows, y), 36), **PLAIN)
    ax.grid(True, axis="both" if ordered else "y")
    legend(ax, entries)


def _is_far_below(level: NDArray[np.float64], others: NDArray[np.float64]) -> bool:
    """Whether a flat line would leave the other curves less than half of the axes."""
    spread = np.ptp(others) if len(others) else 0
    return bool(spread > 0 and others.min() - level.max() > spread and np.ptp(level) < 0.01 * spread)


def _x_axis(ax: Axes, values: list[Any], x: str) -> tuple[dict[Any, float], bool]:
    """Sets up the axis. Returns each value's place, and whether a line between places has a meaning."""
    numbers = np.array([value_number(value) for value in values])
    ordered = bool(np.isfinite(numbers).all()) and x != "seed"
    places = dict(zip(values, numbers if ordered else range(len(values)), strict=True))
    logarithmic = ordered and _is_geometric(np.unique(numbers))
    if logarithmic:
        ax.set_xscale("log")
        ax.minorticks_off()
    if not ordered or logarithmic or (len(values) <= _TICKS and _are_apart(np.unique(numbers))):
        ticks = sorted(values, key=places.__getitem__)[:: math.ceil(len(values) / _TICKS)]
        texts = [value_text(value) for value in ticks]
        labels = [text.replace("-", "−") if ordered else wrapped(text, 56 // len(ticks)) for text in texts]
        ax.set_xticks([places[value] for value in ticks], labels, **PLAIN)
    if not ordered:
        ax.set_xlim(-0.5, len(values) - 0.5)
    return places, ordered


def _is_geometric(numbers: NDArray[np.float64]) -> bool:
    """Whether ascending numbers, such as 1/32 to 1/4, lie more evenly on a logarithmic axis."""
    if len(numbers) < 3 or numbers[0] <= 0 or numbers[-1] < 4 * numbers[0]:
        return False
    linear, logarithmic = (
        np.diff(scale).std() / np.diff(scale).mean() for scale in (numbers, np.log(numbers))
    )
    return bool(logarithmic < linear / 2) and _are_apart(np.log(numbers[:: math.ceil(len(numbers) / _TICKS)]))


def _are_apart(places: NDArray[np.float64]) -> bool:
    """Whether a tick at each of the ascending places leaves room for its label."""
    return bool((np.diff(places) >= 0.08 * np.ptp(places)).all())
