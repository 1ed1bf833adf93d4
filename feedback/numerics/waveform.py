"""The waveform that a report is sent in, its peaks, and the limiter that lowers them.

The waveform is DFT-spread OFDM (TS 38.211, clause 6.3.1.4): the uses fill OFDM symbols of 48 subcarriers in
order, and any rest of the last symbol is empty. A report is [batch, 2 · use], float32, with each use's real
and imaginary part side by side, as `symbols.view(np.float32)` gives it.
"""

import math
from collections.abc import Callable
from functools import cache
from types import ModuleType

import numpy as np

from feedback.arrays import Array, Tensor

SUBCARRIERS = 48
OVERSAMPLING = 4
OVERSHOOT = 1.4
"""Filtering lets peaks grow back, so each round takes off this much more than their excess."""
_TINY = 1e-8


def papr(report: Array) -> Array:
    """The waveform's peak power over its mean power in the report's uses: [batch], linear. NaN if silent."""
    waveform = _Waveform(np, np.asarray)
    mean_power = _mean_power(np, report)
    ratio: Array = waveform.peak_power(report) / np.where(mean_power > 0, mean_power, np.nan)
    return ratio[:, 0]


def limit_peaks(
    report: Tensor, limit_db: float, ops: ModuleType = np, as_tensor: Callable[[Array], Tensor] = np.asarray
) -> Tensor:
    """The report as it is sent by a UE whose peak power may be `limit_db` above the report's mean power.

    Each round clips the waveform, filters out what that spills beyond the band, and restores the mean power.
    A report whose peak is still too high after the last round is turned down. One within the limit is
    unchanged. The result is differentiable.

    ops: `numpy`, `keras.ops`, `torch` or the networks' `numpy_ops`. as_tensor: turns a constant matrix into
    what `ops.matmul` takes, which only `torch` needs.
    """
    waveform, mean_power = _Waveform(ops, as_tensor), _mean_power(ops, report) + _TINY
    highest_power = mean_power * 10 ** (limit_db / 10)
    rounds = 4 + math.ceil(max(0, 6 - limit_db) ** 2)  # the lower the limit, the slower peaks fall to it
    for _ in range(rounds):
        report = report - OVERSHOOT * waveform.excess(report, highest_power)
        report = report * ops.sqrt(mean_power / (_mean_power(ops, report) + _TINY))
    return report / ops.sqrt(1 + _positive_part(waveform.peak_power(report) / highest_power - 1))


class _Waveform:
    """Complex samples are a real and an imaginary part, because not every `ops` has complex numbers."""

    def __init__(self, ops: ModuleType, as_tensor: Callable[[Array], Tensor]) -> None:
        self._ops = ops
        self._to_samples = [as_tensor(matrix) for matrix in _modulation_matrices()]
        self._to_uses = [as_tensor(matrix.T / OVERSAMPLING) for matrix in _modulation_matrices()]

    def peak_power(self, report: Tensor) -> Tensor:
        """[batch, 1]."""
        real, imaginary = self._samples(report)
        return self._ops.amax(real * real + imaginary * imaginary, axis=-1, keepdims=True)

    def excess(self, report: Tensor, highest_power: Tensor) -> Tensor:
        """The part of the waveform above that power, filtered to the band, in the form of a report.

        The filter flattens the excess, so it is scaled up until it matches the unfiltered one best.
        """
        ops, (real, imaginary) = self._ops, self._samples(report)
        power = real * real + imaginary * imaginary + _TINY * highest_power
        share = _positive_part(1 - ops.sqrt(highest_power / power))
        in_band = self._uses(share * real, share * imaginary, report.shape[1])
        unfiltered_energy = ops.sum(share * share * power, axis=-1, keepdims=True) / OVERSAMPLING
        energy = ops.sum(in_band * in_band, axis=-1, keepdims=True)
        return in_band * (unfiltered_energy / (energy + _TINY * highest_power))

    def _samples(self, report: Tensor) -> list[Tensor]:
        """The real and the imaginary part of the waveform, each [batch, sample]."""
        ops, width = self._ops, report.shape[1]
        if empty := -width % (2 * SUBCARRIERS):
            report = ops.concatenate([report, ops.tile(0 * report[:, :1], (1, empty))], axis=-1)
        by_symbol = ops.reshape(report, (-1, 2 * SUBCARRIERS))
        samples = (width + empty) // 2 * OVERSAMPLING
        return [ops.reshape(ops.matmul(by_symbol, matrix), (-1, samples)) for matrix in self._to_samples]

    def _uses(self, real: Tensor, imaginary: Tensor, width: int) -> Tensor:
        """The report of that width whose waveform is nearest to these samples."""
        ops = self._ops
        from_real, from_imaginary = (
            ops.matmul(ops.reshape(part, (-1, SUBCARRIERS * OVERSAMPLING)), matrix)
            for part, matrix in zip((real, imaginary), self._to_uses, strict=True)
        )
        return ops.reshape(from_real + from_imaginary, (-1, 2 * real.shape[1] // OVERSAMPLING))[:, :width]


@cache
def _modulation_matrices() -> tuple[Array, Array]:
    """From one OFDM symbol's uses to the real and to the imaginary part of its samples: [2 · use, sample]."""
    on_subcarriers = np.fft.fft(np.eye(SUBCARRIERS))
    of_real_parts = np.fft.ifft(on_subcarriers, SUBCARRIERS * OVERSAMPLING) * OVERSAMPLING
    samples = np.stack([of_real_parts, 1j * of_real_parts], axis=1).reshape(2 * SUBCARRIERS, -1)
    return samples.real.astype(np.float32), samples.imag.astype(np.float32)


def _mean_power(ops: ModuleType, report: Tensor) -> Tensor:
    """Of a complex use: [batch, 1]."""
    return ops.sum(report * report, axis=-1, keepdims=True) * (2 / report.shape[1])


def _positive_part(x: Tensor) -> Tensor:
    return (x + abs(x)) / 2
