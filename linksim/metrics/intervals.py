"""Estimators: a column's value and its 95 % interval across drops.

Each takes measurements of [drop, user]. A drop's users are not independent, so they are pooled first.
"""

from typing import NamedTuple

import numpy as np

from feedback.arrays import Array

DB_PER_LN_POWER = 10 / np.log(10)
"""d(10 log10 x) = this · dx/x."""
NORMAL_QUANTILE = 1.959964


class Interval(NamedTuple):
    value: float
    lo: float
    hi: float


def half_width(variance: Array | float, count: Array | int) -> Array:
    """Student's 95 % half-width for the mean of `count` drops; NaN for one drop."""
    from scipy.special import stdtrit

    width: Array = stdtrit(count - 1, 0.975) * np.sqrt(variance / count)
    return width


def pooled(x: Array) -> Array:
    """[drop]: the mean over each drop's users who have a value; NaN where none has."""
    users = (~np.isnan(x)).sum(1)
    means: Array = np.nansum(x, 1, dtype=float) / np.where(users > 0, users, np.nan)
    return means


def per_drop(x: Array) -> Array:
    """`pooled`, without the drops that have no value."""
    means = pooled(x)
    existing: Array = means[~np.isnan(means)]
    return existing


def _half_width_of_mean(drops: Array) -> float:
    return float(half_width(drops.var(ddof=1), len(drops))) if len(drops) > 1 else np.nan


def _in_db(linear: Interval) -> Interval:
    """By the delta method, which cannot put the lower end below zero power."""
    power = max(linear.value, 1e-30)
    centre, width = 10 * np.log10(power), DB_PER_LN_POWER * (linear.hi - linear.value) / power
    return Interval(centre, centre - width, centre + width)


def mean(x: Array) -> Interval:
    drops = per_drop(x)
    centre, width = drops.mean(), _half_width_of_mean(drops)
    return Interval(centre, centre - width, centre + width)


def mean_db(x: Array) -> Interval:
    """10 log10 of the mean."""
    return _in_db(mean(x))


def mean_unless_zero(x: Array) -> Interval | None:
    """The mean of a count that does not apply where it is always zero."""
    return mean(x) if x.any() else None


def sum_over_users(x: Array) -> Interval | None:
    """The mean of each drop's sum, if there are several users."""
    users = x.shape[1]
    return mean(users * x) if users > 1 else None


def ratio(x: Array, reference: Array) -> Interval | None:
    """mean(x)/mean(reference) on the same drops, by the delta method."""
    above, below = x.mean(1, dtype=float), reference.mean(1, dtype=float)
    if not below.any():
        return None
    centre = above.mean() / below.mean()
    width = _half_width_of_mean(above - centre * below) / below.mean()
    return Interval(centre, centre - width, centre + width)


def ratio_db(x: Array, reference: Array) -> Interval | None:
    linear = ratio(x, reference)
    return linear and _in_db(linear)


def share(x: Array) -> Interval:
    """The mean of values in [0, 1], with Wilson's interval, which stays wide when nothing was seen."""
    drops = per_drop(x)
    p, variance, z = drops.mean(), drops.var(), NORMAL_QUANTILE
    # A drop that averages several trials counts as more than one.
    trials = len(drops) * (p * (1 - p) / variance if variance > 1e-12 else 1)
    shrink = 1 / (1 + z**2 / trials)
    centre = shrink * (p + z**2 / (2 * trials))
    width = shrink * z * np.sqrt(p * (1 - p) / trials + z**2 / (4 * trials**2))
    return Interval(p, np.clip(centre - width, 0, p), np.clip(centre + width, p, 1))


def fifth_percentile(x: Array) -> Interval:
    """Over all users, with Woodruff's interval, which allows for users who share a drop."""
    level = 0.05
    centre = np.nanquantile(x, level)
    width = _half_width_of_mean(per_drop(np.where(np.isnan(x), np.nan, x <= centre)))
    if np.isnan(width):
        return Interval(centre, np.nan, np.nan)
    return Interval(centre, *np.nanquantile(x, np.clip([level - width, level + width], 0, 1)))
