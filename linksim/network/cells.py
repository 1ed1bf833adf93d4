"""One drop's large-scale picture: who serves whom, who interferes, and how strongly."""

import numpy as np

from feedback.arrays import Array
from linksim.scenario.network import Network

THERMAL_NOISE_DBM_PER_HZ = -174.0


def from_db(db: float | Array) -> Array:
    linear: Array = 10 ** (np.asarray(db) / 10)
    return linear


def noise_mw(bandwidth_hz: float, noise_figure_db: float) -> float:
    return float(from_db(THERMAL_NOISE_DBM_PER_HZ + noise_figure_db) * bandwidth_hz)


class Cells:
    """Downlink powers are relative to the mean power that the user receives from its own sector.

    coupling_gain: [user, sector], linear: from one BS port to one UE antenna, without fast fading.
    """

    def __init__(self, coupling_gain: Array, network: Network, bandwidth_hz: float) -> None:
        self.coupling_gain, self.bandwidth_hz = coupling_gain, bandwidth_hz
        self.users, self.sectors = coupling_gain.shape
        strongest_first = np.argsort(-coupling_gain, axis=1, kind="stable")
        self.serving: Array = strongest_first[:, 0].copy()
        """[user]: the sector that the user hears best."""
        self.serving_gain: Array = coupling_gain.max(1)
        relative_gain = coupling_gain / self.serving_gain[:, None]

        self.linked: Array = strongest_first[:, : 1 + network.interferers].copy()
        """[user, link]: the sectors whose channels are simulated, the user's own first."""
        self.link_gain: Array = np.take_along_axis(relative_gain, self.linked, 1)
        """[user, link]."""
        self.weak_gain: Array = relative_gain.copy()
        """[user, sector]: the gains of the sectors that are not linked, and zero for the others."""
        np.put_along_axis(self.weak_gain, self.linked, 0, 1)

        received_mw = from_db(network.power_dbm) * self.serving_gain
        self.noise: Array = noise_mw(bandwidth_hz, network.ue_noise_figure_db) / received_mw
        """[user]."""
        self.geometry: Array = 1 / (self.noise + self.link_gain[:, 1:].sum(1) + self.weak_gain.sum(1))
        """[user]: the SINR without beamforming when all sectors transmit. RSRP reports tell the BS this."""

        self.by_sector: Array = np.argsort(self.serving, kind="stable")
        self.first_of_sector: Array = np.searchsorted(self.serving[self.by_sector], range(self.sectors + 1))
        """Sector s serves the users `by_sector[first_of_sector[s] : first_of_sector[s + 1]]`."""
