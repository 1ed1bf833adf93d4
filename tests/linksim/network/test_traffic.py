import numpy as np
import pytest

from linksim.network.traffic import Files, traffic_for
from linksim.scenario.network import Network
from linksim.streams import Draws, Streams


class Arrivals:
    def __init__(self, slot, files):
        self.slot, self.files = slot, np.array(files)

    def draw(self, purpose, sample):
        return self.files


def test_perceived_throughput_counts_waiting_and_unfinished_files_but_not_the_warm_ups():
    files, arrivals = Files(3, 1000, 0), {0: [1, 1, 0], 2: [1, 0, 0], 12: [1, 0, 0]}
    for slot in range(14):
        files.arrive(Arrivals(slot, arrivals.get(slot, [0, 0, 0])))
        bits = np.minimum(files.unsent_bits, 250)
        files.unsent_bits -= bits
        files.deliver(bits, slot)
    # The second file waits for two slots and takes four; the third is half done after two.
    expected = [(1000 / 6 + 500 / 2) / 2, np.nan, np.nan]
    np.testing.assert_allclose(files.perceived_bits_per_slot(range(1, 14)), expected)


def test_files_arrive_at_the_stated_load():
    network = Network(traffic="files", load_mbps=20, file_mb=0.01)
    files = traffic_for(network, network.users, slot_ms=0.5)
    for slot in range(2000):
        files.arrive(Draws(Streams(1), network.users, network.users, slot=slot))
    assert files.unsent_bits.sum() / 21 == pytest.approx(20e6, rel=0.04)
