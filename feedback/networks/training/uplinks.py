"""What lies between the encoder and the decoder in training."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.fitting import Training
from feedback.networks.scale import LEAST_KEPT, UNSENT, Ops, unit_power
from feedback.numerics.waveform import limit_peaks

HIGHER_RANK_EVERY = 4
"""One training sample in this many is sent as at a rank above 1."""

Noise = tuple[Array, Array]
"""What `send` takes, [batch, ...], and the variance that the decoder is told, [batch, value]."""


class TrainingUplink(Protocol):
    def send(self, values: Tensor, noise: Tensor, ops: Ops) -> Tensor:
        """What the decoder gets of [batch, value], differentiably."""

    def noise(self, step: int, count: int) -> Noise:
        """For one batch. Neighbours have like errors, which `losses.batch_loss` relies on."""

    def validation_noise(self, count: int) -> dict[str, Noise]:
        """For each validation score, by the ending of its name."""


class AnalogUplink:
    """The scenario's uplink at SNRs within `snr_db`. peak_limit_db: a limit in place of the scenario's."""

    def __init__(
        self, training: Training, values: int, snr_db: tuple[float, float] | None, peak_limit_db: float | None
    ) -> None:
        self._training, self._values = training, values
        self._snr_db, self._peak_limit_db = snr_db, peak_limit_db

    def send(self, values: Tensor, noise: Tensor, ops: Ops) -> Tensor:
        if self._peak_limit_db is None:
            return self._training.send(values, noise, ops)
        return limit_peaks(unit_power(ops, values), self._peak_limit_db, ops) + noise

    def noise(self, step: int, count: int) -> Noise:
        noise, noise_var = self._training.noise(step, count, self._values, self._snr_db)
        by_snr = np.argsort(noise_var.mean(1), kind="stable")
        return noise[by_snr], noise_var[by_snr]

    def validation_noise(self, count: int) -> dict[str, Noise]:
        """Every 10 dB of the range trained at, and without noise."""
        low, high = self._snr_db or (1, 0)
        snrs_db = range(math.ceil(low / 10) * 10, math.floor(high) + 1, 10)
        ranges = {f"_at_{snr_db}_db": (snr_db, snr_db) for snr_db in snrs_db} | {"": None}
        return {name: self._training.noise(0, count, self._values, snr) for name, snr in ranges.items()}


class ShorteningUplink:
    """`inner`, with codewords cut short as by a higher rank, and in every third batch by a tight budget.

    lengths: a layer's values at each rank from 1.
    Its noise is [batch, 2, value]: that of `inner`, and 1 for each value that is sent.
    """

    def __init__(self, inner: TrainingUplink, lengths: Sequence[int]) -> None:
        self._inner, self._lengths = inner, lengths

    def send(self, values: Tensor, noise: Tensor, ops: Ops) -> Tensor:
        """The rest of a codeword stands in for the other layers, whose peaks count too."""
        sent = noise[:, 1]
        report = _at_unit_power(ops, values, sent) + _at_unit_power(ops, values, 1 - sent)
        return sent * self._inner.send(report, noise[:, 0], ops)

    def noise(self, step: int, count: int) -> Noise:
        noise, noise_var = self._inner.noise(step, count)
        rng = np.random.default_rng(step)
        is_short = (np.arange(count) + step) % HIGHER_RANK_EVERY == 0
        lengths = np.where(is_short, rng.choice(self._lengths[1:] or self._lengths), self._lengths[0])
        kept = rng.uniform(LEAST_KEPT, 1) if step % 3 == 0 else 1
        short_last = np.argsort(is_short, kind="stable")
        return _cut(noise[short_last], noise_var[short_last], kept * lengths[short_last])

    def validation_noise(self, count: int) -> dict[str, Noise]:
        whole = self._inner.validation_noise(count)
        return {name: _cut(*pair, np.full(count, pair[0].shape[1])) for name, pair in whole.items()}


def _cut(noise: Array, noise_var: Array, lengths: Array) -> Noise:
    sent = np.arange(noise.shape[1]) < lengths[:, None]
    return np.stack([noise, sent], axis=1), np.where(sent, noise_var, UNSENT)


def _at_unit_power(ops: Ops, values: Tensor, chosen: Tensor) -> Tensor:
    """The values where `chosen` is 1, at a mean square of 1 among themselves, and zeros elsewhere."""
    energy = ops.sum(chosen * values * values, axis=-1, keepdims=True) + 1e-12
    return chosen * values * (ops.sqrt(ops.sum(chosen, axis=-1, keepdims=True)) / ops.sqrt(energy))
