"""The bit string of a digital report: which numbers describe a path, and the probabilities that code them.

A path is a row of integers: its gain's ring and phase, its cell, and its place inside that cell on each axis.
The ring fixes how finely the rest is quantised, so that every number adds about the same error. Rings and
cells are coded by `feedback.codecs.entropy.clusters`.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from feedback.arrays import Array
from feedback.codecs.entropy import arithmetic, clusters
from feedback.codecs.entropy.arithmetic import Coder
from feedback.codecs.entropy.clusters import EVEN, OCTAVES, Spread
from feedback.codecs.paths.space import PathSpace

RING, PHASE, CELL, PLACES = range(4)
"""The columns of a path's row. `PLACES` is the first of one per axis."""

FIRST_RADIUS = 1.3
"""The magnitude of the weakest gain, in steps. A weaker path is not worth the bits of its position."""
OCTAVE_PRIOR = (2.0, 3.0)
"""The beta distribution of an octave's share of the paths that are at least as strong."""
CLUSTER_SPREAD = Spread(1.0, 0.15)
"""How paths gather around an earlier one on each axis."""
DELAY_SPREAD = Spread(4.0, 0.2)
"""The same for the delays of paths that belong to no earlier one, around zero."""


class Layout(NamedTuple):
    """What the two ends agree on."""

    sizes: Array
    """[axis]: cells."""
    steepness: Array
    """[axis]: see `Aperture.steepness`."""
    kernels: Array
    """See `clusters.kernel_tables`."""
    origin: int
    """A cell of zero delay."""
    most_paths: int

    @classmethod
    def of(cls, space: PathSpace, most_paths: int) -> "Layout":
        wraps = [axis is not space.window for axis in space.axes]
        alone = [DELAY_SPREAD if space.grid.subcarriers > 1 else EVEN, *[EVEN] * (len(wraps) - 1)]
        kernels = clusters.kernel_tables(space.shape, wraps, [CLUSTER_SPREAD] * len(wraps), alone)
        steepness = np.array([axis.steepness for axis in space.axes])
        origin = space.zero_delay_cell * space.cells // space.shape[0]
        return cls(np.array(space.shape), steepness, kernels, origin, most_paths)


@njit(cache=True, nogil=True)
def phases(ring: int) -> int:
    """The points on a ring, which are one step apart, as the rings are."""
    return round(2 * math.pi * (FIRST_RADIUS + ring))


@njit(cache=True, nogil=True)
def places(layout: Layout, axis: int, ring: int) -> int:
    """The positions per cell of a path on this ring: moving it by one changes the channel by a step."""
    return max(1, round(float(layout.steepness[axis]) * (FIRST_RADIUS + ring)))


@njit(cache=True, nogil=True)
def transcode(coder: Coder, layout: Layout, rows: Array, count: int) -> int:
    """Counts, writes or reads the first `count` of `rows`. Returns the count."""
    axes = len(layout.sizes)
    count = arithmetic.uniform(coder, count, layout.most_paths + 1)
    members = clusters.octave_sizes(coder, rows[:count, RING], OCTAVE_PRIOR)
    below = clusters.new_mixture(layout.sizes, layout.kernels, count, layout.origin)
    done = 0
    for number in range(OCTAVES - 1, -1, -1):
        cell = 0
        for left in range(members[number], 0, -1):
            row = rows[done]
            done += 1
            cell = row[CELL] = clusters.next_cell(coder, layout.sizes, below, done, cell, left, row[CELL])
            ring = row[RING] = clusters.ring_in_octave(coder, row[RING], number)
            row[PHASE] = arithmetic.uniform(coder, row[PHASE], phases(ring))
            for axis in range(axes):
                row[PLACES + axis] = arithmetic.uniform(coder, row[PLACES + axis], places(layout, axis, ring))
            clusters.add_kernel(layout.sizes, layout.kernels, below, done, cell)
    return count
