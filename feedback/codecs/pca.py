"""PCA: the strongest principal components, with power shared for the analog uplink and LMMSE decoding."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from feedback.arrays import Array, ceil_div, energy, unit_norm
from feedback.codec import Complexity
from feedback.codecs.linear import ChannelView, EigenvectorView, LinearCodec, LinearSettings
from feedback.fitting import Fitted, Training
from feedback.link import Link
from feedback.messages import Estimate, Received, Report
from feedback.numerics.pilot_noise import LEAST_EXPLAINED, is_silent
from feedback.numerics.power import allocate_power, equalise
from feedback.settings import AnyCase
from feedback.storage.shapes import check_shapes

JOINT_ENTRIES = 1536  # the largest covariance matrix that is estimated and factored in seconds
MOST_COLUMNS = 512  # a wider image is many delay taps, which are nearly uncorrelated as they are
TRAINING_ENTRIES = 2**25  # 256 MiB of images


class PcaSettings(LinearSettings):
    """The strongest principal components of the channel or its eigenvectors, decoded by LMMSE."""

    codec: str = "pca"
    input: Annotated[Literal["channel", "eigenvectors"], AnyCase] = "channel"
    """What is sent. The subbands' `eigenvectors` give no NMSE, but often better precoders."""
    design_snr_db: float | None = Field(None, ge=-30, le=100)
    """The SNR per value for which power is shared among the components; by default, a high one."""

    NOT_TRAINED_ON: ClassVar[set[str]] = LinearSettings.NOT_TRAINED_ON | {"design_snr_db"}


def principal_axes(x: Array) -> tuple[Array, Array]:
    """For x, [sample, entry]: the mean powers, largest first, and the unitary U for which x U has them."""
    from scipy.linalg import eigh
    from scipy.linalg.blas import cherk

    power, axes = eigh(cherk(1 / len(x), x.T), lower=False, driver="evd")
    return power[::-1], axes[:, ::-1].conj()


def _hartley(values: Array) -> Array:
    """The real form of the DFT along the last axis. It is orthogonal, and its own inverse."""
    spectrum = np.fft.fft(values, norm="ortho")
    transformed: Array = spectrum.real - spectrum.imag
    return transformed


def _despread(received: Received) -> Received:
    """The values before `_hartley`, with the noise that an MMSE equaliser leaves on all of them."""
    equalised, noise_var = equalise(received.values, received.noise_var)
    return replace(
        received, values=_hartley(equalised), noise_var=np.broadcast_to(noise_var, equalised.shape)
    )


