"""Clusters and their rays, from a link's large-scale parameters (TR 38.901, clause 7.5, steps 5 to 10)."""

import numpy as np
from numpy.polynomial.polynomial import polyval

from feedback.arrays import Array
from feedback.numerics.phasors import phasor
from linksim.channels.tr38901.environments import Environment
from linksim.channels.tr38901.large_scale import LargeScale
from linksim.channels.tr38901.parameters import LOS, O2I, Table
from linksim.channels.tr38901.rays import (
    LOS_COUPLING,
    RAY_OFFSETS,
    RAYS_PER_CLUSTER,
    Rays,
    scattered_coupling,
)

WEAKEST_CLUSTER = 10 ** (-25 / 10)
"""Clusters with less than this share of the strongest one's power are left out."""

# With a direct path, these polynomials in the K factor in dB keep the spreads as they were drawn.
DELAY_SCALING = (0.7705, -0.0433, 0.0002, 0.000017)  # (7.5-3)
AZIMUTH_SCALING = (1.1035, -0.028, -0.002, 0.0001)  # (7.5-10)
ZENITH_SCALING = (1.3086, 0.0339, -0.0077, 0.0002)  # (7.5-15)

# A tap is one of three sub-clusters (Table 7.5-5), a whole cluster, or the direct path.
WHOLE, DIRECT = 3, 4
SUB_CLUSTER_OF_RAY = np.array([0] * 8 + [1] * 4 + [2] * 4 + [1] * 2 + [0] * 2)
RAYS_OF_KIND = [*(np.flatnonzero(sub == SUB_CLUSTER_OF_RAY) for sub in range(3)), np.arange(20), np.arange(0)]
EXTRA_DELAY = np.array([0, 1.28, 2.56, 0, 0])
"""[kind], in units of the cluster's delay spread."""
HAS_RAY = np.array([np.arange(RAYS_PER_CLUSTER) < len(rays) for rays in RAYS_OF_KIND])
OFFSETS = np.array([np.pad(RAY_OFFSETS[rays], (0, 20 - len(rays))) for rays in RAYS_OF_KIND], np.float32)
"""Both are [kind, ray], with a tap's own rays first."""


def draw_rays(rng: np.random.Generator, environment: Environment, links: LargeScale) -> Rays:
    """Each link's taps: the direct path, three for each of the two strongest clusters, then the others."""
    table = {name: values[links.condition] for name, values in environment.table.items() if values.ndim == 1}
    most_clusters = int(environment.table["numClusters"].max())
    direct = links.condition == LOS
    direct_share = np.where(direct, 1 / (1 + 10 ** (-links.k_factor_db / 10)), 0)

    delay_s, power = _delays_and_powers(rng, table, links, most_clusters)
    is_kept = power >= WEAKEST_CLUSTER * power.max(axis=1, keepdims=True)
    power *= 1 - direct_share[:, None]
    centres_deg = _cluster_angles_deg(rng, table, links, power, direct_share)

    kinds = np.array([DIRECT, 0, 1, 2, 0, 1, 2, *[WHOLE] * (most_clusters - 2)])
    cluster_of_tap = np.argsort(-power, axis=1)[:, [0, 0, 0, 0, 1, 1, 1, *range(2, most_clusters)]]
    cluster_of_tap[:, 0] = 0  # the direct path has the first cluster's delay and angles
    has_tap = np.take_along_axis(is_kept, cluster_of_tap, axis=1)
    has_tap[:, 0] = direct
    tap_delay_s = np.take_along_axis(delay_s, cluster_of_tap, axis=1)
    tap_delay_s += 1e-9 * table["cDS"][:, None] * EXTRA_DELAY[kinds]

    link, tap = has_tap.nonzero()
    cluster, kind = cluster_of_tap[link, tap], kinds[tap]
    zod_spread_deg = 3 / 8 * 10**links.mean_log_zsd  # (7.5-20)
    spreads_deg = np.stack([table["cASD"], zod_spread_deg, table["cASA"], table["cZSA"]])
    angles = _ray_angles(rng, centres_deg[:, link, cluster], spreads_deg[:, link], kind)

    ray_power = (power[link, cluster, None] / RAYS_PER_CLUSTER).astype(np.float32) * HAS_RAY[kind]
    xpr_db = rng.standard_normal(ray_power.shape, np.float32)
    xpr_db *= table["sigmaXPR"].astype(np.float32)[link, None]
    xpr_db += table["muXPR"].astype(np.float32)[link, None]
    xpr = np.exp(xpr_db * np.float32(np.log(10) / 10))
    coupling = scattered_coupling(ray_power, xpr, rng.random((2, 2, *ray_power.shape), np.float32))
    direct_gain = np.sqrt(direct_share) * phasor(-links.slant_distance_m / environment.wavelength_m)
    coupling[:, :, kind == DIRECT] = LOS_COUPLING * direct_gain[direct, None]
    return Rays(angles, coupling, has_tap, tap_delay_s)


