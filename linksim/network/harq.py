"""Transport blocks on any number of subbands: their MCS, and HARQ with chase combining."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from feedback.arrays import Array
from feedback.link import Link
from linksim.downlink.csi import Csi, where_users
from linksim.downlink.link_adaptation import highest_mcs
from linksim.downlink.mcs import McsTable, mcs_table
from linksim.network.outer_loop import OuterLoop
from linksim.network.scheduler import Schedule
from linksim.network.sizes import tone_symbols
from linksim.scenario.network import Network
from linksim.streams import Draws


@dataclass(frozen=True)
class Blocks:
    """One slot's transport blocks, at most one for each user. Arrays start with [user]."""

    served: Array
    """[user, subband], bool; all false for a user without a block."""
    crowding: Array
    csi: Csi
    """What the blocks were precoded for, with their ranks."""
    mcs: Array
    data_bits: Array
    """The user's data in the block, which is padded if the queue is shorter."""
    transmissions: Array
    """How often the block has been sent before."""
    combined_sinr: Array
    """[user, subcarrier, layer]: the sum over those transmissions."""

    @property
    def exists(self) -> Array:
        return np.asarray(self.served.any(1))

    def with_ranks_in(self, csi: Csi) -> Csi:
        """That CSI with these blocks' ranks. Where it has too few layers, their own CSI serves again."""
        rank = np.where(self.exists, self.csi.rank, csi.rank)
        return replace(csi.where(csi.rank >= rank, self.csi), rank=rank)


class Decoded(NamedTuple):
    """What became of a slot's blocks: [user]."""

    delivered_bits: Array
    given_up_bits: Array
    """Those of a block that failed for the last time."""
    first_attempt_lost: Array
    """1 or 0 for a new block, and NaN otherwise."""


class Harq:
    """A block that fails is sent again `harq_slots` later, on the same subbands with the same rank and MCS.

    The UE adds the transmissions up, so their SINRs add on each tone. The BS learns of an ACK or NACK by the
    next slot.
    """

    def __init__(self, link: Link, network: Network, users: int, bler_target: float) -> None:
        self._link, self._network = link, network
        self._tone_symbols, self._bler_target = tone_symbols(link), bler_target
        self._subband_of_tone = np.arange(link.grid.subcarriers) // link.subband_tones
        self._failed: dict[int, Blocks] = {}
        self.outer_loop = OuterLoop(users, bler_target)

    def due(self, slot: int) -> Blocks | None:
        """The blocks to send again in this slot."""
        return self._failed.pop(slot - self._network.harq_slots, None)

    def blocks(
        self, schedule: Schedule, csi: Csi, expected_sinr: Array, unsent_bits: Array, due: Blocks | None
    ) -> Blocks:
        """The blocks that are due, and a new one for every other user who is served.

        expected_sinr: [user, subband, layer].
        """
        back_off_db = self.outer_loop.back_off_db(schedule.crowding)
        mcs, size_bits = np.zeros((2, len(unsent_bits)), int)
        for users, table in self._by_size(schedule.served):
            rank = schedule.rank[users]
            every_mcs = np.tile(np.arange(len(table.beta)), (len(users), 1))
            expected_db = table.effective_sinr_db(
                expected_sinr[users], rank, every_mcs, schedule.served[users]
            )
            margin_db = expected_db - table.required_sinr_db(self._bler_target)[rank - 1]
            mcs[users] = highest_mcs(margin_db, back_off_db[users])
            size_bits[users] = table.block_bits[rank - 1, mcs[users]]
        no_sinr = np.zeros((len(mcs), len(self._subband_of_tone), csi.layers), np.float32)
        data_bits, csi = np.minimum(size_bits, unsent_bits), replace(csi, rank=schedule.rank)
        new = Blocks(schedule.served, schedule.crowding, csi, mcs, data_bits, np.zeros_like(mcs), no_sinr)
        if due is None:
            return new
        return replace(
            new,
            mcs=np.where(due.exists, due.mcs, mcs),
            data_bits=np.where(due.exists, due.data_bits, data_bits),
            transmissions=due.exists * due.transmissions,
            combined_sinr=where_users(due.exists, due.combined_sinr, no_sinr),
        )

    def decode(self, blocks: Blocks, sinr: Array, draws: Draws) -> Decoded:
        """sinr: what this transmission really got, [user, subcarrier, layer]."""
        combined, error_probability = blocks.combined_sinr + sinr, np.zeros(len(sinr))
        for users, table in self._by_size(blocks.served):
            rank, mcs = blocks.csi.rank[users], blocks.mcs[users, None]
            tones = blocks.served[users][:, self._subband_of_tone]
            effective_db = table.effective_sinr_db(combined[users], rank, mcs, tones)
            error_probability[users] = table.error_probability(rank, mcs, effective_db)[:, 0]
        lost = draws.uniform("block errors") < error_probability

        is_new = blocks.exists & (blocks.transmissions == 0)
        self.outer_loop.learn(is_new, lost, blocks.crowding)

        transmissions = blocks.transmissions + 1
        again = lost & (transmissions < self._network.transmissions)
        if again.any():
            served = blocks.served & again[:, None]
            self._failed[draws.slot] = replace(
                blocks, served=served, transmissions=transmissions, combined_sinr=combined
            )
        given_up = lost & ~again
        return Decoded(~lost * blocks.data_bits, given_up * blocks.data_bits, np.where(is_new, lost, np.nan))

    def _by_size(self, served: Array) -> Iterator[tuple[Array, McsTable]]:
        """The users who have each number of tones, and the table for their blocks."""
        tones = served[:, self._subband_of_tone].sum(1)
        for count in np.unique(tones[tones > 0]):
            yield (
                np.flatnonzero(tones == count),
                mcs_table(self._link.layers, round(count * self._tone_symbols)),
            )
