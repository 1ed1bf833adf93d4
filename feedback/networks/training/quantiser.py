"""The scalar quantiser between the two networks, in use and in training.

A layer's bits are shared among the codeword's values in a fixed order, so a larger payload only adds to what
a smaller one says, and one pair of networks serves them all.
"""

from collections.abc import Sequence

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.codec import FixedQuantizer
from feedback.networks.losses import SNR_GROUP
from feedback.networks.scale import Ops, unit_power
from feedback.networks.training.uplinks import Noise

# The uniform quantisers of least error for a unit Gaussian, with 0 to 6 bits (Max, 1960)
STEPS = np.array([1, 1.596, 0.9957, 0.5860, 0.3352, 0.1881, 0.1041], np.float32)
ERRORS = np.array([1, 0.3634, 0.1188, 0.03744, 0.01154, 0.003490, 0.001040], np.float32)
MOST_BITS = len(STEPS) - 1


def bit_order(values: int) -> Array:
    """The value that each further bit goes to: where it removes most error, if value i has the weight 1/i."""
    gains = -np.diff(ERRORS.astype(float)) / np.arange(1, values + 1)[:, None]
    return np.argsort(-gains.ravel(), kind="stable") // MOST_BITS


def widths_for(bits: int, values: int) -> Array:
    """Each value's bits, [value]. They add up to `bits`, unless every value has `MOST_BITS`."""
    return np.bincount(bit_order(values)[:bits], minlength=values)


def indices_of(values: Array, widths: Array) -> Array:
    """[batch, value], each from 0 to 2^width − 1."""
    levels = 2**widths
    indices: Array = np.clip(np.floor(values / STEPS[widths] + levels / 2), 0, levels - 1).astype(np.int64)
    return indices


def values_of(indices: Array, widths: Array) -> Array:
    """The middle of each index's cell, float32. A value of no bits is 0."""
    values: Array = ((indices + (1 - 2**widths) / 2) * STEPS[widths]).astype(np.float32)
    return values


class QuantisingUplink:
    """A `TrainingUplink` that quantises and loses nothing. Its noise is [batch, step/levels, value].

    trained_bits: a layer's payloads, drawn anew for every few samples. validated_bits: those scored.
    """

    def __init__(self, values: int, trained_bits: Array, validated_bits: Sequence[int]) -> None:
        self._values, self._trained_bits, self._validated_bits = values, trained_bits, validated_bits

    def send(self, values: Tensor, noise: Tensor, ops: Ops) -> Tensor:
        return _quantised(values, noise, ops)

    def noise(self, step: int, count: int) -> Noise:
        payloads = np.random.default_rng(step).choice(self._trained_bits, count // SNR_GROUP + 1)
        widths = np.stack([widths_for(bits, self._values) for bits in payloads])
        return _noise_of(widths.repeat(SNR_GROUP, 0)[:count])

    def validation_noise(self, count: int) -> dict[str, Noise]:
        widths = {bits: np.tile(widths_for(bits, self._values), (count, 1)) for bits in self._validated_bits}
        return {f"_at_{bits}_bits_a_layer": _noise_of(widths[bits]) for bits in widths}


class EqualBitsUplink:
    """A `TrainingUplink` for the key `quantizer_bits`. Each side scales a codeword to a mean square of 1."""

    def __init__(self, values: int, bits: int) -> None:
        self._widths = np.full(values, bits)

    def send(self, values: Tensor, noise: Tensor, ops: Ops) -> Tensor:
        return unit_power(ops, _quantised(unit_power(ops, values), noise, ops))

    def noise(self, step: int, count: int) -> Noise:
        return _noise_of(np.tile(self._widths, (count, 1)))

    def validation_noise(self, count: int) -> dict[str, Noise]:
        return {f"_at_{self._widths[0]}_bits_a_value": self.noise(0, count)}


def uniform_quantiser(bits: int) -> FixedQuantizer:
    """What `EqualBitsUplink` trains through. Its output has the mean square of its Gaussian input."""
    centres = values_of(np.arange(2**bits), np.array(bits))
    return FixedQuantizer(centres[1:] - STEPS[bits] / 2, centres / np.sqrt(1 - ERRORS[bits]), ERRORS[bits])


def _quantised(values: Tensor, noise: Tensor, ops: Ops) -> Tensor:
    """Gradients pass straight through the rounding, within the quantiser's range."""
    step, levels = noise[:, 0], noise[:, 1]
    place = values / step + levels / 2
    rounded = ops.minimum(ops.maximum(ops.floor(place), 0), levels - 1) + 0.5
    smooth = ops.minimum(ops.maximum(place, 0), levels)
    passed = smooth + ops.stop_gradient(rounded - smooth)
    return (passed - levels / 2) * step * ops.minimum(levels - 1, 1)


def _noise_of(widths: Array) -> Noise:
    return np.stack([STEPS[widths], 2**widths], axis=1).astype(np.float32), ERRORS[widths]
