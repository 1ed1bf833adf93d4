"""Compressed sensing: random measurements at the UE, and a solver tuned for each SNR at the BS."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from feedback.arrays import Array, energy, unit_norm
from feedback.codecs.linear import LinearCodec, LinearSettings
from feedback.domain import AngularDelay
from feedback.fitting import Fitted, Training
from feedback.link import Link
from feedback.messages import Estimate, Received, Report
from feedback.numerics.pilot_noise import denoised, is_silent
from feedback.numerics.threads import map_rows
from feedback.storage.shapes import check_shapes

TUNED_SNR_DB = np.array([-20.0, -10, -5, 0, 5, 10, 20, 30, 50])
LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 1e-3, 4.0  # over the RMS entry of Wᵀs
CACHED_ENTRIES, CACHED_UNKNOWNS = (
    2**14,
    2**16,
)  # a solver's arrays of these sizes stay in the processor's cache
MODEL_ERROR = 0.01  # the variance that a value is taken to have from imperfect sparsity alone


class SensingSettings(LinearSettings):
    iterations: int = Field(50, ge=1, le=10_000)
    """Iterations of the solver."""


@dataclass(frozen=True)
class Misfit:
    """½ Σ weight · (W x − s)², where W x are chosen real outputs of the unitary DFT of phases · x."""

    phases: Array
    """[entry], complex64, of modulus 1."""
    target: Array
    """[batch, 2 · entry], float32: s at the chosen outputs."""
    weight: Array
    """[batch, 2 · entry], float32: at most 1, and 0 at the other outputs."""

    def residual(self, x: Array) -> Array:
        """weight · (s − W x) for images x, complex64. Returns [batch, 2 · entry]."""
        difference = spectrum(x, self.phases)
        np.subtract(self.target, difference, out=difference)
        difference *= self.weight
        return difference

    def descent(self, x: Array) -> Array:
        """The negative gradient at x, in the shape of x. Its Lipschitz constant is 1."""
        from scipy.fft import ifft

        direction: Array = ifft(self.residual(x).view(np.complex64), norm="ortho", overwrite_x=True)
        direction *= self.phases.conj()
        return direction.reshape(x.shape)


def spectrum(x: Array, phases: Array) -> Array:
    """The unitary DFT of the flattened image times `phases`, as [batch, 2 · entry], float32."""
    from scipy.fft import fft

    outputs: Array = fft(x.reshape(len(x), -1) * phases, norm="ortho", overwrite_x=True)
    return outputs.view(np.float32)


def shrinkage(magnitude: Array, threshold: Array) -> Array:
    """The factor by which a soft threshold scales entries of this magnitude. threshold > 0."""
    factor: Array = 1 - threshold / np.maximum(magnitude, threshold)
    return factor


class CompressedSensing(LinearCodec):
    """s = W h, where W has orthonormal rows: random rows of a DFT, after a random phase on each entry.

    The solver's result is biased and has no scale. The estimate is therefore a mix of the result, its
    direction and its back-projected residual; that mix and the threshold are fitted for each SNR.
    """

    Settings = SensingSettings
    settings: SensingSettings
    domain: AngularDelay

    def __init__(self, settings: SensingSettings, link: Link) -> None:
        super().__init__(settings, link)
        self.unknowns = self.entries
        """The complex numbers that the solver works on."""

    @abstractmethod
    def solve(self, misfit: Misfit, thresholds: Array) -> Array:
        """The images that minimise misfit + threshold · penalty. thresholds: [iteration, batch, 1, 1]."""

    def encode(self, h: Array) -> Report:
        images = self.domain.forward(self.link.direction(h))
        if self.link.estimate_noise_var:
            images = denoised(images, self.link.direction_noise_var(h))
        return Report(values=self._measure(images))

    def decode(self, received: Received) -> Estimate:
        values = received.values
        noise_var = np.median(received.noise_var, axis=1)
        power = 1 if received.scaled else energy(values) / self.values - noise_var
        snr_db = 10 * (np.log10(np.maximum(power, 1e-20)) - np.log10(np.maximum(noise_var, 1e-30)))
        # Deeply faded values count for less.
        floor = MODEL_ERROR * np.maximum(power, 1e-20).reshape(-1, 1)
        weights = np.minimum((noise_var[:, None] + floor) / (received.noise_var + floor), 1)
        threshold = np.exp(np.interp(snr_db, TUNED_SNR_DB, np.log(self._threshold)))
        mix = np.stack([np.interp(snr_db, TUNED_SNR_DB, column) for column in self._mix.T], axis=1)
        # Below the lowest tuned SNR, the best scale falls with the signal's amplitude.
        mix *= np.minimum(10 ** ((snr_db - TUNED_SNR_DB[0]) / 20), ~is_silent(received))[:, None]
        images = mix[:, None].astype(np.complex64) @ map_rows(self._recover, values, weights, threshold)
        return self.view.estimate(images.reshape(-1, *self.view.shape))

    def fit(self, training: Training) -> Fitted:
        rng = np.random.default_rng(0)
        self._phases = np.exp(2j * np.pi * rng.random(self.entries)).astype(np.complex64)
        real_and_imaginary = 2 * rng.permutation(self.entries)[:, None] + np.arange(2)
        self._rows = np.sort(real_and_imaginary.ravel()[: self.values]).astype(np.int32)
        images = self.view.image(training.validation(self._tuning_samples))
        tuned, scores, threshold = [], {}, LOWEST_THRESHOLD
        for done, snr_db in enumerate(TUNED_SNR_DB[::-1]):  # more noise never calls for a lower threshold
            training.progress(done / len(TUNED_SNR_DB), f"tuning the threshold at {snr_db:g} dB")
            noise, _ = training.noise(0, len(images), self.values, (snr_db, snr_db))
            received = training.send(self._measure(images), noise, np)
            threshold, mix, error = self._tune(images, received, threshold)
            tuned.append([threshold, *mix])
            scores[f"nmse_domain_db at {snr_db:g} dB"] = 10 * float(np.log10(max(error, 1e-20)))
        table = np.array(tuned[::-1], np.float32)
        arrays = {"phases": self._phases, "rows": self._rows, "threshold": table[:, 0], "mix": table[:, 1:]}
        return Fitted(arrays, {"method": "threshold search", "samples": len(images)}, scores)

    def training_minutes(self) -> float:
        return (
            0.01 + self._tuning_samples * self.settings.iterations * (self.entries + self.unknowns / 5) * 1e-8
        )

    def load(self, arrays: dict[str, Array]) -> None:
        levels = len(TUNED_SNR_DB)
        check_shapes(
            arrays,
            {"phases": (self.entries,), "rows": (self.values,), "threshold": (levels,), "mix": (levels, 3)},
        )
        self._phases, self._rows = arrays["phases"], arrays["rows"]
        self._threshold, self._mix = arrays["threshold"], arrays["mix"]

    @property
    def _tuning_samples(self) -> int:
        """Few numbers are tuned, so the larger the images, the fewer will do."""
        fewest = np.clip(2**18 // max(self.entries, self.unknowns // 4), 4, 32)
        return int(np.clip(2**16 // self.entries, fewest, 256))

    def _measure(self, images: Array) -> Array:
        return spectrum(images, self._phases)[:, self._rows]

    def _recover(self, values: Array, weights: Array, threshold: Array) -> Array:
        """The three images that the estimate mixes: [batch, 3, entry], complex64."""
        parts = np.empty((len(values), 3, self.entries), np.complex64)
        step = max(1, min(CACHED_ENTRIES // self.entries, CACHED_UNKNOWNS // self.unknowns))
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            target, weight = np.zeros((2, len(values[rows]), 2 * self.entries), np.float32)
            target[:, self._rows], weight[:, self._rows] = unit_norm(values[rows]), weights[rows]
            misfit = Misfit(self._phases, target, weight)
            x = self.solve(misfit, self._continuation(threshold[rows])).reshape(len(target), -1)
            parts[rows] = np.stack([x, unit_norm(x), misfit.descent(x)], axis=1)
        return parts

    def _continuation(self, threshold: Array) -> Array:
        """A threshold that falls to its final value converges in far fewer iterations than a fixed one."""
        progress = np.minimum(
            np.arange(1, self.settings.iterations + 1) / (0.8 * self.settings.iterations), 1
        )
        falling = np.maximum(threshold, 2) ** (1 - progress[:, None]) * threshold ** progress[:, None]
        thresholds: Array = (falling / np.sqrt(self.entries)).astype(np.float32)
        return thresholds[..., None, None]

    def _tune(self, images: Array, values: Array, lowest: float) -> tuple[float, Array, float]:
        """For these received values: the best threshold above `lowest`, its mix, and the NMSE left."""
        from scipy.optimize import minimize_scalar

        truth = images.ravel().view(np.float32)
        total, tried = max(float(truth @ truth), 1e-20), []

        def error(log_threshold: float) -> float:
            threshold = np.exp(log_threshold)
            parts = map_rows(self._recover, values, np.ones_like(values), np.full(len(values), threshold))
            basis = parts.view(np.float32).swapaxes(0, 1).reshape(3, -1).astype(np.float64)
            # x and its direction are nearly collinear; the ridge keeps their weights small.
            gram = basis @ basis.T + 1e-6 * len(values) * np.eye(3)
            mix = np.linalg.solve(gram, basis @ truth)
            tried.append((threshold, mix, float(np.sum((truth - mix @ basis) ** 2)) / total))
            return tried[-1][2]

        minimize_scalar(error, bounds=(np.log(lowest), np.log(HIGHEST_THRESHOLD)), options={"xatol": 0.3})
        return min(tried, key=lambda trial: trial[2])
