"""Proportional-fair scheduling in each sector and subband, from reported CSI and ACKs alone."""

from dataclasses import dataclass

import numpy as np

from feedback.arrays import Array
from feedback.numerics.threads import map_rows
from linksim.downlink.csi import Csi
from linksim.network.cells import Cells, from_db
from linksim.network.pairing import Candidates, fill_sectors

LEAST_THROUGHPUT = 1e-3
"""In bit/s/Hz. It bounds the weight of a user who has got nothing so far."""


@dataclass(frozen=True)
class Schedule:
    """Who is served where in one slot."""

    served: Array
    """[user, subband], bool."""
    rank: Array
    """[user]: its layers, which are the same in all its subbands."""
    crowding: Array
    """[user]: the mean over its subbands of log2(users who share the subband)."""
    user: Array
    subband: Array
    paired: Array
    place: Array
    """All four are [grant], with an entry for each true one of `served`. `paired` counts the users who share
    the sector's subband, and `place` numbers them from 0."""

    @classmethod
    def of(cls, served: Array, rank: Array, cells: Cells) -> "Schedule":
        before = np.vstack([np.zeros_like(served[:1], int), served[cells.by_sector].cumsum(0)])
        position, subband = np.nonzero(served[cells.by_sector])
        user = cells.by_sector[position]
        before_sector = before[cells.first_of_sector[cells.serving[user]], subband]
        paired = before[cells.first_of_sector[cells.serving[user] + 1], subband] - before_sector
        crowding = np.bincount(user, np.log2(paired), len(served)) / np.maximum(served.sum(1), 1)
        return cls(served, rank, crowding, user, subband, paired, before[position, subband] - before_sector)


class ProportionalFair:
    """Gives each subband to the users with the highest Σ rate / mean throughput."""

    def __init__(self, cells: Cells, paired_users: int, fairness_slots: float) -> None:
        self._cells, self._paired_users, self._step = cells, paired_users, 1 / fairness_slots
        self.mean_throughput: Array = np.zeros(cells.users)

    def update(self, throughput: Array) -> None:
        """Takes what each user was delivered in a slot, [user], in bit/s/Hz."""
        self.mean_throughput = self.mean_throughput + self._step * (throughput - self.mean_throughput)

    def schedule(
        self, csi: Csi, snr: Array, queue: Array, reserved: Array, pairing_db: float = 0
    ) -> Schedule:
        """Users who have `reserved` subbands, [user, subband], get just those, at the rank in `csi`.

        snr: [user], linear: a direction's gain times this is the SINR that it would get with all the power.
        queue: [user], in bits per symbol of one subband.
        pairing_db: what each doubling of the users in a subband costs them, beyond what their CSI shows.
        """
        users, subbands, _, layers = csi.directions.shape
        is_free = ~reserved.any(1)
        candidates = Candidates(
            np.ascontiguousarray(csi.directions.mT, np.complex64),
            np.broadcast_to(csi.gains * snr[:, None, None], (users, subbands, layers)).astype(float, "C"),
            csi.rank.astype(np.int64),
            is_free / np.maximum(self.mean_throughput, LEAST_THROUGHPUT),
            queue,
            csi.reported,
            reserved,
            from_db(-pairing_db * np.log2(np.arange(1, self._paired_users + 1))),
        )
        if self._paired_users > 1 and layers > 1:
            # RI is for a user on its own, and a transport block has one rank. So layers are first handed out
            # one by one, and each user keeps the number that it got on average.
            given = self._fill(candidates, layer_by_layer=True)
            mean_layers = given.sum(1) / np.maximum((given > 0).sum(1), 1)
            adapted = np.maximum(np.rint(mean_layers), 1).astype(np.int64)
            candidates = candidates._replace(rank=np.where(csi.reported, adapted, candidates.rank))
        return Schedule.of(self._fill(candidates, layer_by_layer=False) > 0, candidates.rank, self._cells)

    def _fill(self, candidates: Candidates, *, layer_by_layer: bool) -> Array:
        """Each user's layers in each subband."""
        cells, layers = self._cells, np.zeros(candidates.reserved.shape[::-1], np.int64)

        def fill(bounds: Array) -> Array:
            return fill_sectors(
                bounds, cells.by_sector, candidates, self._paired_users, layer_by_layer, layers
            )

        map_rows(fill, np.column_stack([cells.first_of_sector[:-1], cells.first_of_sector[1:]]))
        return layers.T
