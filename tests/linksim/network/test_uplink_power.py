import numpy as np
import pytest

from linksim.network.cells import Cells
from linksim.network.uplink import transmit_power_dbm, uplink_noise
from linksim.scenario.network import Network
from linksim.streams import Draws, Streams


def cells_of(loss_db, network):
    return Cells(10 ** (-np.array(loss_db, float) / 10), network, 10e6)


def sinr_db(cells, network, slot=0):
    noise = uplink_noise(cells, network, Draws(Streams(1), cells.users, cells.users, slot=slot))
    return -10 * np.log10(np.hstack(noise))


def test_users_join_their_strongest_sector_and_the_others_interfere():
    cells = cells_of([[100, 90, 110], [80, 83, 200]], Network(power_dbm=40, interferers=1))
    noise_dbm = -174 + 70 + 9
    assert cells.serving.tolist() == [1, 0]
    assert cells.linked.tolist() == [[1, 0], [0, 1]]
    expected = [
        1 / (0.1 + 0.01 + 10 ** ((noise_dbm + 50) / 10)),
        1 / (10**-0.3 + 10 ** ((noise_dbm + 40) / 10)),
    ]
    np.testing.assert_allclose(cells.geometry, expected)


def test_power_control_equals_sionnas():
    import tensorflow as tf
    from sionna.sys import open_loop_uplink_power_control

    loss_db = np.linspace(60, 140, 9)
    theirs = open_loop_uplink_power_control(
        tf.constant(10 ** (loss_db / 10), tf.float32), tf.fill([9], 12 * 6), 0.7, -75.0, 23.0
    )
    ours = transmit_power_dbm(loss_db, Network(p0_dbm=-75, alpha=0.7, uplink_prbs=6))
    np.testing.assert_allclose(ours, 10 * np.log10(theirs) + 30, atol=1e-3)
    assert ours[-1] == 23


def test_without_interference_the_snr_follows_the_link_budget():
    network = Network(uplink_load=0)
    thermal_dbm = -174 + 10 * np.log10(180e3) + 5
    expected = [-80 - 0.2 * 91.1 - thermal_dbm, 23 - 10 * np.log10(4) - 140 - thermal_dbm]
    np.testing.assert_allclose(sinr_db(cells_of([[91.1, 95], [150, 140]], network), network)[:, 0], expected)


def test_a_report_meets_a_random_user_of_each_other_sector_and_none_of_its_own():
    # With α = 1 every user arrives at its own BS with P0, far above the noise.
    network = Network(p0_dbm=-40, alpha=1, ue_power_dbm=60, uplink_load=0.5)
    cells = cells_of([[80, 200, 200], [80, 200, 200], [90, 80, 200], [100, 80, 200]], network)
    sinr = np.array([sinr_db(cells, network, slot)[0] for slot in range(2000)])
    shares = [np.isclose(sinr[:, 0], level, atol=0.01).mean() for level in (10, 20)] + [
        (sinr[:, 0] > 70).mean()
    ]
    assert shares == pytest.approx([0.25, 0.25, 0.5], abs=0.035)

    measured_over_true = 10 ** ((sinr[:, 0] - sinr[:, 1]) / 10)
    assert measured_over_true.mean() == pytest.approx(1, abs=0.015)
    assert measured_over_true.var() == pytest.approx(1 / 24, rel=0.12)
