"""Each report's uplink SINR, from power control and from the users who transmit in the other sectors."""

import numpy as np

from feedback.arrays import Array
from linksim.network.cells import Cells, from_db, noise_mw
from linksim.scenario.network import Network
from linksim.streams import Draws
from linksim.uplink.radio import Noise

PRB_HZ = 180e3
NOISE_SAMPLES_PER_PRB = 6
"""The BS measures noise and interference on one symbol of demodulation reference signals."""


def transmit_power_dbm(coupling_loss_db: Array, network: Network) -> Array:
    """Open-loop power control: min(P_max, P0 + 10 log10(PRBs) + α · loss) (TS 38.213, clause 7.1.1)."""
    wanted_dbm = network.p0_dbm + 10 * np.log10(network.uplink_prbs) + network.alpha * coupling_loss_db
    power_dbm: Array = np.minimum(wanted_dbm, network.ue_power_dbm)
    return power_dbm


def uplink_noise(cells: Cells, network: Network, draws: Draws) -> Noise:
    """The noise and interference that each user's report meets in this slot, per BS port.

    A sector's users have separate resource blocks. On those of a report, each other sector has a random one
    of its users transmit with probability `uplink_load`. The draws are the same for every scheme.
    """
    power_mw = from_db(transmit_power_dbm(-10 * np.log10(cells.serving_gain), network))
    served = np.diff(cells.first_of_sector)
    choice = (draws.uniform("uplink interferer", cells.sectors) * served).astype(int)
    interferer = cells.by_sector[np.minimum(cells.first_of_sector[:-1] + choice, cells.users - 1)]
    victim = cells.serving[:, None]
    transmits = draws.uniform("uplink load", cells.sectors) < network.uplink_load
    transmits &= (served > 0) & (np.arange(cells.sectors) != victim)
    interference_mw = (transmits * power_mw[interferer] * cells.coupling_gain[interferer, victim]).sum(1)

    thermal_mw = noise_mw(network.uplink_prbs * PRB_HZ, network.bs_noise_figure_db)
    variance = (thermal_mw + interference_mw) / (power_mw * cells.serving_gain)
    # The mean power of n Gaussian samples is the true one times Gamma(n)/n.
    samples = NOISE_SAMPLES_PER_PRB * network.uplink_prbs
    error = draws.draw("uplink noise measurement", lambda rng, rows: rng.gamma(samples, 1 / samples, rows))
    return Noise(variance[:, None], (variance * error)[:, None])
