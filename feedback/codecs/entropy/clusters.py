"""Codes where a set of paths lies and how strong they are, with no bit spent on their order.

A path has a ring, which is its quantised magnitude, and a cell of a grid with several axes. Rings are grouped
into octaves. The code gives the number of paths in each octave and then the paths, the strongest octave first
and each in the order of its cells. Paths come in clusters, so cells are coded under a mixture of kernels: one
around each earlier path, and kernel 0 for paths that belong to none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from feedback.arrays import Array
from feedback.codecs.entropy import arithmetic
from feedback.codecs.entropy.arithmetic import Coder

OCTAVES = 16
RINGS = 2 ** (OCTAVES - 1)
CLUSTERED, ALONE = range(2)


class Spread(NamedTuple):
    """How a kernel falls off along one axis: a Cauchy distribution and a uniform one."""

    width_cells: float
    uniform_share: float


EVEN = Spread(1.0, 1.0)


def kernel_tables(
    sizes: Sequence[int], wraps: Sequence[bool], clustered: Sequence[Spread], alone: Sequence[Spread]
) -> Array:
    """[axis, clustered/alone, 2 · longest size + 1]: the summed weight of the offsets from −size up.

    Each argument has an entry for each axis. On an axis that wraps, the last cell is next to the first.
    """
    tables = np.zeros((len(sizes), 2, 2 * max(sizes) + 1))
    for axis, size in enumerate(sizes):
        distance = np.abs(np.arange(-size, size))
        if wraps[axis]:
            distance = np.minimum(distance, size - distance)
        for kind, (width, uniform) in enumerate((clustered[axis], alone[axis])):
            cauchy = 1 / (1 + (distance / width) ** 2)
            central = cauchy[size - size // 2 :][:size].sum()
            tables[axis, kind, 1 : 2 * size + 1] = np.cumsum(
                (1 - uniform) * cauchy / central + uniform / size
            )
    return tables


@njit(cache=True, nogil=True)
def octave(ring: int) -> int:
    """Rings 0, 1, 2-3, 4-7 and so on."""
    number = 0
    while ring >> number:
        number += 1
    return number


@njit(cache=True, nogil=True)
def octave_sizes(coder: Coder, rings: Array, prior: tuple[float, float]) -> Array:
    """From the weakest up, each octave takes a beta-binomial number of the paths that are left.

    rings: [path]. prior: the beta distribution of an octave's share of the paths that are at least as strong.
    """
    count = len(rings)
    members, below = np.zeros(OCTAVES, np.int64), np.zeros(count + 2)
    alpha, beta = prior
    for path in range(count):
        members[octave(rings[path])] += 1
    left = count
    for number in range(OCTAVES - 1):
        weight = 1.0
        for k in range(left + 1):
            below[k + 1] = below[k] + weight
            weight *= (left - k) * (k + alpha) / ((k + 1) * (max(left - k - 1, 0) + beta))
        members[number] = arithmetic.weighted(coder, members[number], below, left + 1)
        left -= members[number]
    members[-1] = left
    return members


@njit(cache=True, nogil=True)
def ring_in_octave(coder: Coder, ring: int, number: int) -> int:
    """Codes a ring of that octave. Returns it, as read or as given."""
    first = (1 << number) >> 1
    return int(first + arithmetic.uniform(coder, ring - first, max(first, 1)))


@njit(cache=True, nogil=True)
def new_mixture(sizes: Array, tables: Array, paths: int, origin: int) -> Array:
    """`below` for that many paths, with only kernel 0, which lies around the cell `origin`."""
    below = np.empty((len(sizes), tables.shape[2] // 2 + 1, paths + 1))
    add_kernel(sizes, tables, below, 0, origin)
    return below


@njit(cache=True, nogil=True)
def add_kernel(sizes: Array, tables: Array, below: Array, kernel: int, cell: int) -> None:
    """Sets below[axis, i, kernel] to the chance that a path around `cell` has an index under i."""
    for axis in range(len(sizes) - 1, -1, -1):
        size = sizes[axis]
        summed, first = tables[axis, CLUSTERED if kernel else ALONE], size - cell % size
        scale = 1 / (summed[first + size] - summed[first])
        for index in range(size + 1):
            below[axis, index, kernel] = (summed[first + index] - summed[first]) * scale
        cell //= size


@njit(cache=True, nogil=True)
def _from_cell(sizes: Array, below: Array, kernels: int, cell: int, work: Array) -> float:
    """The weight of the mixture of the first `kernels` in the cells from `cell` on."""
    for kernel in range(kernels):
        work[kernel] = 1.0
    for axis in range(len(sizes) - 1, -1, -1):
        cell, index = divmod(cell, sizes[axis])
        before, through = below[axis, index], below[axis, index + 1]
        for kernel in range(kernels):
            work[kernel] = 1 - through[kernel] + (through[kernel] - before[kernel]) * work[kernel]
    total = 0.0
    for kernel in range(kernels):
        total += work[kernel]
    return 0.0 if cell else max(total, 0.0)


@njit(cache=True, nogil=True)
def next_cell(
    coder: Coder, sizes: Array, below: Array, kernels: int, first: int, left: int, cell: int
) -> int:
    """Codes `cell` as the lowest of `left` draws from the mixture, none of them under `first`."""
    work, cells = np.empty(kernels), 1
    for size in sizes:
        cells *= size
    whole = _from_cell(sizes, below, kernels, first, work)

    def edge(candidate: int) -> int:
        later = _from_cell(sizes, below, kernels, candidate, work) / whole
        return arithmetic.edge(1 - later**left, candidate - first, cells - first)

    point = arithmetic.peek(coder)
    if point >= 0:
        cell, end = first, cells
        while end - cell > 1:
            middle = (cell + end) // 2
            cell, end = (middle, end) if edge(middle) <= point else (cell, middle)
    arithmetic.narrow(coder, edge(cell), edge(cell + 1))
    return cell
