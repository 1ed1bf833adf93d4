"""Finds the training drops that repeat a test drop or one another.

A repeat is found in another format, scale or phase, and with another timing offset.
"""

from collections.abc import Sequence

import numpy as np

from feedback.arrays import Array, unit_norm
from feedback.link import Grid
from linksim.channels.base import BLOCK_ENTRIES
from linksim.channels.file.recording import Recording
from linksim.streams import complex_normal

PROBES = 8
SAME_WITHIN = 1e-4
"""Of fingerprints, whose entries are about 1: far above single precision's rounding, far below any noise."""


def _probes(grid: Grid) -> Array:
    return complex_normal(np.random.default_rng(0), (PROBES, *grid.shape))


def _fingerprints(recording: Recording, drops: Array, with_timing: bool) -> Array:
    """A few numbers that identify the first channel of each user that has a path: [channel, probe]."""
    probes = _probes(recording.grid)
    step = max(1, BLOCK_ENTRIES // (4 * recording.grid.entries * recording.users))
    parts = [
        _with_timing(recording, some, probes)
        if with_timing
        else _without_timing(recording.channels(some, 0), probes)
        for some in (drops[at : at + step] for at in range(0, len(drops), step))
    ]
    with_a_path: Array = np.concatenate(parts)[recording.has_path[drops].ravel()]
    return with_a_path


def _with_timing(recording: Recording, drops: Array, probes: Array) -> Array:
    """|⟨h, probe⟩| of each unit-norm channel, for a grid whose convention fixes the timing."""
    in_own_basis = recording.reader.coordinates(recording.values(drops, 0), probes)
    h, basis = in_own_basis or (recording.channels(drops, 0), probes)
    basis = basis.reshape(PROBES, -1)
    magnitudes: Array = np.abs(unit_norm(h.reshape(-1, basis.shape[1]).astype(complex)) @ basis.T.conj())
    return magnitudes


def _without_timing(h: Array, probes: Array) -> Array:
    """A random sum over the tones of |⟨h, probe⟩| on each, which a phase ramp leaves as it is."""
    h = unit_norm(h.reshape(-1, probes[0].size).astype(complex))
    across_antennas = probes[:, 0].reshape(PROBES, -1)
    by_tone = np.abs(h.reshape(-1, across_antennas.shape[1]) @ across_antennas.T)
    weights = np.random.default_rng(1).standard_normal((probes.shape[1], PROBES))
    sums: Array = (by_tone.reshape(len(h), -1, PROBES) * weights).sum(axis=1)
    return sums


def _is_among(ours: Array, theirs: Array) -> Array:
    """For each of our fingerprints, whether it is one of theirs."""
    from scipy.spatial import KDTree

    found: Array = np.isfinite(KDTree(theirs).query(ours, distance_upper_bound=SAME_WITHIN)[0])
    return found


def holds_any(recording: Recording, drops: Array, h: Array) -> bool:
    """Whether one of the channels, [batch, subcarrier, rx, tx], is in those drops."""
    ours = _fingerprints(recording, drops, with_timing=False)
    return bool(_is_among(ours, _without_timing(h, _probes(recording.grid))).any())


def unseen_drops(train: Recording, train_drops: Array, seen: Sequence[tuple[Recording, Array]]) -> Array:
    """Those of `train_drops` none of whose channels is in an earlier one, or in the `seen` drops."""
    from scipy.spatial import KDTree

    with_timing = bool(train.grid.delay_taps)
    ours = _fingerprints(train, train_drops, with_timing)
    drop, _ = np.nonzero(train.has_path[train_drops])
    repeats = np.zeros(len(ours), bool)
    for recording, drops in seen:
        repeats |= _is_among(ours, _fingerprints(recording, drops, with_timing))
    # Of the training channels that equal one another, the first is kept.
    tree = KDTree(ours)
    duplicated = np.flatnonzero(np.isfinite(tree.query(ours, [2], distance_upper_bound=SAME_WITHIN)[0]))
    for first in duplicated:
        if not repeats[first]:
            equal = np.array(tree.query_ball_point(ours[first], SAME_WITHIN))
            repeats[equal[drop[equal] > drop[first]]] = True
    return np.delete(train_drops, drop[repeats])
