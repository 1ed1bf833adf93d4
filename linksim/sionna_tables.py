"""The standards' tables, read from Sionna's data files.

Only Sionna's top level is imported, since anything below it loads TensorFlow.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from feedback.arrays import Array


@cache
def polar_reliability() -> Array:
    """TS 38.212, Table 5.3.1.2-1: the 1024 bit channels, the least reliable first."""
    rows = files("sionna").joinpath("phy/fec/polar/codes/polar_5G.csv").read_text().splitlines()
    return np.loadtxt(rows, int, delimiter=";")[:, 1]


@cache
def delay_line(name: str) -> dict[str, Any]:
    """A table of TR 38.901, clause 7.7, such as "cdl-c" or "tdl-a". It is shared, so it must not be changed.

    `delays` are in delay spreads and `powers` in dB; `los` says whether tap 0 is a line of sight.
    """
    return tr38901_table(name.upper())


def tr38901_table(name: str) -> dict[str, Any]:
    """One of Sionna's files for TR 38.901 V16.1, such as "UMa_NLoS", a column of Table 7.5-6."""
    path = files("sionna").joinpath(f"phy/channel/tr38901/models/{name}.json")
    table: dict[str, Any] = json.loads(path.read_text())
    return table


@cache
def pdsch_error_curves() -> dict[str, Any]:
    """Code block error rates on AWGN, for MCS "2" to "27" of TS 38.214's table 2. It must not be changed.

    Each MCS has `SNR_db`, and under `CBS` the `BLER` at those SNRs for each code block size.
    """
    table = json.loads(files("sionna").joinpath("sys/bler_tables/PDSCH_table2.json").read_text())
    curves: dict[str, Any] = table["category"]["1"]["index"]["2"]["MCS"]
    return curves


def eesm_betas() -> Array:
    """[mcs]: the β of the exponential effective SINR mapping, for MCS 0 to 27 of TS 38.214's table 2."""
    table = json.loads(files("sionna").joinpath("sys/esm_params/eesm_beta_table.json").read_text())
    return np.array(table["index"]["2"], np.float32)
