"""Figures of the results: estimates with their intervals, and the distribution of the rate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.canvas import PLAIN, Size, drawing, legend, wrapped
from analysis.points import (
    Where,
    along_own_sizes,
    describe,
    hold,
    other_than,
    ranking_metric,
    require_column,
    varying,
)
from analysis.presentation import RATE, presentation
from analysis.quantities import FEEDBACK_SNR, SIZES, quantity
from analysis.results import REFERENCES, Results, ResultsError
from analysis.sizes import at_own_ratios, fixed_sizes_as_points
from analysis.sources import Source, chosen, gathered
from analysis.styles import Style, styles
from analysis.tables import applies
from analysis.x_axis import x_axis

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

Limits = tuple[float | None, float | None]
"""None leaves that end to the data."""

_MARKED_POINTS = 15
"""Beyond this many points, a curve gets a band in place of error bars, and only some markers."""
_NAME_CHARACTERS = 26


def plot(
    source: Source,
    y: str | None = None,
    x: str | None = None,
    *,
    where: Where | None = None,
    schemes: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    log_y: bool = False,
    title: str | None = None,
    size: Size | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws column `y` against `x` for each scheme, with 95 % intervals.

    source: the table from `linksim.run`, a result folder, or a list of folders.
    y: a column; by default the scenario's `report.metric`.
    x: a swept key, a key that differs between the folders, a column, "precoder" or "scheme". By default the
        feedback SNR, else the first swept key, else the scheme. Against a size, such as "payload_bits" or
        "ratio", schemes that differ only in size make one curve.
    where: values at which to hold other keys. The rest are held at `report.at`, or else at the middle of
        their sweep and the first precoder.
    schemes: the schemes to draw, in the legend's order; by default all, with `perfect` and `no-csi`.
    labels: by scheme, what the legend calls it.
    xlim, ylim: the ends of the axes.
    log_y: makes the y axis logarithmic.
    title: by default, it says where the other keys are held.
    size: the whole figure's width and height in inches; by default it is one IEEE column wide.
    ax: your own axes, in place of a new figure.
    """
    table, swept = gathered(source, [column for column in (y, x, *(where or {})) if column])
    y = y or ranking_metric(table, swept)
    x = x or main_key(table, [key for key in swept if key not in (where or {})])
    require_column(table, x)
    require_column(table, y)
    if not pd.api.types.is_numeric_dtype(table[y]):
        raise ResultsError(f"{y} is not a column of numbers; it can only be x")
    style = styles(table["scheme"])
    rows, held = _rows_to_draw(chosen(table, schemes, labels), swept, x, y, where)
    if absent := sorted(set(chosen(table, schemes or [])["scheme"]) - set(rows["scheme"])):
        raise ResultsError(
            f"{', '.join(absent)} has no {y} against {x}; leave it out, or draw another column"
        )
    if log_y and ((rows[y] < 0).any() or not rows[y].any()):
        raise ResultsError(f"a logarithmic axis needs positive values, which {y} does not have here")

    label = presentation(rows).label
    name_lines = max(wrapped(label(name), _NAME_CHARACTERS).count("\n") + 1 for name in rows["scheme"])
    with drawing(ax, 0.75 + 0.17 * name_lines * len(rows) if x == "scheme" else 2.3, size) as ax:
        if x == "scheme":
            _by_scheme(ax, rows, y, style)
        else:
            _curves(ax, rows, x, y, style, may_hide_no_csi=ylim is None and schemes is None)
        _title(ax, describe(held) if title is None else title)
        along_y = "x" if x == "scheme" else "y"  # schemes are listed downwards, with their values across
        if log_y:
            ax.set(**{f"{along_y}scale": "log"})
        limits = {"xlim": xlim} | ({f"{along_y}lim": ylim} if ylim else {})
        ax.set(**{name: tuple(ends) for name, ends in limits.items() if ends})
    return ax


