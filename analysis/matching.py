"""The feedback SNR or the overhead that a scheme needs to match a baseline."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.points import overhead_key
from analysis.quantities import FEEDBACK_SNR, OVERHEADS, better_sign

RESOURCES = (FEEDBACK_SNR, *OVERHEADS)
COLUMNS = ["resource", "target", "needed", "outcome", "least_run", "most_run"]


def needs(
    rows: pd.DataFrame, baseline: pd.DataFrame, keys: Sequence[str], swept: Sequence[str], metric: str
) -> Iterator[dict[Any, Any]]:
    """For each point of `baseline` and each resource that was varied, what one scheme's `rows` need of it.

    Both tables have a column for each of `keys`, of which the scheme's own run has varied `swept`.
    Each answer has `COLUMNS`, the point's values and, as `point`, its place in `baseline`.
    """
    for resource in RESOURCES:
        if resource in rows:
            spending = rows.dropna(subset=[metric, resource])
            key = resource if resource == FEEDBACK_SNR else overhead_key(spending, keys, resource)
            if key is not None and key in swept:
                yield from _along(key, spending, baseline, keys, resource, metric)


def family_needs(
    rows: pd.DataFrame, baseline: pd.DataFrame, keys: Sequence[str], metric: str
) -> Iterator[dict[Any, Any]]:
    """As `needs`, for the `rows` of several schemes that make one curve over their overheads."""
    for resource in OVERHEADS:
        yield from _along("scheme", rows.dropna(subset=[metric, resource]), baseline, keys, resource, metric)


def _along(
    key: str, rows: pd.DataFrame, baseline: pd.DataFrame, keys: Sequence[str], resource: str, metric: str
) -> Iterator[dict[Any, Any]]:
    """The answers on the curves that `rows` form where only `key` varies."""
    sign = better_sign(metric)
    held = [other for other in ["precoder", *keys] if other != key]
    rows = rows.sort_values(resource)
    amounts, scores = rows[resource].to_numpy(float), sign * rows[metric].to_numpy(float)
    curves: dict[tuple[Any, ...], list[int]] = {}
    for position, point in enumerate(rows[held].itertuples(index=False, name=None)):
        curves.setdefault(point, []).append(position)
    targets = baseline.dropna(subset=[metric]).reset_index(drop=True)[["precoder", *keys, metric]]
    if key.startswith("schemes.") and targets.groupby(held)[metric].nunique().max() == 1:
        targets = targets.drop_duplicates(held).drop(columns=key)  # the key is not the baseline's
    for place, target in targets.to_dict("index").items():
        curve = curves.get(tuple(target[other] for other in held), [])
        if len(set(amounts[curve])) > 1:
            level = target.pop(metric)
            needed, outcome = first_match(amounts[curve], scores[curve], sign * level)
            values = [resource, level, needed, outcome, amounts[curve[0]], amounts[curve[-1]]]
            yield {"point": place, **target, **dict(zip(COLUMNS, values, strict=True))}


def first_match(
    amounts: NDArray[np.float64], scores: NDArray[np.float64], target: float
) -> tuple[float, str]:
    """The least of the ascending `amounts` whose score reaches `target`, by linear interpolation.

    Outside what was run the answer is NaN: the outcome is then "always" or "never".
    """
    reached = np.flatnonzero(scores >= target)
    if not reached.size:
        return math.nan, "never"
    first = reached[0]
    if first == 0:
        return math.nan, "always"
    between = slice(first - 1, first + 1)
    return float(np.interp(target, scores[between], amounts[between])), "interpolated"
