"""The noise level that decoders are told, and the scale that the uplink does not send."""

import math
from types import ModuleType
from typing import TypeAlias

from feedback.arrays import Tensor

Ops: TypeAlias = ModuleType
"""The array functions to compute with: `keras.ops`, `numpy`, or `numpy_ops` for NumPy with gradients."""

FIRST_GAIN = (1.0, -0.5, -0.5, 0.0)
UNSENT = 1e12
"""The noise variance that a decoder is told for a value that was not sent."""
LEAST_KEPT = 0.8
"""A decoder that serves all ranks also learns to do with as little as this share of a layer's values."""


def noise_level(ops: Ops, noise_var: Tensor) -> Tensor:
    """[batch, 1]: 0 without noise, 0.1 at 30 dB and 1 at 0 dB. Faded or unsent values hardly move it."""
    clean, sent = 1 / (1 + noise_var), 1 - noise_var / UNSENT
    noisy = sent * noise_var * clean
    typical = ops.mean(noisy, axis=-1, keepdims=True) / ops.mean(clean, axis=-1, keepdims=True)
    return ops.log(1 + 1e3 * typical) / math.log(1e3)


def _power(ops: Ops, x: Tensor) -> Tensor:
    return ops.mean(x * x, axis=-1, keepdims=True) + 1e-12


def unit_power(ops: Ops, x: Tensor) -> Tensor:
    """[batch, n] at a mean square of 1."""
    return x * (1 / ops.sqrt(_power(ops, x)))


def restore_scale(ops: Ops, h: Tensor, noise_var: Tensor, gain: Tensor) -> Tensor:
    """Scales an estimate h, [batch, n], to unit power, times a learned shrinkage factor in (0, 1).

    The factor is sigmoid(4 gain · [1, level, level², log(power)/4]), with the four numbers of `gain` learned.
    """
    level, power = noise_level(ops, noise_var), _power(ops, h)
    cues = ops.concatenate([ops.ones_like(level), level, level * level, ops.log(power) / 4], axis=-1)
    share = (1 + ops.tanh(2 * ops.sum(cues * gain, axis=-1, keepdims=True))) / 2  # a sigmoid with no overflow
    return h * (share / ops.sqrt(power))
