"""The standards' tables that the uplink reads from Sionna's data files, which needs no TensorFlow."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from feedback.arrays import Array


@cache
def polar_reliability() -> Array:
    """TS 38.212, Table 5.3.1.2-1: the 1024 bit channels, the least reliable first."""
    rows = files("sionna").joinpath("phy/fec/polar/codes/polar_5G.csv").read_text().splitlines()
    return np.loadtxt(rows, int, delimiter=";")[:, 1]


@cache
def tdl_taps(profile: str) -> tuple[Array, Array, bool]:
    """TR 38.901, Tables 7.7.2-1 to 7.7.2-5.

    Returns the delays in delay spreads, the powers, which sum to 1, and whether tap 0 is a line of sight.
    """
    path = files("sionna").joinpath(f"phy/channel/tr38901/models/{profile.upper()}.json")
    table = json.loads(path.read_text())
    powers = 10 ** (np.array(table["powers"]) / 10)
    return np.array(table["delays"]), powers / powers.sum(), bool(table["los"])
