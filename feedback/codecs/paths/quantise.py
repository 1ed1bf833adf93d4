"""Turns fitted paths into the best bit string of a given length, and bit strings back into paths."""

import math

import numpy as np
from numba import njit

from feedback.arrays import Array
from feedback.codecs.entropy import arithmetic, clusters
from feedback.codecs.paths import syntax
from feedback.codecs.paths.syntax import CELL, PHASE, PLACES, RING, Layout

FINEST_STEP = 1e-4
"""For a channel of norm 1. Where this leaves bits over, they stay zero."""
BISECTIONS = 8
TRIALS = 16


@njit(cache=True, nogil=True)
def write(
    layout: Layout, parameters: Array, whitener: Array, weakest: float, bits: Array, steps: Array
) -> None:
    """Fills bits: [batch, bit], and the quantiser's steps: [batch].

    parameters: [batch, path, axis + 2], the strongest path first. whitener: [batch, parameter, parameter] is
    upper triangular, and ‖whitener · error‖² is what an error in the parameters costs. Paths with a gain
    under about `weakest` steps are left out. The step is searched for the least cost that fits.
    """
    count, width = parameters.shape[1:]
    rows, best_rows = np.zeros((count, width + 1), np.int64), np.zeros((count, width + 1), np.int64)
    for sample in range(len(bits)):
        least, best_kept, threshold = math.inf, 0, weakest
        log_step, stride = math.log(FINEST_STEP) / 2, -math.log(FINEST_STEP) / 4
        for trial in range(BISECTIONS + TRIALS):
            step = max(math.exp(log_step), FINEST_STEP)
            cost, kept = _round(layout, parameters[sample], whitener[sample], step, threshold * step, rows)
            coder = arithmetic.start(bits[sample], arithmetic.COUNT)
            syntax.transcode(coder, layout, rows, kept)
            excess = arithmetic.information(coder) - bits.shape[1]
            if excess < -1e-6 and cost < least:
                least, best_kept, steps[sample] = cost, kept, step
                rows, best_rows = best_rows, rows
            if trial < BISECTIONS:
                log_step += math.copysign(stride, excess)
                stride /= 2
            else:
                # The length jumps about with the rounding, so trials that keep near the budget all differ.
                log_step += (excess + 0.5) / (2.5 * width * max(kept, 1))
                threshold = weakest * (0.8 + 0.4 * (trial * 0.618 % 1))
        coder = arithmetic.start(bits[sample], arithmetic.WRITE)
        syntax.transcode(coder, layout, best_rows, best_kept)
        arithmetic.finish(coder, bits[sample])


@njit(cache=True, nogil=True)
def read(layout: Layout, bits: Array, position: Array, gain: Array) -> None:
    """Fills a `PathSet` of zeros from bits: [batch, bit]. The gains are in steps of the quantiser."""
    axes = len(layout.sizes)
    for sample in range(len(bits)):
        rows = np.zeros((layout.most_paths, PLACES + axes), np.int64)
        coder = arithmetic.start(bits[sample], arithmetic.READ)
        for path in range(syntax.transcode(coder, layout, rows, len(rows))):
            ring, cell = rows[path, RING], rows[path, CELL]
            gain[sample, path] = _gain(ring, rows[path, PHASE])
            for axis in range(axes - 1, -1, -1):
                inside = (rows[path, PLACES + axis] + 0.5) / syntax.places(layout, axis, ring)
                position[sample, path, axis] = cell % layout.sizes[axis] + inside
                cell //= layout.sizes[axis]


@njit(cache=True, nogil=True)
def _gain(ring: int, phase: int) -> complex:
    angle = 2 * math.pi * phase / syntax.phases(ring)
    return (syntax.FIRST_RADIUS + ring) * complex(math.cos(angle), math.sin(angle))


@njit(cache=True, nogil=True, fastmath=True)
def _whitened(whitener: Array, error: Array, index: int) -> float:
    """Element `index` of whitener · error."""
    row, tail, total = whitener[index, index:], error[index:], np.float32(0)
    for column in range(len(row)):
        total += row[column] * tail[column]
    return float(total)


@njit(cache=True, nogil=True)
def _round(
    layout: Layout, parameters: Array, whitener: Array, step: float, weakest: float, rows: Array
) -> tuple[float, int]:
    """Quantises into `rows`, in the report's order. Returns the cost and the number of paths kept.

    It goes from the last parameter to the first, and moves each to where it best makes up for the errors
    so far (Babai's nearest plane). A path whose gain is then under `weakest` is left out.
    """
    count, width = parameters.shape
    error, row = np.zeros(count * width, np.float32), np.zeros(rows.shape[1], np.int64)
    cost, kept = 0.0, 0
    for path in range(count - 1, -1, -1):
        real = (path + 1) * width - 2
        fitted = complex(parameters[path, -2], parameters[path, -1])
        target = fitted - complex(
            _whitened(whitener, error, real) / whitener[real, real],
            _whitened(whitener, error, real + 1) / whitener[real + 1, real + 1],
        )
        keep = abs(target) > weakest and fitted != 0
        ring = row[RING] = min(max(round(abs(target) / step - syntax.FIRST_RADIUS), 0), clusters.RINGS - 1)
        phases = syntax.phases(ring)
        row[PHASE] = round(math.atan2(target.imag, target.real) / (2 * math.pi) * phases) % phases
        gain_error = (step * _gain(ring, row[PHASE]) if keep else 0j) - fitted
        error[real], error[real + 1] = gain_error.real, gain_error.imag
        cost += _whitened(whitener, error, real) ** 2 + _whitened(whitener, error, real + 1) ** 2

        row[CELL], stride = 0, 1
        for axis in range(width - 3, -1, -1):
            index, size, places = path * width + axis, layout.sizes[axis], syntax.places(layout, axis, ring)
            whitened = _whitened(whitener, error, index)
            if keep:
                position = parameters[path, axis] - whitened / whitener[index, index]
                point = int(min(max(position * places, 0), size * places - 1))
                row[CELL] += point // places * stride
                row[PLACES + axis] = point % places
                error[index] = (point + 0.5) / places - parameters[path, axis]
            cost += (whitened + whitener[index, index] * error[index]) ** 2
            stride *= size
        if keep:
            _insert(rows, kept, row)
            kept += 1
    return cost, kept


@njit(cache=True, nogil=True)
def _insert(rows: Array, count: int, row: Array) -> None:
    """Puts `row` in its place among the first `count` rows."""
    key = (-clusters.octave(row[RING]), row[CELL])
    while count and (-clusters.octave(rows[count - 1, RING]), rows[count - 1, CELL]) > key:
        for column in range(len(row)):
            rows[count, column] = rows[count - 1, column]
        count -= 1
    for column in range(len(row)):
        rows[count, column] = row[column]