def plot_distribution(
    results: Results, y: str = RATE, *, where: Where | None = None, ax: Axes | None = None
) -> Axes:
    """Draws the distribution of `y`, a field of drops.npz, over drops and users. `where` is as in `plot`."""
    rows, held = hold(at_own_ratios(results.table, results.swept), [*results.swept, "precoder"], where)
    style, label = styles(results.table["scheme"]), presentation(rows).label
    with results.drops_reader() as read:
        drops = {scheme: read(row) for row, scheme in zip(rows.index, rows["scheme"], strict=True)}
    values = {scheme: own[y] for scheme, own in drops.items() if y in (own.dtype.names or ())}
    if not values:
        raise ResultsError(f"{results.folder} has no per-drop values of {y}")
    shares = np.linspace(0, 1, 201)
    with drawing(ax) as ax:
        entries: list[tuple[Artist, str]] = []
        for order, (scheme, own) in enumerate(values.items()):
            marked = slice(10 + 40 * order // len(values), -5, 40)  # staggered, as curves often coincide
            (line,) = ax.plot(np.nanquantile(own, shares), shares, markevery=marked, **style[scheme].line)
            entries.append((line, label(scheme)))
        ax.set(xlabel=_label(rows, y), ylabel="Cumulative probability", ylim=(0, 1))
        ax.grid(True)
        _title(ax, describe(held))
        legend(ax, entries)
    return ax


def main_key(table: pd.DataFrame, swept: Sequence[str]) -> str:
    """What curves are drawn against by default."""
    keys = varying(table, swept)
    return FEEDBACK_SNR if FEEDBACK_SNR in keys else next(iter(keys), "scheme")


def _rows_to_draw(
    table: pd.DataFrame, swept: list[str], x: str, y: str, where: Where | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The rows that have both values, and where the other keys are held."""
    if x in SIZES:
        rows, held = along_own_sizes(table, swept, x, where)
        rows = rows[rows[x].notna() | rows["scheme"].isin(REFERENCES)]
        if x == "payload_bits":  # bits compare only reports that hold nothing else
            rows = rows[[not presentation(table).scheme(name).analog for name in rows["scheme"]]]
    else:
        # Against another metric, each curve runs along the sweep.
        is_key = x in (*swept, "scheme", "precoder")
        along = x if is_key else main_key(table, [key for key in swept if key not in (where or {})])
        rows, held = hold(table, other_than(along, swept), where)
        rows = fixed_sizes_as_points(rows[rows[x].notna()], x)
    rows = rows[np.isfinite(rows[y].astype(float))]
    if y.startswith("nmse"):
        rows = rows[rows["scheme"] != "perfect"]
    require_column(rows, y)
    require_column(rows, x)
    return rows, held


def _title(ax: Axes, text: str) -> None:
    if text:
        ax.set_title(wrapped(text, 64), **PLAIN)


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


def _by_curve(rows: pd.DataFrame, x: str) -> dict[str, pd.DataFrame]:
    """Each curve's rows, by its label. Against a size, the single points of a family are joined."""
    shown = presentation(rows)
    counts = rows["scheme"].value_counts(sort=False)
    singles = counts.index[counts == 1].tolist() if x in SIZES else []
    families = [
        (label, names)
        for label, names in shown.families(singles).items()
        if rows.loc[rows["scheme"].isin(names), x].nunique() > 1
    ]
    family_of = {name: label for label, names in families for name in names}
    labels = rows["scheme"].map(lambda name: family_of.get(name) or shown.label(name))
    return {str(label): curve for label, curve in rows.groupby(labels.to_numpy(), sort=False)}


def _curves(
    ax: Axes, rows: pd.DataFrame, x: str, y: str, style: dict[str, Style], may_hide_no_csi: bool
) -> None:
    places, ordered = x_axis(ax, rows, x)
    rows = rows.assign(_place=rows[x].map(places))
    curves = _by_curve(rows, x)
    schemes = len(curves)
    entries: list[tuple[Artist, str]] = []
    bounds: dict[bytes, tuple[Artist, list[str]]] = {}
    for order, (label, unsorted) in enumerate(curves.items()):
        name, curve = unsorted["scheme"].iloc[0], unsorted.sort_values("_place")
        look, at, values = style[name].line, curve["_place"].to_numpy(float), curve[y].to_numpy(float)
        others = rows.loc[rows["scheme"] != name, y].to_numpy(float)
        if name == "no-csi" and may_hide_no_csi and _is_far_below(values, others):
            text = f"{label}: {quantity(y, rows).text(values[0])}, off scale"
            entries.append((ax.plot([], [], linestyle="")[0], text))
            continue
        if np.isnan(at).all():  # `perfect` and `no-csi` send nothing, so against a size they are levels
            entries.append((ax.axhline(values[0], label=label, **look), label))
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
        entries.append((ax.plot(at, values, label=label, **look)[0], label))
        if y == "nmse_db" and "nmse_bound_db" in curve and curve["nmse_bound_db"].notna().any():
            bound = curve["nmse_bound_db"].to_numpy(float)
            if (same := bound.round(2).tobytes()) not in bounds:
                thin = "k-" if ordered and len(at) > 1 else "k_"
                bounds[same] = ax.plot(at, bound, thin, linewidth=0.5, markeredgewidth=0.5)[0], []
            bounds[same][1].append(name)
    for line, names in bounds.values():
        if len(bounds) > 1:
            line.set(color=style[names[0]].colour)
        entries.append((line, f"{', '.join(map(presentation(rows).label, names))} bound"))
    ax.set_ylabel(wrapped(_label(rows, y), 36), **PLAIN)
    ax.grid(True, axis="both" if ordered else "y")
    legend(ax, entries)


def _is_far_below(level: NDArray[np.float64], others: NDArray[np.float64]) -> bool:
    """Whether a flat line would leave the other curves less than half of the axes."""
    spread = np.ptp(others) if len(others) else 0
    return bool(spread > 0 and others.min() - level.max() > spread and np.ptp(level) < 0.01 * spread)
