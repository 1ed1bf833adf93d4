"""Channel state information (CSI): what the BS knows of each user's channel, as every precoder takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedback.arrays import Array
from feedback.link import Link
from feedback.messages import Estimate
from feedback.numerics.eigen import by_subband, orthonormal, subband_eigenvectors
from linksim.streams import Draws

RANDOM_SUBBANDS = 16


@dataclass(frozen=True)
class Csi:
    """Each array starts with [batch], which runs over drops and, within a drop, users."""

    directions: Array
    """[batch, subband, tx, layer], unit-norm columns, the strongest first. Zero beyond a reported rank."""
    gains: Array
    """[batch, subband or 1, layer]: ‖H w‖² per tone along each direction w, without path loss."""
    rank: Array
    """[batch]: the layers that the user asked for."""
    reported: Array
    """[batch], bool: False where no report has arrived, so that the directions are random."""
    channel: Array | None = None
    """[batch, subband, tone · rx, tx]: the estimated channel, if there is one and a precoder needs it."""

    @classmethod
    def random(cls, link: Link, draws: Draws) -> "Csi":
        """What `no-csi` uses: random orthonormal directions. A few are drawn, and repeat across the band."""
        drawn = min(link.subbands, RANDOM_SUBBANDS)
        directions = orthonormal(draws.complex_normal("no-csi", drawn, link.layers, link.grid.tx))
        directions = directions[:, np.arange(link.subbands) % drawn].swapaxes(-1, -2)
        return cls._without_cqi(directions, link, reported=False)

    @classmethod
    def of_channel(cls, h: Array, link: Link) -> "Csi":
        """Each subband's eigenvectors and gains. h: [batch, subcarrier, rx, tx]."""
        directions, eigenvalues = subband_eigenvectors(h, link.subband_tones, link.layers)
        gains = eigenvalues / link.subband_widths[:, None].astype(np.float32)
        rank, reported = np.full(len(h), link.layers), np.ones(len(h), bool)
        return cls(directions, gains, rank, reported, by_subband(h, link.subband_tones))

    @classmethod
    def of_estimate(cls, estimate: Estimate, link: Link, keep_channel: bool = False) -> "Csi":
        """The directions of a decoder's estimate, which says nothing of their strength."""
        if estimate.channel is not None:
            directions, _ = subband_eigenvectors(estimate.channel, link.subband_tones, link.layers)
            channel = by_subband(estimate.channel, link.subband_tones) if keep_channel else None
            return cls._without_cqi(directions, link, reported=True, channel=channel)
        assert estimate.eigenvectors is not None
        # Each column is normalised on its own, so that no codec can exceed the power budget.
        columns = estimate.eigenvectors.swapaxes(-1, -2)[..., None, :]
        return cls._without_cqi(orthonormal(columns)[..., 0, :].swapaxes(-1, -2), link, reported=True)

    @classmethod
    def _without_cqi(
        cls, directions: Array, link: Link, *, reported: bool, channel: Array | None = None
    ) -> "Csi":
        """All layers are asked for, and each is taken to have the mean gain of a random direction."""
        batch = len(directions)
        gains = np.full((batch, 1, link.layers), link.grid.rx, np.float32)
        return cls(directions, gains, np.full(batch, link.layers), np.full(batch, reported), channel)

    @property
    def layers(self) -> int:
        return int(self.directions.shape[-1])

    def with_layers(self, layers: int) -> "Csi":
        """This CSI with zeros for further layers, up to that many."""
        if layers == self.layers:
            return self
        more = (0, layers - self.layers)
        directions = np.pad(self.directions, [(0, 0), (0, 0), (0, 0), more])
        return replace(self, directions=directions, gains=np.pad(self.gains, [(0, 0), (0, 0), more]))

    def where(self, keep: Array, other: "Csi") -> "Csi":
        """This CSI for the users in `keep`, [batch] of bool, and the other's for the rest."""
        if keep.all():
            return self
        channel = None
        if self.channel is not None or other.channel is not None:
            rows = max(self.channel_or_directions().shape[2], other.channel_or_directions().shape[2])
            channel = where_users(keep, self.channel_or_directions(rows), other.channel_or_directions(rows))
        return Csi(
            where_users(keep, self.directions, other.directions),
            where_users(keep, self.gains, other.gains),
            where_users(keep, self.rank, other.rank),
            where_users(keep, self.reported, other.reported),
            channel,
        )

    def channel_or_directions(self, rows: int = 0) -> Array:
        """The estimated channel or, without one, a row per direction: [batch, subband, row, tx].

        Zero rows are added up to `rows`.
        """
        channel = self.directions.conj().mT if self.channel is None else self.channel
        missing = max(0, rows - channel.shape[2])
        return np.pad(channel, ((0, 0), (0, 0), (0, missing), (0, 0)))

    def equivalent_channel(self) -> Array:
        """The channel that these directions and gains describe: [batch, subband, layer, tx]."""
        channel: Array = (self.directions.conj() * np.sqrt(self.gains)[..., None, :]).mT
        return channel


def csi_by_user(sources: Sequence[Csi]) -> Csi:
    """The CSI of each drop's user u from `sources[u]`. A single source serves all users."""
    joined = sources[0]
    user = np.arange(len(joined.rank)) % len(sources)
    for index, source in enumerate(sources[1:], 1):
        joined = source.where(user == index, joined)
    return joined


def where_users(keep: Array, kept: Array, other: Array) -> Array:
    """`np.where` with a condition per user, [batch], and arrays of [batch, ...]."""
    return np.where(keep.reshape(-1, *[1] * (kept.ndim - 1)), kept, other)
