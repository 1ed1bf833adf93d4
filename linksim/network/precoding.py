"""Each sector's precoders for the users that it has scheduled."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feedback.arrays import Array
from linksim.downlink.csi import Csi
from linksim.downlink.precoders.base import Precoder
from linksim.downlink.receiver import receive, side_by_side
from linksim.downlink.scheduler import Allocation
from linksim.network.cells import Cells
from linksim.network.scheduler import Schedule


class Precoded(NamedTuple):
    w: Array
    """[sector, subband, tx, stream], of power 1 in each subband in use. Stream = place · layers + layer."""
    expected_sinr: Array
    """[user, subband, layer]: what the users would get if their reports were exact."""


def precode(
    precoder: Precoder, csi: Csi, snr: Array, schedule: Schedule, cells: Cells, places: int
) -> Precoded:
    """To a precoder, a sector is a drop of `places` users, who differ from subband to subband."""
    users, subbands, tx, layers = csi.directions.shape
    user, subband = schedule.user, schedule.subband
    row, rows = cells.serving[user] * places + schedule.place, cells.sectors * places
    rank = schedule.rank[user, None]
    in_use = np.arange(layers) < rank

    def by_place(of_grants: Array) -> Array:
        spread = np.zeros((rows, subbands, *of_grants.shape[1:]), of_grants.dtype)
        spread[row, subband] = of_grants
        return spread

    power = in_use / (rank * schedule.paired[:, None])
    # The SNR goes into the gains, since a place has no single one.
    gains = np.broadcast_to(csi.gains, (users, subbands, layers))[user, subband] * snr[user, None] * in_use
    directions, unit_snr = by_place(csi.directions[user, subband]), np.ones(rows)
    placed = Csi(directions, by_place(gains.astype(np.float32)), np.full(rows, layers), np.ones(rows, bool))
    if csi.channel is not None:
        placed = replace(placed, channel=by_place(csi.channel[user, subband]))
    w = precoder(placed, Allocation(places, by_place(power)), unit_snr)

    expected_sinr = np.zeros((users, subbands, layers), np.float32)
    expected_sinr[user, subband] = receive(placed.equivalent_channel(), w, places, 1, unit_snr)[0][
        row, subband
    ]
    return Precoded(
        np.ascontiguousarray(side_by_side(w, places), np.complex64).reshape(
            -1, subbands, tx, places * layers
        ),
        expected_sinr,
    )
