"""One plane wave across the subbands and ports, and how it is found in a residual and fitted to it.

    wave[subband, polarisation, column, row] = gain[polarisation] · delay[subband] · beam[column, row]

`delay` and `beam` are complex exponentials of unit norm. A residual is [subband, tx], complex64.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numba import njit

from feedback.arrays import Array
from feedback.codecs.pursuit.budget import AXES, COLUMN, DELAY, ROW
from feedback.codecs.pursuit.layout import Layout
from feedback.numerics.phasors import phasor

WAVE = np.dtype([("position", "f8", 3), ("gain", "c8", 2), ("ring", "i8"), ("cell", "i8")])
"""`ring` and `cell` are the gain's magnitude and the position as the entropy coder takes them."""
Wave: TypeAlias = Any
"""A record of type `WAVE`."""

_BEAM, _PORTS, _AT_DELAY = 3, 4, 5
"""The rows of `factors` after those of the axes."""
_TURN = 4096
_PHASORS = phasor(np.arange(_TURN) / _TURN)


@njit(cache=True, nogil=True)
def new_factors(subbands: int, tx: int) -> Array:
    """Room for the exponentials of the wave that was last steered, and for sums over them."""
    return np.zeros((_AT_DELAY + 1, max(subbands, tx)), np.complex64)


@njit(cache=True, nogil=True, fastmath=True)
def power(x: complex) -> float:
    return x.real * x.real + x.imag * x.imag


@njit(cache=True, nogil=True, fastmath=True)
def magnitude(wave: Wave) -> float:
    return math.sqrt(power(wave.gain[0]) + power(wave.gain[1]))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def steer(layout: Layout, wave: Wave, factors: Array) -> None:
    """Sets the factors to the wave's position."""
    for axis in AXES:
        offset = wave.position[axis] - layout.cells[axis] // 2
        scale = np.float32(1 / math.sqrt(layout.lengths[axis]))
        for place in range(layout.lengths[axis]):
            phase = np.int64(np.rint(offset * layout.slopes[axis, place] * _TURN))
            factors[axis, place] = scale * _PHASORS[phase & (_TURN - 1)]
    rows = layout.lengths[ROW]
    for column in range(layout.lengths[COLUMN]):
        for row in range(rows):
            factors[_BEAM, column * rows + row] = factors[COLUMN, column] * factors[ROW, row]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def add(layout: Layout, wave: Wave, factors: Array, sign: float, vectors: Array) -> None:
    """Adds sign · wave to vectors, [subband, tx]. The factors are steered to the wave."""
    subbands, tx = vectors.shape
    elements = tx // layout.polarisations
    for polarisation in range(layout.polarisations):
        for element in range(elements):
            port = polarisation * elements + element
            factors[_PORTS, port] = factors[_BEAM, element] * wave.gain[polarisation]
    for subband in range(subbands):
        weight = factors[DELAY, subband] * np.float32(sign)
        for port in range(tx):
            vectors[subband, port] += weight * factors[_PORTS, port]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def fit_gain(layout: Layout, wave: Wave, factors: Array, residual: Array) -> None:
    """Steers the factors, and sets the least-squares gain. The residual still holds the wave."""
    steer(layout, wave, factors)
    _match_delay(residual, factors)
    elements = residual.shape[1] // layout.polarisations
    for polarisation in range(layout.polarisations):
        gain = np.complex64(0)
        for element in range(elements):
            gain += factors[_AT_DELAY, polarisation * elements + element] * np.conj(factors[_BEAM, element])
        wave.gain[polarisation] = gain


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def release(layout: Layout, wave: Wave, factors: Array, residual: Array, is_anchor: bool) -> None:
    """Puts the wave back into the residual, and moves it by a Gauss-Newton step. An anchor keeps its delay.

    Each entry's match is the residual times the wave's conjugate. The step takes out the slope that the
    phase of the matches has along each axis.
    """
    steer(layout, wave, factors)
    add(layout, wave, factors, 1.0, residual)
    _match_delay(residual, factors)
    whole = along_delay = along_columns = along_rows = 0j
    for subband in range(0 if is_anchor else len(residual)):
        match = np.complex64(0)
        for port in range(residual.shape[1]):
            match += residual[subband, port] * np.conj(factors[_PORTS, port])
        along_delay += match * np.conj(factors[DELAY, subband]) * layout.slopes[DELAY, subband]
    port = 0
    for _ in range(layout.polarisations):
        for column in range(layout.lengths[COLUMN]):
            for row in range(layout.lengths[ROW]):
                match = factors[_AT_DELAY, port] * np.conj(factors[_PORTS, port])
                whole += match
                along_columns += match * layout.slopes[COLUMN, column]
                along_rows += match * layout.slopes[ROW, row]
                port += 1
    for axis, moment in enumerate((along_delay, along_columns, along_rows)):
        if layout.steepness[axis]:
            slope = 2 * math.pi * (moment * whole.conjugate()).imag / (power(whole) + 1e-30)
            wave.position[axis] += min(max(slope / layout.steepness[axis] ** 2, -1.0), 1.0)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def place_at_peak(layout: Layout, wave: Wave, residual: Array, is_anchor: bool) -> None:
    """Puts the wave in the cell where the residual is strongest. An anchor's is at delay zero."""
    elements, beams = layout.beam_filters.shape
    first = layout.cells[DELAY] // 2 if is_anchor else 0
    delay_filters = layout.delay_filters[first : first + 1 if is_anchor else layout.cells[DELAY]]
    by_beam = np.dot(residual.reshape(-1, elements), layout.beam_filters)
    matches = np.dot(delay_filters, by_beam.reshape(len(residual), -1))
    peak, peak_delay, peak_beam = -1.0, 0, 0
    for delay in range(len(matches)):
        for beam in range(beams):
            strength = power(matches[delay, beam])
            if layout.polarisations == 2:
                strength += power(matches[delay, np.uint64(beams + beam)])
            if strength > peak:
                peak, peak_delay, peak_beam = strength, delay, beam
    wave.position[DELAY] = first + peak_delay
    wave.position[COLUMN], wave.position[ROW] = divmod(peak_beam, layout.cells[ROW])


@njit(cache=True, nogil=True, fastmath=True)
def _match_delay(residual: Array, factors: Array) -> None:
    """Sums the residual over the subbands at the wave's delay."""
    subbands, tx = residual.shape
    for port in range(tx):
        factors[_AT_DELAY, port] = 0
    for subband in range(subbands):
        weight = np.conj(factors[DELAY, subband])
        for port in range(tx):
            factors[_AT_DELAY, port] += weight * residual[subband, port]
