"""The difference between two rows' means, with its 95 % interval across drops."""

import math

import numpy as np
from numpy.typing import NDArray

from analysis.results import Drops

FIELDS = {
    "nmse_db": "nmse",
    "nmse_domain_db": "nmse_domain",
    "sgcs": "sgcs",
    "rate_bps_hz": "rate_bps_hz",
    "throughput_bps_hz": "throughput_bps_hz",
}
"""The columns that can be compared, and the per-drop field behind each."""


def difference(drops: Drops, baseline: Drops, column: str, paired: bool) -> tuple[float, float]:
    """`column` of `drops` less that of `baseline`, and half the width of the interval; NaN where undefined.

    Paired rows are compared on the drops that both have, by Student's t; others by Welch's.
    """
    from scipy.special import stdtrit

    common = min(len(drops), len(baseline)) if paired else None
    ours, theirs = (_per_drop(rows[:common], column) for rows in (drops, baseline))
    if ours is None or theirs is None:
        return math.nan, math.nan
    value = float(ours.mean() - theirs.mean())
    if min(len(ours), len(theirs)) < 2:
        return value, math.nan
    samples = [ours - theirs] if paired else [ours, theirs]
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if not variances.any():
        return value, 0.0
    shares = variances / variances.sum()
    freedom = 1 / np.sum(shares**2 / [len(sample) - 1 for sample in samples])  # Welch-Satterthwaite
    return value, float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))


def _per_drop(drops: Drops, column: str) -> NDArray[np.float64] | None:
    """[drop], whose mean is the column's value. A drop's users are not independent, so they are pooled."""
    if FIELDS[column] not in (drops.dtype.names or ()):
        return None
    values: NDArray[np.float64] = drops[FIELDS[column]].mean(axis=1, dtype=np.float64)
    mean = float(values.mean())
    if not column.endswith("_db"):
        return values
    # The delta method: the dB of a mean moves, to first order, with each drop's share of that mean.
    return 10 * math.log10(mean) + 10 / math.log(10) * (values / mean - 1) if mean > 0 else None
