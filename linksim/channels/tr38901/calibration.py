"""TR 38.901's large-scale calibration (clause 7.8.1): 19 sites with wrap-around, and no fast fading."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from feedback.arrays import Array
from feedback.settings import InputError
from linksim.channels.tr38901.cellular import Cellular, Uma, Umi
from linksim.channels.tr38901.deployment import Deployment
from linksim.streams import Streams

PERCENTILES = np.arange(5, 100, 5)
QUANTITIES = ("coupling_gain_db", "geometry_sinr_db")
SITES, USERS_PER_SECTOR, DROPS = 19, 100, 80
NOISE_DBM_PER_HZ = -174 + 9  # with the UE's noise figure

Curves = dict[tuple[str, str], Array]
"""Values at `PERCENTILES` of the users, by the case's name and the quantity."""


@dataclass(frozen=True)
class Case:
    """One column of Table 7.8-1."""

    cell: type[Cellular]
    site_distance_m: float
    carrier_ghz: float
    power_dbm: float
    bandwidth_mhz: float

    def model(self) -> Cellular:
        """Each sector has one port: a column of ten elements, half a wavelength apart."""
        port = {"columns": 1, "rows": 1, "polarisations": 1, "elements_per_port": 10, "row_spacing": 5}
        site = {"site_distance_m": self.site_distance_m, "carrier_ghz": self.carrier_ghz}
        return self.cell(self.cell.Settings.model_validate(port | site | {"electrical_tilt_deg": 102}))


CASES = {
    "UMa-6GHz": Case(Uma, 500, 6, 49, 20),
    "UMa-30GHz": Case(Uma, 500, 30, 35, 100),
    "UMi-6GHz": Case(Umi, 200, 6, 44, 20),
    "UMi-30GHz": Case(Umi, 200, 30, 35, 100),
}


def calibrate(case: Case, seed: int = 1, drops: int = DROPS) -> dict[str, Array]:
    """Each quantity at `PERCENTILES`. The strongest sector serves, and all others interfere at full power."""
    model, serving, interfering = case.model(), [], []
    for drop in range(drops):
        # How users are correlated with each other does not change any one user's distribution.
        network = Deployment(model, Streams(seed), drop, SITES, USERS_PER_SECTOR, correlated=False)
        gain = network.direct_gain()
        serving.append(gain.max(axis=1))
        interfering.append(gain.sum(axis=1) - serving[-1])
    noise_dbm = NOISE_DBM_PER_HZ + 10 * np.log10(case.bandwidth_mhz * 1e6)
    gain = np.concatenate(serving)
    sinr = gain / (np.concatenate(interfering) + 10 ** ((noise_dbm - case.power_dbm) / 10))
    return dict(
        zip(QUANTITIES, np.percentile(10 * np.log10([gain, sinr]), PERCENTILES, axis=1).T, strict=True)
    )


def calibrate_all(seed: int = 1) -> Curves:
    found = {name: calibrate(case, seed) for name, case in CASES.items()}
    return {(name, quantity): found[name][quantity] for quantity in QUANTITIES for name in CASES}


def read_reference(path: Path) -> Curves:
    """The companies' medians from a JSON file, where they are `scenarios.CASE.QUANTITY.median`."""
    try:
        table = json.loads(path.read_bytes())
        if table["percentiles"] != PERCENTILES.tolist():
            raise ValueError("its percentiles should be 5, 10, ..., 95")
        return {
            (name, quantity): np.reshape(table["scenarios"][name][quantity]["median"], len(PERCENTILES)) + 0.0
            for quantity in QUANTITIES
            for name in CASES
        }
    except KeyError as key:
        raise InputError(f"{path} has no {key}; the manual's page on calibration gives its layout") from None
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as the calibration's reference: {error}") from None
