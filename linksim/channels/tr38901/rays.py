"""The rays of some links, and the two ends of each: what TR 38.901's CDL and cell models draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feedback.arrays import Array
from feedback.numerics.phasors import phasor

RAYS_PER_CLUSTER = 20
RAY_OFFSETS = np.outer(
    [0.0447, 0.1413, 0.2492, 0.3715, 0.5129, 0.6797, 0.8844, 1.1481, 1.5195, 2.1551], [1, -1]
).ravel()
"""Table 7.5-3: each ray's offset from its cluster's angle, in units of the cluster's angle spread."""
LOS_COUPLING = np.multiply.outer([[1, 0], [0, -1]], np.arange(RAYS_PER_CLUSTER) == 0)[:, :, None]
"""[2, 2, 1, ray]: `Rays.coupling` of a tap with a direct path of amplitude 1 as its only ray, (7.5-29)."""


@dataclass(frozen=True)
class Rays:
    """Rays in taps that share a delay. The taps that exist are kept in one list, link after link."""

    angles: Array
    """[AoD/ZoD/AoA/ZoA, listed tap, ray], float32: radians in the ground's frame."""
    coupling: Array
    """[arriving θ/φ, departing θ/φ, listed tap, ray], complex64: amplitude times polarisation matrix."""
    has_tap: Array
    """[link, tap], bool."""
    delay_s: Array
    """[link, tap], or [tap] if all share them."""

    @cached_property
    def link_of_tap(self) -> Array:
        """[listed tap]."""
        return self.has_tap.nonzero()[0]

    def part(self, links: slice | Array, taps: slice | Array) -> "Rays":
        """Some links, given where their taps lie in the list."""
        delay_s = np.broadcast_to(self.delay_s, self.has_tap.shape)[links]
        return Rays(self.angles[:, taps], self.coupling[:, :, taps], self.has_tap[links], delay_s)

    def select(self, links: Array) -> "Rays":
        """The links with those numbers, in that order."""
        place_in_list = np.cumsum(self.has_tap).reshape(self.has_tap.shape) - 1
        return self.part(links, place_in_list[links][self.has_tap[links]])

    @staticmethod
    def join(parts: Sequence["Rays"]) -> "Rays":
        return Rays(
            np.concatenate([part.angles for part in parts], axis=1),
            np.concatenate([part.coupling for part in parts], axis=2),
            np.concatenate([part.has_tap for part in parts]),
            np.concatenate([part.delay_s for part in parts]),
        )


@dataclass(frozen=True)
class Ends:
    """How each link's BS and UE are turned, and how the UE moves. Angles are in radians."""

    bs_orientation: Array
    ue_orientation: Array
    """Both are [link, bearing/downtilt/slant]."""
    heading: Array
    """[link]: the azimuth in which the user moves."""
    speed_kmh: Array
    """[link]."""

    def select(self, links: slice | Array) -> "Ends":
        return Ends(*(values[links] for values in vars(self).values()))


def scattered_coupling(power: Array, xpr: Array, turns: Array) -> Array:
    """`Rays.coupling` of scattered rays, by (7.5-22).

    power and xpr, the cross-polarisation power ratio, are linear and broadcast to [..., ray].
    turns: [2, 2, ..., ray], the random phases in turns of 2π.
    """
    co_polar, cross_polar = np.sqrt(power, dtype=np.float32), np.sqrt(power / xpr, dtype=np.float32)
    coupling = np.empty(turns.shape, np.complex64)
    for arriving, departing in np.ndindex(2, 2):
        amplitude = co_polar if arriving == departing else cross_polar
        np.multiply(phasor(turns[arriving, departing]), amplitude, out=coupling[arriving, departing])
    return coupling
