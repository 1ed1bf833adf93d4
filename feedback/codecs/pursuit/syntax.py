"""The bit string of one layer: an outline of its waves, and then details that fill the bits that are left.

The outline is the number of waves, and each one's ring and cell, under `feedback.codecs.entropy.clusters`.
A ring is the gain's magnitude, in steps of the quantiser. The step is not sent, as it only scales the layer.

A wave has up to six details: its place inside the cell on each axis, the split of its gain between the
polarisations, and their phases. Running through a detail's range changes the layer by some length, which
follows from the ring. Each detail gets points in proportion to its length, so all add the same error. Both
ends know how many bits are left, and so how fine the points can be: none is wasted, and no search is needed.

Each `transcode` function writes or reads, as its coder does, and leaves in the waves what the BS will get.
"""

import math

import numpy as np
from numba import njit

from feedback.arrays import Array
from feedback.codecs.entropy import arithmetic, clusters
from feedback.codecs.entropy.arithmetic import Coder
from feedback.codecs.pursuit.budget import COLUMN, DELAY, ROW
from feedback.codecs.pursuit.layout import Layout
from feedback.codecs.pursuit.waves import magnitude

FIRST_RADIUS = 1.45
"""The magnitude of ring 0, in steps. The other rings are one step apart."""
ANCHOR_RINGS, ANCHOR_RATIO = 20, 1.3
"""An anchor's magnitude matters less, as it is most of the layer. Its rings are this ratio apart."""
OCTAVE_PRIOR = (4.5, 3.0)
MEAN_SHARE = 0.64
"""One of two polarisations' share of a gain's magnitude, on average."""
FINEST_DETAIL_BITS = 12
_SPLIT, _PHASES = 3, 4
"""The numbers of the details after those of the axes."""


@njit(cache=True, nogil=True)
def outline(layout: Layout, waves: Array, count: int, step: float) -> None:
    """Gives the first `count` waves their rings and cells, and sorts them. The last of `waves` is spare."""
    for number in range(count):
        wave, size = waves[number], magnitude(waves[number]) / step
        if number < layout.anchors:
            ring = round(math.log(max(size / FIRST_RADIUS, 1.0)) / math.log(ANCHOR_RATIO))
            wave.ring = min(ring, ANCHOR_RINGS - 1)
        else:
            wave.ring = min(max(round(size - FIRST_RADIUS), 0), clusters.RINGS - 1)
        wave.cell = min(max(round(wave.position[DELAY]), 0), layout.cells[DELAY] - 1)
        for axis in (COLUMN, ROW):
            whole_turns, index = divmod(round(wave.position[axis]), layout.cells[axis])
            wave.position[axis] -= whole_turns * layout.cells[axis]
            wave.cell = wave.cell * layout.cells[axis] + index

        waves[-1], place = wave, number
        key = (-clusters.octave(wave.ring), wave.cell)
        while (
            place > layout.anchors and (-clusters.octave(waves[place - 1].ring), waves[place - 1].cell) > key
        ):
            waves[place] = waves[place - 1]
            place -= 1
        waves[place] = waves[-1]


@njit(cache=True, nogil=True)
def transcode_outline(coder: Coder, layout: Layout, waves: Array, count: int) -> int:
    """Returns the number of waves."""
    cells, anchors, counts = layout.cells, layout.anchors, len(layout.counts_below) - 1
    count = anchors + arithmetic.weighted(coder, count - anchors, layout.counts_below, counts)
    beams = cells[COLUMN] * cells[ROW]
    zero_delay = cells[DELAY] // 2 * beams
    below = clusters.new_mixture(cells, layout.kernels, count, zero_delay)
    if anchors:
        anchor = waves[0]
        anchor.ring = arithmetic.uniform(coder, anchor.ring, ANCHOR_RINGS) if count > anchors else 0
        anchor.cell = zero_delay + arithmetic.uniform(coder, anchor.cell - zero_delay, beams)
        clusters.add_kernel(cells, layout.kernels, below, anchors, anchor.cell)
    members = clusters.octave_sizes(coder, waves[anchors:count]["ring"], OCTAVE_PRIOR)
    done = anchors
    for octave in range(clusters.OCTAVES - 1, -1, -1):
        cell = 0
        for left in range(members[octave], 0, -1):
            wave = waves[done]
            done += 1
            cell = wave.cell = clusters.next_cell(coder, cells, below, done, cell, left, wave.cell)
            wave.ring = clusters.ring_in_octave(coder, wave.ring, octave)
            clusters.add_kernel(cells, layout.kernels, below, done, cell)
    return count


