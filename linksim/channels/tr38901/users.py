"""Where a cell's users are, and the buildings and cars around them (TR 38.901, clauses 7.2 and 7.4.3)."""

from dataclasses import dataclass

import numpy as np

from feedback.arrays import Array
from linksim.channels.tr38901.environments import FLOOR_HEIGHT_M, GROUND_HEIGHT_M, Environment
from linksim.channels.tr38901.layout import Layout

HIGH_LOSS_SHARE = 0.5
"""The share of urban buildings with coated glass, from 6 GHz up, as in the calibration of clause 7.8.1."""


@dataclass(frozen=True)
class Users:
    """Arrays are [user] unless they say otherwise."""

    position: Array
    """x + jy, in metres."""
    offset: Array
    """[site, user]: the position as each site sees it."""
    height_m: Array
    indoor: Array
    depth_m: Array
    """[site, user]: the part of the ground distance that lies indoors."""
    penetration_loss_db: Array
    """[site, user]: the loss in the wall and the rooms, or in the car."""
    orientation: Array
    """[user, bearing/downtilt/slant], each uniform within ±π/2."""
    heading: Array


def drop_users(
    rng: np.random.Generator,
    environment: Environment,
    layout: Layout,
    sectors: int,
    count: int,
    indoor_share: float,
    floors: bool,
) -> Users:
    """Users that are uniform over the first `sectors` sectors, outside the least distance from any BS."""
    indoor = rng.random(count) < indoor_share
    position, offset = np.empty(count, complex), np.empty((layout.sites, count), complex)
    depth_m = np.empty(offset.shape)
    left = np.arange(count)
    while len(left):
        position[left] = layout.draw_points(rng, len(left), sectors)
        offset[:, left] = layout.seen_from_sites(position[left])
        depth_m[:, left] = _indoor_depth_m(rng, environment, layout.sites, len(left)) * indoor[left]
        # In a network, as in 3GPP's calibration, the least distance is kept by the building's wall.
        distance_m = np.abs(offset[:, left]) - (depth_m[:, left] if sectors > 1 else 0)
        left = left[distance_m.min(axis=0) < environment.MIN_DISTANCE_M]

    # A building has 4 to 8 floors, and a user is on any of them (TR 36.873, Table 6-1).
    floor = rng.integers(rng.integers(4, 9, count)) * (indoor & floors & environment.URBAN)
    car_db = 0 if environment.URBAN else rng.normal(9, 5, count)
    return Users(
        position,
        offset,
        GROUND_HEIGHT_M + FLOOR_HEIGHT_M * floor,
        indoor,
        depth_m,
        np.where(indoor, _wall_loss_db(rng, environment, count) + 0.5 * depth_m, car_db),
        orientation=rng.uniform(-np.pi / 2, np.pi / 2, (count, 3)),
        heading=rng.uniform(0, 2 * np.pi, count),
    )


def _has_plain_walls(environment: Environment) -> bool:
    """Whether Table 7.4.3-3 applies, which is TR 36.873's model for towns below 6 GHz."""
    return environment.URBAN and environment.carrier_ghz < 6


def _indoor_depth_m(rng: np.random.Generator, environment: Environment, sites: int, count: int) -> Array:
    """[site, user], or [user] where a user has the same depth towards all sites."""
    if _has_plain_walls(environment):
        return rng.uniform(0, 25, (sites, count))
    depth_m: Array = rng.uniform(0, 25 if environment.URBAN else 10, (2, count)).min(axis=0)
    return depth_m


def _wall_loss_db(rng: np.random.Generator, environment: Environment, count: int) -> Array:
    """The loss through each user's outer wall: Tables 7.4.3-1 to 7.4.3-3."""
    if _has_plain_walls(environment):
        return np.full(count, 20.0)
    ghz = environment.carrier_ghz
    coated_db = 25.4 + 0.11 * ghz if environment.version == "19.2" else 23 + 0.3 * ghz
    glass, coated_glass, concrete = 10 ** (-np.array([2 + 0.2 * ghz, coated_db, 5 + 4 * ghz]) / 10)
    high_loss = (rng.random(count) < HIGH_LOSS_SHARE) & environment.URBAN
    passed = np.where(high_loss, 0.7 * coated_glass + 0.3 * concrete, 0.3 * glass + 0.7 * concrete)
    return rng.normal(5 - 10 * np.log10(passed), np.where(high_loss, 6.5, 4.4))