def _scaling(links: LargeScale, polynomial: tuple[float, ...]) -> Array:
    """[link]: the polynomial's value where there is a direct path, and 1 elsewhere."""
    return np.where(links.condition == LOS, polyval(links.k_factor_db, polynomial), 1)


def _delays_and_powers(
    rng: np.random.Generator, table: Table, links: LargeScale, most_clusters: int
) -> tuple[Array, Array]:
    """Steps 5 and 6: [link, cluster], by rising delay. Powers sum to 1, and are 0 past a link's clusters."""
    exists = np.arange(most_clusters) < table["numClusters"][:, None]
    delay = np.sort(np.where(exists, rng.standard_exponential(exists.shape), np.inf), axis=1)
    delay = np.where(exists, delay - delay[:, :1], 0)  # in units of r_τ · DS
    shadowing_db = table["zeta"][:, None] * rng.standard_normal(exists.shape)
    power = exists * np.exp(-delay * (table["rTau"][:, None] - 1) - np.log(10) / 10 * shadowing_db)
    unit_s = table["rTau"] * links.delay_spread_s / _scaling(links, DELAY_SCALING)
    return delay * unit_s[:, None], power / power.sum(axis=1, keepdims=True)


def _cluster_angles_deg(
    rng: np.random.Generator, table: Table, links: LargeScale, power: Array, direct_share: Array
) -> Array:
    """Step 7: [AoD/ZoD/AoA/ZoA, link, cluster]. The weaker a cluster, the further out it lies."""
    power = power.copy()
    power[:, 0] += direct_share
    weakness = np.log(power.max(axis=1, keepdims=True) / np.maximum(power, 1e-30))
    azimuth = 2 / 1.4 * np.sqrt(weakness) / (table["CPhiNLoS"] * _scaling(links, AZIMUTH_SCALING))[:, None]
    zenith = weakness / (table["CThetaNLoS"] * _scaling(links, ZENITH_SCALING))[:, None]

    shape = (4, *power.shape)
    sign = 2 * rng.integers(2, size=shape, dtype=np.int8) - 1
    in_spreads = sign * np.stack([azimuth, zenith, azimuth, zenith]) + rng.standard_normal(shape) / 7
    in_spreads -= in_spreads[..., :1] * (links.condition == LOS)[:, None]  # (7.5-12) and (7.5-17)

    aod, zod, aoa, zoa = links.direct_angles_deg
    middle = np.stack([aod, zod + links.zod_offset_deg, aoa, np.where(links.condition == O2I, 90, zoa)])
    angles_deg: Array = middle[..., None] + links.angle_spreads_deg[..., None] * in_spreads
    return angles_deg


def _ray_angles(rng: np.random.Generator, centre_deg: Array, spread_deg: Array, kind: Array) -> Array:
    """`Rays.angles` from each tap's centre and spread, [AoD/ZoD/AoA/ZoA, listed tap]."""
    # Step 8: the four angles are paired at random within a tap, so all but the first are shuffled. Sorting
    # random keys shuffles; a key's last byte says which offset it stands for, and absent rays stay last.
    keys = rng.integers(2**31, size=(3, len(kind), RAYS_PER_CLUSTER), dtype=np.uint32) & 0x7FFFFF00
    keys |= (np.arange(OFFSETS.size).reshape(OFFSETS.shape) + 2**31 * ~HAS_RAY).astype(np.uint32)[kind]
    keys.sort()
    angles: Array = np.concatenate([OFFSETS[None, kind], OFFSETS.take(keys & 0xFF)])
    angles *= np.radians(spread_deg, dtype=np.float32)[..., None]
    angles += np.radians(centre_deg, dtype=np.float32)[..., None]

    # A zenith beyond a pole is mirrored back into [0, π].
    zeniths = angles[1::2]
    np.abs(zeniths - 2 * np.pi * np.rint(zeniths / (2 * np.pi)), out=zeniths)
    return angles