@njit(cache=True, nogil=True)
def details_due(layout: Layout, waves: Array, count: int) -> Array:
    """The bits that the waves' details would take with their points one step apart, and their number."""
    bits, details = 0.0, 0.0
    for number in range(count):
        for length in _lengths(layout, waves, number):
            if length:
                bits, details = bits + math.log2(length), details + 1
    return np.array((bits, details))


@njit(cache=True, nogil=True)
def transcode_position(coder: Coder, layout: Layout, due: Array, waves: Array, number: int) -> None:
    """due: `details_due` of the details still to come, which this keeps up to date."""
    wave, cell, lengths = waves[number], waves[number].cell, _lengths(layout, waves, number)
    for axis in (ROW, COLUMN, DELAY):
        cell, index = divmod(cell, layout.cells[axis])
        start = index - 0.5
        wave.position[axis] = start + _detail(coder, due, lengths[axis], 1.0, wave.position[axis] - start)


@njit(cache=True, nogil=True)
def transcode_gain(coder: Coder, layout: Layout, due: Array, waves: Array, number: int, step: float) -> None:
    """The gain is radius · step · (cos split · exp(j phase), sin split · exp(j other phase))."""
    gain, lengths, split = waves[number].gain, _lengths(layout, waves, number), 0.0
    if layout.polarisations == 2:
        wanted_split = math.atan2(abs(gain[1]), abs(gain[0]))
        split = math.pi / 2 * _detail(coder, due, lengths[_SPLIT], 1.0, wanted_split / (math.pi / 2))
    for polarisation in range(layout.polarisations):
        share = math.sin(split) if polarisation else math.cos(split)
        stretch = share / MEAN_SHARE if layout.polarisations == 2 else 1.0
        if number < layout.anchors:  # only the difference of its phases counts
            stretch *= math.cos(split) / MEAN_SHARE
        turn = math.atan2(gain[polarisation].imag, gain[polarisation].real) / (2 * math.pi)
        phase = (
            2 * math.pi * (_detail(coder, due, lengths[_PHASES + polarisation], stretch, turn + 0.5) - 0.5)
        )
        size = step * _radius(layout, waves, number) * share
        gain[polarisation] = size * complex(math.cos(phase), math.sin(phase))


@njit(cache=True, nogil=True)
def _radius(layout: Layout, waves: Array, number: int) -> float:
    ring = waves[number].ring
    return float(FIRST_RADIUS * ANCHOR_RATIO**ring if number < layout.anchors else FIRST_RADIUS + ring)


@njit(cache=True, nogil=True)
def _lengths(layout: Layout, waves: Array, number: int) -> tuple[float, float, float, float, float, float]:
    """Of each detail, in steps, at the mean split. It is 0 for a detail that the wave does not have."""
    radius, is_anchor, is_dual = (
        _radius(layout, waves, number),
        number < layout.anchors,
        layout.polarisations == 2,
    )
    circle = 2 * math.pi * radius * (MEAN_SHARE if is_dual else 1.0)
    return (
        0.0 if is_anchor else radius * layout.steepness[DELAY],
        radius * layout.steepness[COLUMN],
        radius * layout.steepness[ROW],
        radius * math.pi / 2 if is_dual else 0.0,
        0.0 if is_anchor else circle,
        circle * (MEAN_SHARE if is_anchor else 1.0) if is_dual else 0.0,
    )


@njit(cache=True, nogil=True)
def _detail(coder: Coder, due: Array, length: float, stretch: float, value: float) -> float:
    """Codes a value in [0, 1], and returns its point. stretch: the true length over the one in `due`."""
    if not length:
        return 0.5
    bits_due, details_left, bits_left = due[0], due[1], arithmetic.bits_left(coder)
    most_points = 2 ** min(bits_left, FINEST_DETAIL_BITS)
    fineness = 2 ** min((bits_left - bits_due) / details_left, FINEST_DETAIL_BITS)
    points = max(
        1, int(most_points if details_left == 1 else min(fineness * stretch * length + 0.5, most_points))
    )
    due[0], due[1] = bits_due - math.log2(length), details_left - 1
    return (
        float(arithmetic.uniform(coder, min(max(int(value * points), 0), points - 1), points) + 0.5) / points
    )
