"""The x axis of a figure: where each value lies, and how it is marked."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.canvas import PLAIN, wrapped
from analysis.quantities import (
    CODEC_COSTS,
    OVERHEADS,
    metrics,
    quantity,
    ratio_text,
    value_number,
    value_text,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICKS = 9
_NAMED_BY_NUMBERS = ("seed", "channel.version")


def x_axis(ax: Axes, rows: pd.DataFrame, x: str) -> tuple[dict[Any, float], bool]:
    """Sets up the axis. Returns each value's place, and whether a line between places has a meaning.

    Where it has none, the schemes are drawn side by side at each place.
    """
    ax.set_xlabel(wrapped(quantity(x, rows).label), **PLAIN)
    values = rows[x].dropna().unique().tolist()
    numbers = np.array([value_number(value) for value in values])
    ordered = (
        bool(np.isfinite(numbers).all())
        and x not in _NAMED_BY_NUMBERS
        and not (x in OVERHEADS and len(values) == 1)
    )
    places = dict(zip(values, numbers if ordered else range(len(values)), strict=True))
    if x in CODEC_COSTS:  # they span decades
        ax.set_xscale("log" if numbers.all() else "symlog")
        return places, ordered
    if (
        ordered and x in metrics(rows) and not all(number.is_integer() for number in numbers)
    ):  # measured, not chosen
        return places, ordered
    logarithmic = ordered and _is_geometric(np.unique(numbers))
    if logarithmic:
        ax.set_xscale("log")
        ax.minorticks_off()
    if not ordered or logarithmic or (len(values) <= _TICKS and _are_apart(np.unique(numbers))):
        ticks = sorted(values, key=places.__getitem__)[:: math.ceil(len(values) / _TICKS)]
        texts = [ratio_text(value) if x == "ratio" else value_text(value) for value in ticks]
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
