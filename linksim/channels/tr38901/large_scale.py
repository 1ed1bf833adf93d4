"""Line of sight, path loss and large-scale parameters (TR 38.901, clause 7.5, steps 2 to 4)."""

from dataclasses import dataclass

import numpy as np

from feedback.arrays import Array
from linksim.channels.tr38901.environments import Environment
from linksim.channels.tr38901.parameters import LARGE_SCALE, LOS, NLOS, O2I
from linksim.channels.tr38901.users import Users

WIDEST_SPREADS_DEG = np.array([104, 52, 104, 52])


@dataclass(frozen=True)
class LargeScale:
    """The links from one site to some users. Arrays are [link]; angles are [AoD/ZoD/AoA/ZoA, link]."""

    condition: Array
    """The column of Table 7.5-6: `LOS`, `NLOS` or `O2I`. Only `LOS` has a direct path."""
    loss_db: Array
    """Path loss, shadowing and penetration loss together."""
    k_factor_db: Array
    delay_spread_s: Array
    angle_spreads_deg: Array
    direct_angles_deg: Array
    """The straight line between BS and UE."""
    slant_distance_m: Array
    mean_log_zsd: Array
    zod_offset_deg: Array


def draw_large_scale(
    rng: np.random.Generator, environment: Environment, users: Users, site: int, users_per_drop: int
) -> LargeScale:
    """One link for each user. Each run of `users_per_drop` users is correlated in space."""
    table, offset, height = environment.table, users.offset[site], users.height_m
    distance = np.abs(offset)
    # Indoor users have a line of sight if the part of their link outside the building has one.
    los = rng.random(len(offset)) < environment.los_probability(distance - users.depth_m[site], height)
    condition = np.where(users.indoor, O2I, np.where(los, LOS, NLOS))
    with_los_db, without_db = environment.path_loss_db(distance, height, rng)
    path_loss_db = np.where(los, with_los_db, np.maximum(with_los_db, without_db))

    normal = rng.standard_normal((len(offset), len(LARGE_SCALE)))
    if users_per_drop > 1:
        drop = np.arange(len(offset)) // users_per_drop
        for group in _groups(drop, condition, height):
            normal[group] = _correlate(normal[group], offset[group], table["corrDist"][condition[group[0]]])
    scores = dict(
        zip(LARGE_SCALE, np.einsum("lij,lj->il", table["cholesky"][condition], normal), strict=True)
    )

    def from_table(name: str) -> Array:
        value: Array = table[f"mu{name}"][condition] + table[f"sigma{name}"][condition] * scores[name]
        return value

    # In towns, an indoor user's zeniths of departure follow the outdoor part of its link.
    zod_los = los if environment.URBAN else condition == LOS
    mean_log_zsd = environment.mean_log_zsd(distance, height, zod_los)
    log_zsd = mean_log_zsd + table["sigmaZSD"][np.where(zod_los, LOS, NLOS)] * scores["ZSD"]
    spreads_deg = 10 ** np.stack([from_table("ASD"), log_zsd, from_table("ASA"), from_table("ZSA")])

    aod = np.angle(offset, deg=True)
    zod = np.degrees(np.arctan2(distance, height - environment.BS_HEIGHT_M))
    # A positive shadow fading is a gain, which sets the sign of its correlation with the spreads.
    shadowing_db = environment.shadowing_std_db(distance, height, condition) * scores["SF"]
    return LargeScale(
        condition,
        loss_db=path_loss_db - shadowing_db + users.penetration_loss_db[site],
        k_factor_db=from_table("K"),
        delay_spread_s=10 ** from_table("DS"),
        angle_spreads_deg=np.minimum(spreads_deg, WIDEST_SPREADS_DEG[:, None]),
        direct_angles_deg=np.stack([aod, zod, aod + 180, 180 - zod]),
        slant_distance_m=environment.slant_distance(distance, height),
        mean_log_zsd=mean_log_zsd,
        zod_offset_deg=np.where(zod_los, 0, environment.nlos_zod_offset_deg(distance, height)),
    )


def _groups(*labels: Array) -> list[Array]:
    """The sets of two or more links that agree in every label."""
    order = np.lexsort(labels)
    starts = np.flatnonzero(np.diff(np.stack(labels)[:, order]).any(axis=0)) + 1
    return [group for group in np.split(order, starts) if len(group) > 1]


def _correlate(normal: Array, position: Array, correlation_distance_m: Array) -> Array:
    """Gives independent normals, [user, parameter], the correlation exp(−distance/correlation distance)."""
    apart_m = np.abs(position[:, None] - position)
    correlation = np.exp(-apart_m / correlation_distance_m[:, None, None])
    correlated: Array = np.einsum("puv,vp->up", np.linalg.cholesky(correlation), normal)
    return correlated
