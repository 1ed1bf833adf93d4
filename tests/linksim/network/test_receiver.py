import numpy as np
import pytest

from linksim.network.cells import Cells
from linksim.network.receiver import Receivers
from linksim.network.scheduler import Schedule
from linksim.scenario.network import Network
from linksim.streams import complex_normal

USERS, SECTORS, TONES, RX, TX, LAYERS, PLACES, WIDTH = 6, 4, 7, 3, 8, 2, 2, 3


@pytest.mark.parametrize("power_dbm", [0, 60])
def test_sinr_and_measured_interference_equal_the_textbook_formulas(power_dbm):
    rng = np.random.default_rng(0)
    gain = 1e-9 * (rng.random((USERS, SECTORS)) ** 4 + np.eye(SECTORS)[[0, 0, 1, 1, 2, 3]])
    cells = Cells(gain, Network(interferers=2, power_dbm=power_dbm), 1e6)
    h, w = (
        complex_normal(rng, (USERS, 3, TONES, RX, TX)),
        complex_normal(rng, (SECTORS, 3, TX, PLACES * LAYERS)),
    )
    served = np.ones((USERS, 3), bool)
    served[5, 1], w[3, 1] = False, 0
    receivers = Receivers(cells, h, w, WIDTH)
    sinr, whitening = (
        receivers.sinr(Schedule.of(served, np.full(USERS, 2), cells), LAYERS),
        receivers.whitening(),
    )

    for user, tone in np.ndindex(USERS, TONES):
        subband, order = tone // WIDTH, np.argsort(-gain[user])
        received_mw = 10 ** (power_dbm / 10) * gain[user, order]
        own, *others = [
            received_mw[link] ** 0.5 * h[user, link, tone].astype(complex) @ w[order[link], subband]
            for link in range(3)
        ]
        white = 10 ** ((-174 + 60 + 9) / 10) + received_mw[3] * w[order[3], subband].any()
        inter_cell = white * np.eye(RX) + sum(other @ other.conj().T for other in others)
        identity = whitening[user, tone] @ (inter_cell / received_mw[0]) @ whitening[user, tone].conj().T
        np.testing.assert_allclose(identity, np.eye(RX), atol=1e-4)
        for layer in range(LAYERS):
            stream = LAYERS * (user in (1, 3)) + layer
            rest = np.delete(own, stream, axis=1)
            expected = own[:, stream].conj() @ np.linalg.solve(
                inter_cell + rest @ rest.conj().T, own[:, stream]
            )
            assert sinr[user, tone, layer] == pytest.approx(served[user, subband] * expected.real, rel=1e-3)
