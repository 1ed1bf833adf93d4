"""Matching pursuit with joint refitting, from one layer's eigenvectors to its bits, and the way back."""

import math

import numpy as np
from numba import njit

from feedback.arrays import Array
from feedback.codecs.entropy import arithmetic
from feedback.codecs.entropy.arithmetic import Coder
from feedback.codecs.pursuit import syntax
from feedback.codecs.pursuit.budget import STEP_TRIALS, SWEEP_GROWTH
from feedback.codecs.pursuit.layout import Layout
from feedback.codecs.pursuit.target import retarget
from feedback.codecs.pursuit.waves import (
    WAVE,
    add,
    fit_gain,
    magnitude,
    new_factors,
    place_at_peak,
    release,
    steer,
)

FINEST_STEP = 4e-3
"""For a layer of norm 1. A finer step, or a weaker wave, would gain less than 0.0001 of SGCS."""
DETAIL_FINENESS = 0.9
"""The points per step that details should get. Waves are added for as long as that leaves bits to spare."""
SPARE_BITS = 5.5
"""With fewer to spare the report is full, and with as many lacking, its weakest wave goes."""


@njit(cache=True, nogil=True)
def write(layout: Layout, wanted: Array, earlier: Array, residuals: Array, bits: Array, steps: Array) -> None:
    """Fills bits, [batch, bit], and the quantiser's steps, [batch].

    wanted: [batch, subband, tx], of norm 1, with phases that suit what the BS already has. residuals: the
    same, less what it has; they are overwritten. earlier: [batch, layer, subband, tx], as in `retarget`.
    """
    factors = new_factors(wanted.shape[1], wanted.shape[2])
    for sample in range(len(wanted)):
        waves, target, residual = _no_waves(layout), wanted[sample].copy(), residuals[sample]
        count = _pursue(
            layout, wanted[sample], earlier[sample], target, residual, waves, factors, bits[sample]
        )
        best = -1.0
        for trial in STEP_TRIALS:
            _refit(layout, waves[:count], 0, factors, residual)
            if layout.anchors:
                _turn_to_anchor(waves[:count], target, residual)
            step = _step(layout, waves[:count]) * trial
            coder = arithmetic.start(bits[sample], arithmetic.WRITE)
            _quantise(coder, layout, waves, count, step, factors, residual)
            sgcs = retarget(wanted[sample], earlier[sample], target, residual)
            if sgcs > best and arithmetic.fits(coder):
                best, steps[sample] = sgcs, step
                arithmetic.finish(coder, bits[sample])


@njit(cache=True, nogil=True)
def read(layout: Layout, bits: Array, vectors: Array) -> None:
    """Adds the waves of bits, [batch, bit], to vectors, [batch, subband, tx], at a step of 1."""
    factors = new_factors(vectors.shape[1], vectors.shape[2])
    for sample in range(len(bits)):
        coder, waves = arithmetic.start(bits[sample], arithmetic.READ), _no_waves(layout)
        count = syntax.transcode_outline(coder, layout, waves, len(waves))
        due = syntax.details_due(layout, waves, count)
        for number in range(count - 1, -1, -1):
            syntax.transcode_position(coder, layout, due, waves, number)
            syntax.transcode_gain(coder, layout, due, waves, number, 1.0)
            steer(layout, waves[number], factors)
            add(layout, waves[number], factors, 1.0, vectors[sample])


@njit(cache=True, nogil=True)
def _no_waves(layout: Layout) -> Array:
    """Room for the most waves, and a spare one."""
    return np.zeros(layout.anchors + len(layout.counts_below) - 1, WAVE)


