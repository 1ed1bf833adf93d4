"""TR 38.901's Table 7.5-6 at one carrier frequency: V16.1 from Sionna's files, and V19.2's changes."""

from functools import lru_cache
from itertools import permutations
from typing import Any

import numpy as np

from feedback.arrays import Array
from linksim.sionna_tables import tr38901_table

CONDITIONS = ("LoS", "NLoS", "O2I")
"""The table's columns: outdoors with and without a line of sight, and indoors."""
LOS, NLOS, O2I = range(3)
LARGE_SCALE = ("SF", "K", "DS", "ASD", "ASA", "ZSD", "ZSA")
"""Shadow fading, K factor, delay spread and the four angle spreads, in the order of clause 7.5, step 4."""
LOG_SPREADS = [moment + spread for moment in ("mu", "sigma") for spread in ("DS", "ASD", "ASA", "ZSA")]

# A pair (a, c) stands for a · L + c, where L is the table's logarithm of the carrier frequency.
V19_CHANGES: dict[str, dict[str, tuple[float, float]]] = {
    "UMa_LoS": {
        "muDS": (-0.0794, -7.067),
        "sigmaDS": (0.026, 0.57),
        "muASD": (0, 0.92),
        "sigmaASD": (0, 0.31),
        "muASA": (0, 1.76),
        "sigmaASA": (0, 0.19),
        "muZSA": (0, 0.96),
        "sigmaZSA": (0, 0.15),
        "cASD": (0, 3.58),
    },
    "UMa_NLoS": {
        "muDS": (-0.134, -6.47),
        "muASD": (0, 1.09),
        "sigmaASD": (0, 0.44),
        "muASA": (-0.25, 2.04),
        "sigmaASA": (-0.03, 0.17),
        "muZSA": (-0.2856, 1.445),
        "sigmaZSA": (0, 0.17),
        "cASD": (0, 1.8),
    },
    "UMa_O2I": {"muASD": (0, 0.58), "sigmaASD": (0, 0.70), "cASD": (0, 1.8)},
    "UMi_LoS": {
        "muDS": (-0.18, -7.28),
        "sigmaDS": (0, 0.39),
        "sigmaASD": (0.08, 0.29),
        "muASA": (-0.07, 1.66),
        "sigmaASA": (0.021, 0.26),
        "muZSA": (-0.11, 0.81),
        "sigmaZSA": (-0.03, 0.29),
    },
    "UMi_NLoS": {
        "muDS": (-0.22, -6.87),
        "sigmaDS": (0.19, 0.22),
        "muASD": (-0.24, 1.54),
        "sigmaASD": (0.10, 0.33),
        "muASA": (-0.07, 1.76),
        "sigmaASA": (0.05, 0.27),
        "muZSA": (-0.03, 0.92),
        "sigmaZSA": (-0.05, 0.35),
    },
}

Table = dict[str, Array]
"""Each parameter by Sionna's name for it, as [condition, ...]."""


@lru_cache(maxsize=16)
def parameter_table(scenario: str, version: str, log_carrier: float) -> Table:
    """The table of "UMa", "UMi" or "RMa". It is shared, so it must not be changed.

    Beside the table's numbers, it has `corrDist`, [condition, large-scale parameter], in metres, and
    `cholesky`, the lower triangular root of the large-scale parameters' correlation matrix.
    """
    columns = [_column(f"{scenario}_{condition}", version, log_carrier) for condition in CONDITIONS]
    return {key: np.array([column[key] for column in columns]) for key in columns[LOS]}


def _column(name: str, version: str, log_carrier: float) -> dict[str, Any]:
    column = tr38901_table(name)
    lines = {key: (column[f"{key}a"], column[f"{key}c"]) for key in LOG_SPREADS}
    if version == "19.2":
        lines |= V19_CHANGES.get(name, {})
    column |= {key: slope * log_carrier + constant for key, (slope, constant) in lines.items()}
    column["cDS"] = max(column["cDSa"], column["cDSb"] - column["cDSc"] * log_carrier)
    column["corrDist"] = [column[f"corrDist{key}"] for key in LARGE_SCALE]

    correlation = np.eye(len(LARGE_SCALE))
    for (i, one), (j, other) in permutations(enumerate(LARGE_SCALE), 2):
        if f"corr{one}vs{other}" in column:
            correlation[i, j] = correlation[j, i] = column[f"corr{one}vs{other}"]
    column["cholesky"] = np.linalg.cholesky(correlation)
    return column
