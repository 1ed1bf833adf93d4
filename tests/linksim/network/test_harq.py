from dataclasses import replace

import numpy as np
import pytest

from feedback import Grid, Link, Panel
from linksim.downlink.csi import Csi
from linksim.downlink.mcs import mcs_table
from linksim.network.harq import Harq
from linksim.network.scheduler import Schedule
from linksim.scenario.network import Network
from linksim.streams import Draws, Streams

LINK = Link(Grid(8, 1, Panel(2), spacing_khz=180), subband_tones=4)
TABLE = mcs_table(1, 4 * 144)


def draws(users, slot):
    return Draws(Streams(1), users, users, slot=slot)


def send(harq, expected_db, true_db, slot, unsent_bits=np.inf):
    """Sends each user a block on the first of two subbands."""
    users = len(true_db)
    schedule = Schedule(np.tile([True, False], (users, 1)), np.ones(users, int), np.zeros(users), *[None] * 4)
    expected = np.full((users, 2, 1), 10 ** (expected_db / 10))
    csi, queue = Csi.random(LINK, draws(users, 0)), np.full(users, unsent_bits)
    blocks = harq.blocks(schedule, csi, expected, queue, harq.due(slot))
    sinr = np.outer(10 ** (np.array(true_db) / 10), np.arange(8) < 4)[..., None]
    return blocks, harq.decode(blocks, sinr, draws(users, slot))


def test_chase_combining_needs_as_many_transmissions_as_the_sinr_falls_short():
    mcs = 15
    needed_db = TABLE.required_sinr_db(0.1)[0, mcs]
    harq = Harq(LINK, Network(transmissions=2, harq_slots=5), 3, 0.1)
    true_db = needed_db + 1 - 10 * np.log10([1, 2, 4])
    first, after_first = send(harq, needed_db, true_db, slot=0)
    assert harq.due(4) is None
    second, after_second = send(harq, needed_db - 9, true_db, slot=5)
    size = TABLE.block_bits[0, mcs]
    assert (first.mcs.tolist(), second.mcs[1:].tolist()) == ([mcs] * 3, [mcs] * 2)
    assert after_first.delivered_bits.tolist() == [size, 0, 0]
    assert after_second.delivered_bits[1:].tolist() == [size, 0]
    assert after_second.given_up_bits.tolist() == [0, 0, size]
    assert np.isnan(after_second.first_attempt_lost).tolist() == [False, True, True]


def test_a_block_carries_no_more_than_the_queue_holds():
    _, decoded = send(Harq(LINK, Network(), 1, 0.1), 10, [30], 0, unsent_bits=100)
    assert decoded.delivered_bits.tolist() == [100]


@pytest.mark.parametrize("error_db", [-3, 8])
def test_the_outer_loop_soon_meets_its_target_whatever_the_error_of_the_cqi(error_db):
    harq, rng, lost = Harq(LINK, Network(transmissions=1), 300, 0.2), np.random.default_rng(0), []
    for slot in range(60):
        _, decoded = send(harq, 12 + error_db, rng.normal(12, 1.5, 300), slot)
        lost.append(decoded.first_attempt_lost)
    assert np.mean(lost[25:]) == pytest.approx(0.2, abs=0.012)


def test_a_retransmission_keeps_its_rank_when_the_new_report_has_fewer_layers():
    link = replace(LINK, layers=2)
    old, new = Csi.random(link, draws(3, 0)), replace(Csi.random(link, draws(3, 1)), rank=np.array([1, 2, 1]))
    blocks, _ = send(Harq(LINK, Network(), 3, 0.1), 0, [0, 0, 0], 0)
    served = np.array([[True, False], [True, False], [False, False]])
    used = replace(blocks, served=served, csi=replace(old, rank=np.array([2, 1, 2]))).with_ranks_in(new)
    assert used.rank.tolist() == [2, 1, 1]
    np.testing.assert_array_equal(used.directions, [old.directions[0], *new.directions[1:]])