@njit(cache=True, nogil=True)
def _pursue(
    layout: Layout,
    wanted: Array,
    earlier: Array,
    target: Array,
    residual: Array,
    waves: Array,
    factors: Array,
    bits: Array,
) -> int:
    """Adds the residual's strongest wave and refits all, until they would fill `bits`. Returns the count."""
    swept = 0
    for count in range(1, len(waves)):
        new = waves[count - 1]
        place_at_peak(layout, new, residual, count <= layout.anchors)
        fit_gain(layout, new, factors, residual)
        add(layout, new, factors, -1.0, residual)
        _refit(layout, waves[:count], count - 1, factors, residual)
        retarget(wanted, earlier, target, residual)
        if count >= SWEEP_GROWTH * swept:
            swept = count
            _refit(layout, waves[:count], 0, factors, residual)
            retarget(wanted, earlier, target, residual)

        spare_bits = _spare_bits(layout, waves, count, bits) if count > layout.anchors else math.inf
        weakest = _weakest(layout, waves[:count])
        if count > 1 and (spare_bits < -SPARE_BITS or magnitude(waves[weakest]) < FINEST_STEP):
            steer(layout, waves[weakest], factors)
            add(layout, waves[weakest], factors, 1.0, residual)
            waves[weakest] = waves[count - 1]
            return count - 1
        if spare_bits < SPARE_BITS:
            return count
    return len(waves) - 1


@njit(cache=True, nogil=True)
def _refit(layout: Layout, waves: Array, first: int, factors: Array, residual: Array) -> None:
    """Fits each wave from number `first` on again, given all the others."""
    for number in range(first, len(waves)):
        release(layout, waves[number], factors, residual, number < layout.anchors)
        fit_gain(layout, waves[number], factors, residual)
        add(layout, waves[number], factors, -1.0, residual)


@njit(cache=True, nogil=True)
def _quantise(
    coder: Coder, layout: Layout, waves: Array, count: int, step: float, factors: Array, residual: Array
) -> None:
    """Writes the waves. From the weakest on, each is refitted to make up for those before, and rounded."""
    syntax.outline(layout, waves, count, step)
    syntax.transcode_outline(coder, layout, waves, count)
    due = syntax.details_due(layout, waves, count)
    for number in range(count - 1, -1, -1):
        release(layout, waves[number], factors, residual, number < layout.anchors)
        syntax.transcode_position(coder, layout, due, waves, number)
        fit_gain(layout, waves[number], factors, residual)
        syntax.transcode_gain(coder, layout, due, waves, number, step)
        add(layout, waves[number], factors, -1.0, residual)


@njit(cache=True, nogil=True)
def _spare_bits(layout: Layout, waves: Array, count: int, bits: Array) -> float:
    """What these waves would leave of `bits`."""
    syntax.outline(layout, waves, count, _step(layout, waves[:count]))
    coder = arithmetic.start(bits, arithmetic.COUNT)
    syntax.transcode_outline(coder, layout, waves, count)
    due = syntax.details_due(layout, waves, count)
    return float(arithmetic.bits_left(coder) - due[0] - due[1] * math.log2(DETAIL_FINENESS))


@njit(cache=True, nogil=True)
def _step(layout: Layout, waves: Array) -> float:
    """The step that puts the weakest wave on ring 0."""
    return float(max(magnitude(waves[_weakest(layout, waves)]) / syntax.FIRST_RADIUS, FINEST_STEP))


@njit(cache=True, nogil=True)
def _weakest(layout: Layout, waves: Array) -> int:
    """Its number. It is the anchor only if that is alone."""
    weakest = len(waves) - 1
    for number in range(layout.anchors, len(waves)):
        if magnitude(waves[number]) < magnitude(waves[weakest]):
            weakest = number
    return weakest


@njit(cache=True, nogil=True)
def _turn_to_anchor(waves: Array, target: Array, residual: Array) -> None:
    """Turns everything by one phase, so that the anchor's first gain is real and needs no phase sent."""
    phase = math.atan2(waves[0].gain[0].imag, waves[0].gain[0].real)
    turn = np.complex64(complex(math.cos(phase), -math.sin(phase)))
    for wave in waves:
        wave.gain[0] *= turn
        wave.gain[1] *= turn
    for subband in range(target.shape[0]):
        for port in range(target.shape[1]):
            target[subband, port] *= turn
            residual[subband, port] *= turn
