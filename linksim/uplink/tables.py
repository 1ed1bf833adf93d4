"""The standards' tables that the uplink reads from Sionna's data files, without importing Sionna."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from feedback.arrays import Array

SIONNA = lambda: Path(find_spec("sionna").origin).parent


@cache
def polar_reliability() -> Array:
    """TS 38.212, Table 5.3.1.2-1: the 1024 bit channels, the least reliable first."""
    return np.loadtxt(SIONNA() / "phy/fec/polar/codes/polar_5G.csv", int, delimiter=";")[:, 1]


@cache
def tdl_taps(profile: str) -> tuple[Array, Array, bool]:
    """TR 38.901, Tables 7.7.2-1 to 7.7.2-5.

    Returns the delays in delay spreads, the powers, which sum to 1, and whether tap 0 is a line of sight.
    """
    table = json.loads((SIONNA() / f"phy/channel/tr38901/models/{profile.upper()}.json").read_text())
    powers = 10 ** (np.array(table["powers"]) / 10)
    return np.array(table["delays"]), powers / powers.sum(), bool(table["los"])
