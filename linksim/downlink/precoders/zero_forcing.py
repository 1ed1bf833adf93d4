"""Precoders that invert the matrix of all users' reported directions."""

import numpy as np

from feedback.arrays import Array
from feedback.link import Link
from feedback.numerics.threads import map_rows
from feedback.settings import InputError
from linksim.downlink.csi import Csi
from linksim.downlink.precoders.base import Precoder
from linksim.downlink.scheduler import Allocation


class ZeroForcing(Precoder):
    """The columns of Gᴴ(G Gᴴ)⁻¹, where G has a row for each reported direction."""

    separates_users = True

    def __init__(self, link: Link, users: int) -> None:
        super().__init__(link, users)
        if (streams := users * link.layers) > link.grid.tx:
            raise InputError(f"zf cannot separate {streams} streams with {link.grid.tx} ports; use rzf")

    def beams(self, csi: Csi, allocation: Allocation, snr: Array) -> Array:
        return _inverse_beams(csi, allocation, np.zeros(csi.gains.shape))


class RegularisedZeroForcing(Precoder):
    """The columns of Gᴴ(G Gᴴ + streams · I)⁻¹, where G's rows are the directions times √(SNR · gain).

    Peel, Hochwald and Swindlehurst, IEEE Transactions on Communications 53(1), 2005.
    """

    needs_ri_cqi = separates_users = True

    def beams(self, csi: Csi, allocation: Allocation, snr: Array) -> Array:
        users = allocation.users
        per_user = _protected(csi, allocation).sum(-1, keepdims=True)
        streams = per_user.reshape(-1, users, *per_user.shape[1:]).sum(1).repeat(users, axis=0)
        # Dividing each row of G by its amplitude changes only the columns' lengths, and leaves this loading.
        stream_snr = np.maximum(snr[:, None, None] * csi.gains, 1e-30)
        return _inverse_beams(csi, allocation, streams / stream_snr)


def _protected(csi: Csi, allocation: Allocation) -> Array:
    """[batch, subband or 1, layer], bool: the streams to keep free of interference."""
    protected: Array = allocation.active & csi.reported[:, None, None]
    return protected


def _inverse_beams(csi: Csi, allocation: Allocation, loading: Array) -> Array:
    """The unit-norm columns of V (VᴴV + diag(loading))⁻¹, for the protected streams' directions V."""
    from linksim.downlink.kernels import loaded_inverse

    batch, subbands, tx, layers = csi.directions.shape
    by_drop = (batch // allocation.users, allocation.users, subbands, layers)

    def per_stream(values: Array) -> Array:
        return np.broadcast_to(values, (batch, subbands, layers)).reshape(by_drop).copy()

    directions = np.ascontiguousarray(csi.directions.mT, np.complex64).reshape(*by_drop, tx)
    beams = np.empty_like(directions)
    map_rows(loaded_inverse, directions, per_stream(_protected(csi, allocation)), per_stream(loading), beams)
    return beams.reshape(batch, subbands, layers, tx).mT