class Pca(LinearCodec):
    """Complex components about zero, since a channel's overall phase is uniform.

    Each axis of the image is decorrelated first, then the strongest `JOINT_ENTRIES` coefficients together.
    That is exact PCA for images of up to that size, and keeps larger ones within seconds.

    The share of the channel that the components hold varies widely, and the uplink's scaling would hide it.
    The report's last value is therefore a constant reference, wherever that share matters and is below 1.

    A few components carry much of the energy. Under a peak limit, the values are therefore spread out evenly.
    """

    Settings = PcaSettings
    settings: PcaSettings
    trains_through_uplink = False

    def __init__(self, settings: PcaSettings, link: Link) -> None:
        whole_channel = settings.input == "channel"
        super().__init__(settings, link, ChannelView if whole_channel else EigenvectorView)
        self.adapts_to_rank = not whole_channel
        has_reference = whole_channel and 1 < self.values < 2 * self.entries
        self.projections = self.values - has_reference
        self.components = ceil_div(self.projections, 2)  # the last may send only its real part
        self._spreads = link.peak_limit_db is not None and settings.quantizer_bits is None

    def encode(self, h: Array) -> Report:
        values = np.ones((len(h), self.values), np.float32)
        if self.domain is None or not self.link.estimate_noise_var:
            projections = self._project(self.view.image(h))
        else:
            noisy = self._project(self.domain.forward(self.link.direction(h)))
            projections = self._denoised(noisy, self.link.direction_noise_var(h))
        values[:, : self.projections] = self._gain * projections
        return Report(values=_hartley(values) if self._spreads else values)

    def decode(self, received: Received) -> Estimate:
        if self._spreads:
            received = _despread(received)
        values, noise_var = received.values[:, : self.projections], received.noise_var[:, : self.projections]
        power = self._gain**2 * self._variance  # of mean 1, whether or not the uplink scales
        reliability = power / np.maximum(power + noise_var, 1e-30)
        estimate = values * reliability / np.where(self._gain > 0, self._gain, 1)
        if received.scaled:
            estimate = unit_norm(estimate) * self._norm(estimate, reliability, received)[:, None]
        return self.view.estimate(self._expand(estimate))

    def fit(self, training: Training) -> Fitted:
        samples = int(np.clip(min(64 * self.entries, TRAINING_ENTRIES // self.entries), 1024, 16384))
        in_memory = min(samples, max(32, TRAINING_ENTRIES // self.entries))
        images = np.concatenate(list(self.training_images(training, 0, in_memory)))
        training.progress(0.5, "finding the principal components")
        few = images[: max(1024, samples // 8)]
        self._left = principal_axes(few.swapaxes(1, 2).reshape(-1, few.shape[1]))[1].T
        self._right = np.empty((0, 0), np.complex64)
        if few.shape[2] <= MOST_COLUMNS:
            self._right = principal_axes(few.reshape(-1, few.shape[2]))[1]
        self._choose_components(images, self.training_images(training, in_memory, samples))
        # Eigenvalues overstate the strong components and understate the weak; unseen samples do not.
        unseen = self.view.image(training.validation(int(np.clip(2**24 // self.link.grid.entries, 64, 1024))))
        projections = self._project(unseen)
        squares = np.mean(np.abs(self._coefficients(unseen)) ** 2, axis=0)
        arrays = {
            "left": self._left,
            "right": self._right,
            "order": self._order,
            "basis": self._basis[..., None].view(np.float32).astype(np.float16),  # good to −70 dB
            "variance": np.maximum(np.repeat(squares / 2, 2)[: self.projections], 1e-12),
            "spread": np.var(np.log(energy(projections) + 1e-12) / 2, keepdims=True),
        }
        error = energy(unseen - self._expand(projections)).sum() / max(energy(unseen).sum(), 1e-20)
        scores = {"image NMSE in dB without noise": 10 * float(np.log10(max(error, 1e-20)))}
        return Fitted(arrays, {"method": "PCA", "samples": samples}, scores)

    def training_minutes(self) -> float:
        return 0.01 + 0.12 * min(1, self.entries / 1024) ** 2

    def load(self, arrays: dict[str, Array]) -> None:
        rows, columns = self.view.shape
        if columns > MOST_COLUMNS and not np.size(arrays.get("right", ())):
            columns = 0
        shapes = {"left": (rows, rows), "right": (columns, columns), "order": (self.entries,)}
        check_shapes(arrays, {**shapes, "variance": (self.projections,), "spread": (1,)})
        mixed = min(arrays["basis"].shape[1] if "basis" in arrays else 0, self.components)
        check_shapes(arrays, {"basis": (min(self.entries, JOINT_ENTRIES), mixed, 2)})
        self._left, self._right, self._order, self._variance, self._spread = (
            arrays[name] for name in ("left", "right", "order", "variance", "spread")
        )
        self._basis = arrays["basis"].astype(np.float32).view(np.complex64)[..., 0]
        snr_db = self.settings.design_snr_db
        power = allocate_power(
            self._variance, len(self._variance), 0 if snr_db is None else 10 ** (-snr_db / 10)
        )
        self._gain = np.sqrt(power / self._variance).astype(np.float32)

    def complexity(self) -> Complexity:
        """Counted as one complex matrix at each end, into which the steps can be folded."""
        macc = 4 * self.entries * self.components
        return Complexity(2 * self.entries * self.components, macc + self.view.macc, macc)

    def _denoised(self, projections: Array, noise_var: Array) -> Array:
        """The Wiener estimate of each projection, for complex noise of variance `noise_var`: [batch]."""
        weight = self._variance / (self._variance + noise_var[:, None] / 2)
        if self.projections == self.values:  # no reference value can tell the BS that the estimate is small
            weight *= (weight @ self._variance > LEAST_EXPLAINED * self._variance.sum())[:, None]
        denoised: Array = weight * projections
        return denoised

    def _norm(self, estimate: Array, reliability: Array, received: Received) -> Array:
        """The norm that the uplink hid: the usual one, moved towards what the reference value implies."""
        usual: Array = np.sqrt(reliability @ self._variance)
        if self.projections == self.values:
            return np.where(is_silent(received), 0, usual)
        reference, reference_var = np.maximum(received.values[:, -1], 1e-6), received.noise_var[:, -1]
        scaled_norm = np.sqrt(energy(estimate))
        implied = np.minimum(scaled_norm / reference, 1)
        # Both are weighted by the variance of their logarithm; noise in the estimate also inflates `implied`.
        implied_var = reference_var * (1 + 1 / reference**2)
        weight = self._spread / (self._spread + implied_var + 1e-30)
        # A UE with noisy pilots may send far less than the usual norm, which a large reference value proves.
        largest = scaled_norm / np.maximum(reference - 2 * np.sqrt(reference_var), 1e-6)
        norm: Array = np.minimum(usual + weight * (implied - usual), largest)
        return norm

    def _choose_components(self, images: Array, more_images: Iterator[Array]) -> None:
        """Takes the strongest of the joint components and of the coefficients that were left out of them.

        `images` rank the coefficients. `more_images`, in batches, add to the joint components' covariance.
        """
        coefficients = self._separable(images)
        power = np.mean(np.abs(coefficients) ** 2, axis=0)
        self._order = np.argsort(-power).astype(np.int32)
        joint, rest = np.split(self._order, [JOINT_ENTRIES])
        batches = chain([coefficients], map(self._separable, more_images))
        joint_power, axes = principal_axes(np.concatenate([batch.take(joint, axis=1) for batch in batches]))
        strongest = np.argsort(-np.concatenate([joint_power, power[rest]]))[: self.components]
        self._basis = np.ascontiguousarray(axes[:, : np.sum(strongest < len(joint))])

    def _separable(self, images: Array) -> Array:
        """[batch, row, column] with each axis decorrelated, as [batch, entry]."""
        coefficients: Array = self._left @ (images @ self._right if self._right.size else images)
        return coefficients.reshape(len(images), -1)

    def _sent_entries(self) -> list[Array]:
        """The coefficients that the basis mixes, and those that are components by themselves."""
        joint, mixed = self._basis.shape
        return np.split(self._order[: joint + self.components - mixed], [joint])

    def _coefficients(self, images: Array) -> Array:
        """The components: [batch, component], complex64."""
        separable = self._separable(images)
        joint, single = (separable.take(entries, axis=1) for entries in self._sent_entries())
        return np.concatenate([joint @ self._basis, single], axis=1)

    def _project(self, images: Array) -> Array:
        """The real values that are sent, before their gains: [batch, projection]."""
        return self._coefficients(images).view(np.float32)[:, : self.projections]

    def _expand(self, values: Array) -> Array:
        """The adjoint of `_project`."""
        components = np.pad(values.astype(np.float32), ((0, 0), (0, self.projections % 2))).view(np.complex64)
        (joint, single), mixed = self._sent_entries(), self._basis.shape[1]
        coefficients = np.zeros((len(values), self.entries), np.complex64)
        coefficients[:, joint] = components[:, :mixed] @ self._basis.conj().T
        coefficients[:, single] = components[:, mixed:]
        images: Array = self._left.conj().T @ coefficients.reshape(-1, *self.view.shape)
        return images @ self._right.conj().T if self._right.size else images
