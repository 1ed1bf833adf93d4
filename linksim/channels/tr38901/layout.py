"""Sites on a hexagonal grid, and points in their hexagons. A point on the ground is x + jy, in metres."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from feedback.arrays import Array
from feedback.settings import InputError

SECTOR_BEARINGS_DEG = np.array([30.0, 150.0, 270.0])
"""A site's sectors face three corners of its hexagon."""
RINGS = {1: 0, 7: 1, 19: 2}
"""The rings around the middle site, by the number of sites."""
SIXTH_TURN = np.exp(1j * np.pi / 3)


@dataclass(frozen=True)
class Layout:
    """1, 7 or 19 sites with wrap-around: the grid repeats, so that every site has neighbours all round."""

    sites: int
    site_distance_m: float

    def __post_init__(self) -> None:
        if self.sites not in RINGS:
            raise InputError(f"sites = {self.sites} does not fill a hexagonal grid; choose 1, 7 or 19")

    @cached_property
    def site_positions(self) -> Array:
        """[site], from the middle outwards."""
        rings = RINGS[self.sites]
        steps = [(p, q) for p, q in product(range(-rings, rings + 1), repeat=2) if abs(p + q) <= rings]
        steps.sort(key=lambda step: step[0] ** 2 + step[0] * step[1] + step[1] ** 2)
        return np.array([self.site_distance_m * (p + q * SIXTH_TURN) for p, q in steps])

    def seen_from_sites(self, points: Array) -> Array:
        """Each point's offset from the nearest copy of each site: [point] to [site, point]."""
        rings = RINGS[self.sites]
        shifts = self.site_distance_m * (rings + 1 + rings * SIXTH_TURN) * SIXTH_TURN ** np.arange(6)
        copies = self.site_positions[:, None] + np.append(0, shifts)
        offsets = points[:, None] - copies[:, None]
        nearest = np.argmin(offsets.real**2 + offsets.imag**2, axis=2, keepdims=True)
        return np.take_along_axis(offsets, nearest, axis=2)[..., 0]

    def draw_points(self, rng: np.random.Generator, count: int, sectors: int) -> Array:
        """Points that are uniform over the first `sectors` sectors: [count].

        A sector is a third of a hexagon: the rhombus between the corners 60° to either side of its bearing.
        """
        site, sector = np.divmod(rng.integers(sectors, size=count), 3)
        left, right = rng.random((2, count))
        to_corner = self.site_distance_m / np.sqrt(3) * np.exp(1j * np.radians(SECTOR_BEARINGS_DEG))
        points: Array = self.site_positions[site] + to_corner[sector] * (
            left * SIXTH_TURN + right / SIXTH_TURN
        )
        return points
