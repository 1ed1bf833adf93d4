"""The data that waits for each user, and the throughput that a user perceives."""

from typing import Protocol

import numpy as np

from feedback.arrays import Array
from linksim.scenario.network import Network
from linksim.streams import Draws


class Traffic(Protocol):
    unsent_bits: Array
    """[user]: the bits that are in no transport block yet."""

    def arrive(self, draws: Draws) -> None:
        """Takes what arrives at the start of that slot."""

    def deliver(self, bits: Array, slot: int) -> None:
        """Takes the bits that reached each user in that slot, [user]."""

    def perceived_bits_per_slot(self, measured: range) -> Array | None:
        """[user], if it differs from the mean over the slots."""


class FullBuffer(Traffic):
    """Every user always has data, so there is nothing to keep track of."""

    def __init__(self, users: int) -> None:
        self.unsent_bits = np.full(users, np.inf)

    def arrive(self, draws: Draws) -> None:
        pass

    def deliver(self, bits: Array, slot: int) -> None:
        pass

    def perceived_bits_per_slot(self, measured: range) -> None:
        return None


class Files(Traffic):
    """Each user gets files of one size at random times, and is sent them in order (3GPP's FTP model 3)."""

    def __init__(self, users: int, file_bits: int, files_per_slot: float) -> None:
        self.unsent_bits = np.zeros(users)
        self._file_bits, self._files_per_slot = file_bits, files_per_slot
        self._delivered_bits = np.zeros(users, np.int64)
        self._arrivals: list[list[int]] = [[] for _ in range(users)]
        self._ends: list[list[int]] = [[] for _ in range(users)]
        """For each user, the slot in which each file arrived, and the slot after its last bit."""

    def arrive(self, draws: Draws) -> None:
        files = draws.draw("file arrivals", lambda rng, rows: rng.poisson(self._files_per_slot, rows))
        self.unsent_bits += files * self._file_bits
        _note(self._arrivals, files, draws.slot)

    def deliver(self, bits: Array, slot: int) -> None:
        finished_before = self._delivered_bits // self._file_bits
        self._delivered_bits += bits.astype(np.int64)
        _note(self._ends, self._delivered_bits // self._file_bits - finished_before, slot + 1)

    def perceived_bits_per_slot(self, measured: range) -> Array:
        """The mean of size/time over a user's files that arrived in those slots; NaN if none did.

        An unfinished file counts with what was delivered of it by the end (TR 36.889, annex A.1.1). Leaving
        such files out would hide the slowest.
        """
        perceived = np.full(len(self._arrivals), np.nan)
        for user, (arrivals, ends) in enumerate(zip(self._arrivals, self._ends, strict=True)):
            arrival = np.array(arrivals)
            end = np.pad(ends, (0, len(arrivals) - len(ends)), constant_values=measured.stop)
            bits_before = self._file_bits * np.arange(len(arrivals))
            bits = np.clip(self._delivered_bits[user] - bits_before, 0, self._file_bits)
            if (counts := arrival >= measured.start).any():
                perceived[user] = np.mean(bits / (end - arrival), where=counts)
        return perceived


def _note(slots: list[list[int]], counts: Array, slot: int) -> None:
    """Appends the slot to each user's list, as many times as its count."""
    for user in np.flatnonzero(counts):
        slots[user] += [slot] * counts[user]


def traffic_for(network: Network, users: int, slot_ms: float) -> Traffic:
    if network.traffic == "full-buffer":
        return FullBuffer(users)
    file_bits = round(8e6 * network.file_mb)
    offered_bits_per_slot = 1e3 * network.load_mbps * slot_ms / network.users_per_sector
    return Files(users, file_bits, offered_bits_per_slot / file_bits)
