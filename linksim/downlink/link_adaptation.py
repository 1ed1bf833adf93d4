"""The choice of MCS from the reported CSI, corrected by an outer loop that follows ACKs and NACKs."""

import math
from typing import NamedTuple

import numpy as np

from feedback.arrays import Array
from linksim.downlink.mcs import McsTable
from linksim.streams import Draws

NACK_STEP_DB = 1.0
OFFSET_LIMIT_DB = 20.0
WARMUP_REPEATS = 4


def settling_slots(bler_target: float) -> int:
    """The slots that an outer loop learns from before it counts as settled: those of about five NACKs."""
    return min(math.ceil(5 / bler_target), 500)


class _Slot(NamedTuple):
    """All that an outer loop needs to know of a slot."""

    margin_db: Array
    """[batch, mcs]: by how much the expected SINR exceeds what each MCS needs."""
    error_probability: Array
    """[batch, mcs], on the true channel."""
    excess_db: Array
    """[batch]: by how much the expected SINR exceeds the true one."""


class LinkAdaptation:
    """Outer-loop link adaptation (OLLA): an offset for each user, which is taken off the expected SINR.

    It rises by 1 dB after a NACK, and falls by target/(1 − target) dB after an ACK.

    Left to itself, an offset takes hundreds of slots to settle. So the first `settling_slots` are only
    recorded, and the loop is run over them several times, as if the link had been up for long.
    """

    def __init__(self, table: McsTable, bler_target: float) -> None:
        self.table, self.bler_target = table, bler_target
        self._required_db = table.required_sinr_db(bler_target)
        self._warmup_slots: list[_Slot] = []
        self.offset_db: Array | None = None
        """[batch]: what is taken off the expected SINR. None until the loop has settled."""

    def expect(self, sinr: Array, rank: Array) -> None:
        """Takes the SINR that the BS predicts, [batch, subband, layer], and the layers in use, [batch]."""
        self.rank = rank
        self._every_mcs = np.tile(np.arange(len(self.table.beta)), (len(rank), 1))
        self._expected_db = self.table.effective_sinr_db(sinr, rank, self._every_mcs)
        self._margin_db = self._expected_db - self._required_db[rank - 1]

    def transmit(self, sinr: Array, draws: Draws) -> tuple[Array, Array] | None:
        """Sends each user one block. Returns the bit/s/Hz delivered and whether it was lost, both [batch].

        sinr: the true one, [batch, tone, layer]. A slot that is only recorded gives None.
        """
        if self.offset_db is None and len(self._warmup_slots) < settling_slots(self.bler_target):
            self._record(sinr)
            return None
        if self.offset_db is None:
            self.offset_db = self.settle(draws)
        mcs = highest_mcs(self._margin_db, self.offset_db)[:, None]
        effective_db = self.table.effective_sinr_db(sinr, self.rank, mcs)
        error_probability = self.table.error_probability(self.rank, mcs, effective_db)[:, 0]
        lost = draws.uniform("block errors") < error_probability
        self.offset_db = stepped_offset_db(self.offset_db, lost, self.bler_target)
        return ~lost * self.table.delivered_bps_hz[self.rank - 1, mcs[:, 0]], lost

    def settle(self, draws: Draws, slots_per_run: int | None = None) -> Array:
        """Runs the outer loop over the recorded slots several times, and returns the offset that it keeps.

        Slots that come from later runs of `slots_per_run` each are taken with the first run last, since it is
        the nearest in time to what is measured.
        """
        slots, size = self._warmup_slots, slots_per_run or len(self._warmup_slots)
        runs = [slots[start : start + size] for start in range(0, len(slots), size)]
        replay = [slot for run in reversed(runs) for slot in run] * WARMUP_REPEATS
        phase, *uniforms = draws.uniform("outer loop", 1 + len(replay)).T
        # The offset is a sawtooth in time. From a common start, all NACKs would fall in the same slots.
        offset_db: Array = replay[0].excess_db + phase * (NACK_STEP_DB + _ack_step_db(self.bler_target))
        users = np.arange(len(offset_db))
        for slot, uniform in zip(replay, uniforms, strict=True):
            lost = uniform < slot.error_probability[users, highest_mcs(slot.margin_db, offset_db)]
            offset_db = stepped_offset_db(offset_db, lost, self.bler_target)
        self.offset_db, self._warmup_slots = offset_db, []
        return offset_db

    def _record(self, sinr: Array) -> None:
        effective_db = self.table.effective_sinr_db(sinr, self.rank, self._every_mcs)
        error_probability = self.table.error_probability(self.rank, self._every_mcs, effective_db)
        excess_db = (self._expected_db - effective_db).mean(1)
        self._warmup_slots.append(_Slot(self._margin_db, error_probability, excess_db))


def stepped_offset_db(offset_db: Array, lost: Array, bler_target: float, pace: Array | float = 1) -> Array:
    """The outer loop's offset after an ACK or a NACK, with the steps scaled by `pace`. All are [batch]."""
    step_db = pace * np.where(lost, NACK_STEP_DB, -_ack_step_db(bler_target))
    stepped: Array = np.clip(offset_db + step_db, -OFFSET_LIMIT_DB, OFFSET_LIMIT_DB)
    return stepped


def _ack_step_db(bler_target: float) -> float:
    return NACK_STEP_DB * bler_target / (1 - bler_target)


def highest_mcs(margin_db: Array, offset_db: Array) -> Array:
    """[batch]: the highest MCS whose margin, [batch, mcs], covers the offset; or else the lowest."""
    mcs: Array = np.where(margin_db >= offset_db[:, None], np.arange(margin_db.shape[1]), 0).max(1)
    return mcs
