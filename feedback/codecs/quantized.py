"""Digital feedback for any codec that sends values: a Lloyd-Max quantiser fitted on training reports."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedback.arrays import Array, energy
from feedback.bits import pack, unpack
from feedback.codec import Codec, Complexity, Decoder, Encoder, TrainedCodec, tell_other_rank
from feedback.fitting import Fitted, Training, channel_batches
from feedback.messages import Estimate, Received, Report, ReportFormat
from feedback.settings import InputError
from feedback.storage.shapes import check_shapes

HISTOGRAM_BINS = 1024
LLOYD_ITERATIONS = 300
TRAINING_VALUES = 2**18
FEWEST_BITS_TO_RESERVE = 16
"""In reports of this many bits, one bit string stands for values that are all zero."""


def lloyd_max(samples: Array, count: int) -> Array:
    """The `count` ascending levels that quantise the samples' distribution with the least squared error.

    The iteration runs on a histogram with one more sample spread over a wider range. Fitted to the samples
    themselves, a fine quantiser has empty cells, and clips the first value that passes the largest seen.
    """
    reach = 1.5 * float(np.abs(samples).max()) or 1.0
    counts, edges = np.histogram(samples.astype(np.float64), HISTOGRAM_BINS, (-reach, reach))
    density = (counts + 1 / HISTOGRAM_BINS) / np.diff(edges)

    def integral(function: Array, power: int, upper: Array) -> Array:
        """∫ function(x) x^power dx up to each of `upper`, for a function that is constant in each bin."""
        whole_bins = np.concatenate([[0], np.cumsum(function * np.diff(edges ** (power + 1)))])
        last = np.minimum(np.searchsorted(edges, upper, "right") - 1, HISTOGRAM_BINS - 1)
        total: Array = whole_bins[last] + function[last] * (upper ** (power + 1) - edges[last] ** (power + 1))
        return total / (power + 1)

    # Many levels are best spaced by the cube root of the density (Panter and Dite, 1951).
    companded = integral(np.cbrt(density), 0, edges)
    levels: Array = np.interp((np.arange(count) + 0.5) / count, companded / companded[-1], edges)
    for _ in range(LLOYD_ITERATIONS):
        borders = np.concatenate([[-reach], _midpoints(levels), [reach]])
        levels = np.diff(integral(density, 1, borders)) / np.diff(integral(density, 0, borders))
    return levels


def _midpoints(levels: Array) -> Array:
    midpoints: Array = (levels[1:] + levels[:-1]) / 2
    return midpoints


@dataclass(frozen=True)
class ScalarQuantizer:
    """One set of levels for all values, each standardised by its own mean and deviation."""

    mean: Array
    """[value]."""
    deviation: Array
    """[value]."""
    borders: Array
    """[level − 1], standardised."""
    levels: Array
    """[level], standardised."""
    noise_var: Array
    """[value]: the variance of the error."""

    @classmethod
    def fit(cls, values: Array, bits: int) -> "ScalarQuantizer":
        """values: [sample, value]."""
        mean = values.mean(axis=0, dtype=np.float64)
        deviation = np.maximum(values.std(axis=0, dtype=np.float64), 1e-12)
        standard = (values - mean) / deviation
        centroids = lloyd_max(standard, 2**bits)
        borders = _midpoints(centroids)
        # Centroids shrink a value (Bussgang), but a decoder expects the value plus uncorrelated noise.
        output = centroids[np.searchsorted(borders, standard)]
        correlation = np.mean(output * standard)
        gain = np.mean(standard**2) / correlation if correlation > 0 else 1.0
        noise_var = np.mean((gain * output - standard) ** 2) * deviation**2
        return cls(
            *(part.astype(np.float32) for part in (mean, deviation, borders, gain * centroids, noise_var))
        )

    def indices(self, values: Array) -> Array:
        indices: Array = np.searchsorted(self.borders, (values - self.mean) / self.deviation)
        return indices

    def values(self, indices: Array) -> Array:
        values: Array = self.mean + self.deviation * self.levels[indices]
        return values

    def worse_than_zeros(self, values: Array, indices: Array) -> Array:
        """Whether the LMMSE estimate from the indices is further from the values than zeros are: [batch]."""
        shrinkage = self.deviation**2 / (self.deviation**2 + self.noise_var)
        estimate = self.mean + shrinkage * self.deviation * self.levels[indices]
        worse: Array = energy(estimate - values) > energy(values)
        return worse


class Quantized(TrainedCodec):
    """`inner`, with each value sent as `bits` bits, at the start of Part 2 so that they are never dropped.

    `inner` must be ready before `fit`, whose arrays are the quantiser's alone. If it has state, so do the
    sides of this codec, and the quantiser is fitted on its first reports.
    """

    quantizer: ScalarQuantizer

    def __init__(self, inner: Codec, bits: int) -> None:
        super().__init__(inner.settings, inner.link)
        if not inner.format.values:
            raise InputError(
                "this scheme sends only bits, so there is nothing to quantise; remove quantizer_bits"
            )
        self.inner, self.bits, self.domain = inner, bits, inner.domain
        self.adapts_to_rank = inner.adapts_to_rank
        # No level is zero, so a report far weaker than those of the training would arrive as loud noise.
        self.zeros_indices: Array | None = None
        if inner.format.values * bits >= FEWEST_BITS_TO_RESERVE:
            self.zeros_indices = np.random.default_rng(0).integers(2**bits, size=inner.format.values)

    @property
    def format(self) -> ReportFormat:
        inner = self.inner.format
        return ReportFormat(bits=inner.bits + inner.values * self.bits, part1_bits=inner.part1_bits)

    def group_bits(self, part1: Array) -> Array:
        groups = np.array(self.inner.group_bits(part1))
        groups[:, 0] += self.inner.format.values * self.bits
        return groups

    def encode(self, h: Array) -> Report:
        return self.ue_side().encode(h)

    def decode(self, received: Received) -> Estimate:
        return self.bs_side().decode(received)

    def ue_side(self) -> Encoder:
        return _Encoder(self, self.inner.ue_side())

    def bs_side(self) -> Decoder:
        return _Decoder(self, self.inner.bs_side())

    def complexity(self) -> Complexity:
        return self.inner.complexity()

    def fit(self, training: Training) -> Fitted:
        if fixed := self.inner.fixed_quantizer():
            ones = np.ones(self.inner.format.values, np.float32)
            quantizer = ScalarQuantizer(0 * ones, ones, fixed.borders, fixed.levels, fixed.noise_var * ones)
            return Fitted(vars(quantizer), {"method": "as in the codec's training"})
        batch = int(np.clip(2**22 // self.link.grid.entries, 1, 256))
        samples = int(np.clip(TRAINING_VALUES // self.inner.format.values, 512, 2048))
        inner = copy(self.inner)
        inner.link = self.link.noiseless()  # training channels are exact
        reports = []
        for done, h in enumerate(channel_batches(training, 0, samples, batch)):
            training.progress(done * batch / samples, "fitting the quantiser")
            reports.append(inner.ue_side().encode(h).values)
        quantizer = ScalarQuantizer.fit(np.concatenate(reports), self.bits)
        return Fitted(vars(quantizer), {"method": "Lloyd-Max", "samples": samples})

    def training_minutes(self) -> float:
        return 0.01 + self.link.grid.entries * 1e-6

    def load(self, arrays: dict[str, Array]) -> None:
        shapes = dict.fromkeys(("mean", "deviation", "noise_var"), (self.inner.format.values,))
        shapes |= {"borders": (2**self.bits - 1,), "levels": (2**self.bits,)}
        check_shapes(arrays, shapes)
        self.quantizer = ScalarQuantizer(**{name: arrays[name] for name in shapes})

    def trained_for(self) -> dict[str, Any]:
        """Every setting of the inner codec counts: some change its values without changing its weights."""
        if isinstance(self.inner, TrainedCodec):
            inner = self.inner.trained_for()
        else:
            inner = super().trained_for() | (self.domain.trained_for() if self.domain else {})
        settings = self.settings.model_dump(mode="json", exclude={"codec", "weights"})
        rank = {"layers": self.link.layers} if self.adapts_to_rank else {}
        return {**settings, **inner, **rank, "quantizer_bits": self.bits}


@dataclass(frozen=True)
class _Encoder:
    codec: Quantized
    inner: Encoder

    def encode(self, h: Array) -> Report:
        report = self.inner.encode(h)
        quantizer = self.codec.quantizer
        indices = quantizer.indices(report.values)
        if self.codec.zeros_indices is not None:
            indices[quantizer.worse_than_zeros(report.values, indices)] = self.codec.zeros_indices
        part1, own_part2 = np.hsplit(report.bits, [self.codec.inner.format.part1_bits])
        return Report(bits=np.hstack([part1, pack([indices], [self.codec.bits]), own_part2]))

    def other_rank_sent(self, users: Array, eigenvectors: Array) -> None:
        tell_other_rank(self.inner, users, eigenvectors)


@dataclass(frozen=True)
class _Decoder:
    codec: Quantized
    inner: Decoder

    def decode(self, received: Received) -> Estimate:
        quantizer, inner = self.codec.quantizer, self.codec.inner.format
        ends = inner.part1_bits, inner.part1_bits + inner.values * self.codec.bits
        part1, index_bits, own_part2 = np.hsplit(received.bits, ends)
        [indices] = unpack(index_bits, [[self.codec.bits] * inner.values])
        values = quantizer.values(indices)
        if self.codec.zeros_indices is not None:
            values[(indices == self.codec.zeros_indices).all(axis=1)] = 0
        values[received.lost] = 0
        noise_var = np.tile(quantizer.noise_var, (len(values), 1))
        own_bits = np.hstack([part1, own_part2])
        return self.inner.decode(
            replace(received, bits=own_bits, values=values, noise_var=noise_var, scaled=False)
        )

    def other_rank_sent(self, users: Array, eigenvectors: Array) -> None:
        tell_other_rank(self.inner, users, eigenvectors)
