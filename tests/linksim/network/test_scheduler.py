import numpy as np
import pytest

from feedback import Grid, Link, Panel
from linksim.downlink.csi import Csi
from linksim.downlink.precoders import PRECODERS
from linksim.network.cells import Cells
from linksim.network.pairing import HIGHEST_RATE, SNR_GAP
from linksim.network.precoding import precode
from linksim.network.scheduler import ProportionalFair
from linksim.scenario.network import Network


def one_sector(users):
    return Cells(np.ones((users, 1)), Network(), 1e6)


def csi_of(directions, gains, reported=True):
    """directions: [user, subband, tx, layer]."""
    users, layers = len(directions), directions.shape[-1]
    unit = directions / np.linalg.norm(directions, axis=2, keepdims=True)
    gains = np.broadcast_to(gains, (users, directions.shape[1], layers)).astype(np.float32)
    return Csi(
        unit.astype(np.complex64), gains, np.full(users, layers), np.broadcast_to(reported, users).copy()
    )


def random_directions(rng, *shape):
    return np.linalg.qr(rng.normal(size=shape) + 1j * rng.normal(size=shape))[0]


def schedule(scheduler, csi, queue=np.inf, reserved=False):
    users, subbands = csi.directions.shape[:2]
    queue, reserved = np.broadcast_to(queue, users), np.broadcast_to(reserved, (users, subbands))
    return scheduler.schedule(csi, np.ones(users), queue.astype(float), reserved.copy())


def rate(sinr):
    return np.minimum(np.log2(1 + sinr / SNR_GAP), HIGHEST_RATE)


def test_single_user_scheduling_equals_sionnas():
    import tensorflow as tf
    from sionna.sys import PFSchedulerSUMIMO

    rng, users, subbands = np.random.default_rng(0), 5, 6
    ours, theirs = (
        ProportionalFair(one_sector(users), 1, 50),
        PFSchedulerSUMIMO(users, subbands, 1, beta=0.98),
    )
    ours.mean_throughput, delivered = np.ones(users), np.zeros(users)
    for _ in range(40):
        sinr = rng.exponential(np.arange(1, users + 1)[:, None] ** 2, (users, subbands))
        ours.update(delivered)
        served = schedule(ours, csi_of(np.ones((users, subbands, 1, 1)), sinr[..., None])).served
        expected = theirs(tf.constant(delivered, tf.float32), tf.constant(rate(sinr).T[None], tf.float32))
        assert served.tolist() == expected.numpy()[0, :, :, 0].T.tolist()
        delivered = (served * rate(sinr)).sum(1)


def test_users_with_steady_channels_get_equal_shares_of_the_time():
    scheduler, sinr = ProportionalFair(one_sector(3), 1, 50), np.array([1, 10, 100])
    csi, slots = csi_of(np.ones((3, 1, 1, 1)), sinr[:, None, None]), np.zeros(3)
    for _ in range(600):
        served = schedule(scheduler, csi).served[:, 0]
        scheduler.update(served * rate(sinr))
        slots += served
    assert slots == pytest.approx(200, abs=4)


def test_pairing_is_the_greedy_search_over_zero_forcing_rates():
    rng, users, subbands = np.random.default_rng(1), 8, 30
    csi = csi_of(random_directions(rng, users, subbands, 6, 1), rng.uniform(3, 90, (users, subbands, 1)))
    scheduler = ProportionalFair(one_sector(users), 4, 50)
    scheduler.mean_throughput = rng.uniform(1, 2, users)

    def worth(chosen, subband):
        v = csi.directions[chosen, subband, :, 0].T.astype(complex)
        kept = 1 / np.diag(np.linalg.inv(v.conj().T @ v)).real
        return (
            rate(csi.gains[chosen, subband, 0] * kept / len(chosen)) / scheduler.mean_throughput[chosen]
        ).sum()

    served = schedule(scheduler, csi).served
    for subband in range(subbands):
        chosen, value = [], 0
        while len(chosen) < 4:
            gain, best = max((worth([*chosen, u], subband), u) for u in range(users) if u not in chosen)
            if gain <= value:
                break
            chosen, value = [*chosen, best], gain
        assert np.flatnonzero(served[:, subband]).tolist() == sorted(chosen)
    assert len(set(served.sum(0))) > 1


def test_a_user_gives_up_the_layer_that_another_user_needs():
    ports = np.eye(3)
    directions = np.array([ports[:, [0, 1]], ports[:, [1, 2]]])[:, None]
    csi = csi_of(directions, np.array([[40, 40], [40, 0.01]])[:, None])
    scheduler = ProportionalFair(one_sector(2), 2, 50)
    scheduler.mean_throughput = np.array([1.0, 0.9])
    paired = schedule(scheduler, csi)
    assert paired.served.all()
    assert paired.rank.tolist() == [1, 1]
    alone = schedule(scheduler, csi, queue=[np.inf, 0])
    assert (alone.served[:, 0].tolist(), alone.rank[0]) == ([True, False], 2)


def test_a_user_without_a_report_is_never_paired():
    csi = csi_of(np.eye(3)[:, None, :, None], 100, reported=[False, True, True])
    scheduler = ProportionalFair(one_sector(3), 3, 50)
    for mean_throughput, expected in [([1, 2, 2], [True, False, False]), ([2, 1, 1], [False, True, True])]:
        scheduler.mean_throughput = np.array(mean_throughput, float)
        assert schedule(scheduler, csi).served[:, 0].tolist() == expected


def test_a_retransmission_keeps_its_subbands_and_a_short_queue_takes_few():
    csi = csi_of(np.ones((2, 6, 1, 1)), np.array([0.1, 3 * SNR_GAP])[:, None, None])  # 2 bits a symbol
    reserved = np.array([[0, 1, 0, 0, 0, 0], [0] * 6], bool)
    served = schedule(ProportionalFair(one_sector(2), 1, 50), csi, [np.inf, 5], reserved).served
    assert served.astype(int).tolist() == [[0, 1, 0, 0, 0, 0], [1, 0, 1, 1, 0, 0]]


def test_each_sector_nulls_its_own_users_with_all_its_power():
    rng, users = np.random.default_rng(2), 12
    cells = Cells(rng.random((users, 3)) * [1, 1, 0], Network(), 1e6)
    csi, link = csi_of(random_directions(rng, users, 5, 16, 2), 300), Link(Grid(5, 2, Panel(16)), 2)
    plan = schedule(ProportionalFair(cells, 3, 50), csi)
    w, expected_sinr = precode(PRECODERS["zf"](link, 3), csi, np.ones(users), plan, cells, 3)
    np.testing.assert_allclose((abs(w) ** 2).sum((2, 3)), [[1] * 5, [1] * 5, [0] * 5], atol=1e-5)
    assert plan.place.max() == 2
    for user, subband, place in zip(plan.user, plan.subband, plan.place, strict=True):
        rank = plan.rank[user]
        heard = abs(csi.directions[user, subband, :, :rank].conj().T @ w[cells.serving[user], subband]) ** 2
        own = np.diag(heard[:, 2 * place : 2 * place + rank])
        assert heard.sum() == pytest.approx(own.sum(), rel=1e-4)
        np.testing.assert_allclose(expected_sinr[user, subband, :rank], 300 * own, rtol=1e-3)
