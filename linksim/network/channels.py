"""The fading channels between each user and the sectors that it hears."""

from typing import Protocol, runtime_checkable

import numpy as np

from feedback.arrays import Array
from linksim.channels.base import Trajectory
from linksim.network.cells import Cells
from linksim.streams import Streams


class Deployment(Protocol):
    """One drop of a network. Sector 3 · s + k belongs to site s."""

    @property
    def site_xy_m(self) -> Array:
        """[site, 2]."""

    @property
    def user_xyz_m(self) -> Array:
        """[user, 3]."""

    @property
    def coupling_gain(self) -> Array:
        """[user, sector], linear: the mean power gain from one BS port to one UE antenna."""

    def links(self, user: Array, sector: Array) -> Trajectory:
        """The channels of those pairs, without their coupling gain: [link, 1, subcarrier, rx, tx]."""


@runtime_checkable
class NetworkModel(Protocol):
    """A channel model that can fill a network."""

    def deploy(self, streams: Streams, drop: int, sites: int, users_per_sector: int) -> Deployment: ...


class LinkedChannels:
    """To the loop, this is the trajectory of one drop's users in their own sectors.

    Their path gain is the geometry, so that a downlink SNR of 0 dB stands for the network's own powers.
    """

    h: Array
    """[user, link, subcarrier, rx, tx]: the channels of all of `cells.linked`, at the time last asked for."""

    def __init__(self, deployment: Deployment, cells: Cells) -> None:
        self._shape = users, links = cells.linked.shape
        self._links = deployment.links(np.arange(users).repeat(links), cells.linked.ravel())
        self.path_gain: Array = cells.geometry[None]

    def at(self, time_s: float) -> Array:
        self.h = np.empty(0)  # frees the last slot's channels before the next are made
        h = np.ascontiguousarray(self._links.at(time_s), np.complex64)
        self.h = h.reshape(*self._shape, *h.shape[2:])
        own: Array = self.h[:, 0] * np.sqrt(self.path_gain, dtype=np.float32)[..., None, None, None]
        return own
