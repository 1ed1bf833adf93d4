"""Feedback for a weak uplink: a digital class and analog coefficients, which share the channel uses."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from feedback.arrays import Array, ceil_div
from feedback.codec import CodecSettings, Complexity, TrainedCodec
from feedback.codecs.hybrid.classes import Classes, learn_classes, turns_of
from feedback.codecs.hybrid.mixture import (
    LEAST_VARIANCE,
    MOST_PROFILES,
    AnalogCode,
    Cluster,
    chances_of,
    learn_cluster,
)
from feedback.codecs.hybrid.signatures import Signatures
from feedback.fitting import Fitted, Training, channel_batches
from feedback.link import Link
from feedback.messages import Estimate, Received, Report, ReportFormat
from feedback.numerics.subbands import as_estimate, by_layer, eigenvector_macc
from feedback.numerics.threads import map_chunks
from feedback.settings import InputError
from feedback.storage.shapes import check_shapes

FEWEST_USES, MOST_USES = 16, 128
"""A larger budget gives the same report, which the uplink spreads."""
MOST_BANDS = 32
"""More subbands than this are sent in groups that share their eigenvectors."""
MOST_CLASSES, MOST_CLUSTERS = 2048, 16
SAMPLES_PER_CLUSTER = 1024
CHUNK = 256
LEAST_NOISE = np.float32(1e-3)
"""Keeps the likelihoods finite on an ideal uplink."""


class HybridSettings(CodecSettings):
    """Eigenvectors as one of a few thousand learned classes, and analog coefficients within that class."""

    codec: str = "hybrid"
    samples: int = Field(32768, ge=256, le=1_000_000)
    """The most channels to train on. Large arrays use fewer, so that training stays under a minute."""
    class_share: float = Field(0.77, ge=0.2, le=0.95)
    """The share of the energy that names the class. Less suits a better uplink, and needs no new weights."""

    NOT_TRAINED_ON: ClassVar[set[str]] = CodecSettings.NOT_TRAINED_ON | {"class_share"}


class Hybrid(TrainedCodec):
    """`Classes` gives a class and `AnalogCode` coefficients, and `Signatures` puts both in a report."""

    Settings = HybridSettings
    settings: HybridSettings
    adapts_to_rank = True
    trains_through_uplink = False

    def __init__(self, settings: HybridSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._uses = min(link.channel_uses or MOST_USES, MOST_USES)
        if self._uses < FEWEST_USES:
            raise InputError(
                f"hybrid needs {FEWEST_USES} channel uses and has {self._uses}; raise uplink.channel_uses"
            )
        self._group = ceil_div(link.subbands, MOST_BANDS)
        self._banded = replace(link, subband_tones=link.subband_tones * self._group)
        self._vector_shape = link.layers, self._banded.subbands, link.grid.tx
        self._size = int(np.prod(self._vector_shape))
        turns = turns_of(link.grid.panel)
        self._co_phases, self._beams, _ = turns.shape
        self._turns = turns.reshape(-1, link.grid.tx)
        self._most_clusters = max(
            1, min(MOST_CLUSTERS, MOST_CLASSES // len(self._turns), 2**13 // self._size)
        )
        self._samples = max(256, min(settings.samples, 2**28 // link.grid.entries, 2**24 // self._size))

    @property
    def format(self) -> ReportFormat:
        return ReportFormat(values=2 * self._uses)

    def trained_for(self) -> dict[str, Any]:
        link, panel = self.link, self.link.grid.panel
        layout = {"panel": [panel.columns, panel.rows], "layers": link.layers, "tones": link.subband_tones}
        # Weights of the first revision still load, but score less, so no cache may serve them unasked.
        return super().trained_for() | layout | {"revision": 2}

    def training_minutes(self) -> float:
        return self._samples * (self.link.grid.entries + self._most_clusters * self._size) / 8e8

    def fit(self, training: Training) -> Fitted:
        count, step = self._samples, max(1, 2**22 // self.link.grid.entries)
        parts = []
        for done, h in enumerate(channel_batches(training, 0, count, step)):
            parts.append(by_layer(h, self._banded))
            training.progress(done * step / count / 2, "drawing channels")
            if training.minutes and (done + 1) * step >= count * training.minutes / self.training_minutes():
                break
        vectors = np.concatenate(parts)
        count = len(vectors)
        fingerprints = np.abs(vectors[..., 0]).sum((1, 2), dtype=np.float64).round(7)
        distinct = len(np.unique(fingerprints))  # a short file repeats itself
        clusters = max(1, min(self._most_clusters, distinct // SAMPLES_PER_CLUSTER))
        # Reversed in frequency and space and conjugated, each path keeps its angle and delay: a new sample.
        vectors = np.concatenate([vectors, vectors[:, :, ::-1, ::-1].conj()])

        classes = learn_classes(vectors[:: ceil_div(len(vectors), 2048 * clusters)], self._turns, clusters)
        training.progress(0.7, "learning the profiles")
        number = classes.nearest(vectors)
        cluster, at_broadside = classes.at_broadside(vectors, number)
        occurring, counts = np.unique(cluster, return_counts=True)
        learned = [learn_cluster(at_broadside[cluster == k], counts.mean()) for k in occurring]
        arrays = {
            "means": _as_float16(np.stack([each.mean for each in learned])),
            "bases": _as_float16(np.stack([each.basis for each in learned])),
            "variances": np.stack([each.variances for each in learned]).astype(np.float16),
            # How often each cluster and each beam is chosen, which is the decoder's prior.
            "shape_counts": counts,
            "turn_counts": np.bincount(number % self._beams, minlength=self._beams),
        }
        return Fitted(arrays, {"samples": count}, self._scores(arrays, training))

    def load(self, arrays: dict[str, Array]) -> None:
        """Weights of version 0.1.0 have one profile, and bases that span the subbands too."""
        clusters, tx = max(1, len(arrays.get("shape_counts", []))), self.link.grid.tx
        *profiles, components = np.shape(arrays.get("variances", [[]]))[1:] or [0]
        expected = {
            "means": (clusters, *self._vector_shape, 2),
            "bases": (clusters, tx, tx, 2) if profiles else (clusters, components, self._size, 2),
            "variances": (clusters, profiles[0], self._size) if profiles else (clusters, components),
            "shape_counts": (clusters,),
            "turn_counts": (self._beams,),
        }
        check_shapes(arrays, expected)
        means, bases = (
            arrays[name].astype(np.float32).view(np.complex64)[..., 0] for name in ("means", "bases")
        )
        variances = arrays["variances"].astype(np.float32).reshape(clusters, -1, components) + LEAST_VARIANCE
        self._codes = [
            AnalogCode(Cluster(*each), self._uses) for each in zip(means, bases, variances, strict=True)
        ]
        self._wideband = means.mean(2, keepdims=True)
        self._classes = Classes(self._turns, self._wideband[:, :, 0])
        prior = np.outer(arrays["shape_counts"] + 1, np.tile(arrays["turn_counts"] + 4, self._co_phases))
        self._log_prior = np.log(prior.ravel()).astype(np.float32)
        powers = np.mean([code.mean_powers for code in self._codes], axis=0)
        self._signatures = Signatures(self._classes.directions, powers, self.settings.class_share)

    def encode(self, h: Array) -> Report:
        vectors = by_layer(h, self._banded)
        return Report(values=map_chunks(self._values, CHUNK, vectors, self._classes.nearest(vectors)))

    def decode(self, received: Received) -> Estimate:
        """Every report has a mean square of 1, so it makes no difference whether the uplink scaled it."""
        vectors = map_chunks(self._vectors, CHUNK, received.values, received.noise_var + LEAST_NOISE)
        return as_estimate(np.repeat(vectors, self._group, axis=2)[:, :, : self.link.subbands])

    def complexity(self) -> Complexity:
        clusters, uses, size, link = self._most_clusters, self._uses, self._size, self.link
        classes, tx = clusters * len(self._turns), link.grid.tx
        transforms = 4 * size * (tx + self._banded.subbands) + 4 * uses**2
        search = (4 * classes + MOST_PROFILES) * size
        detection = classes * (3 * uses + 16 * link.layers * tx) + MOST_PROFILES * (uses + size)
        parameters = clusters * ((2 + MOST_PROFILES) * size + 2 * tx**2 + 1) + self._beams
        return Complexity(
            parameters, eigenvector_macc(self._banded) + search + transforms, detection + transforms
        )

    def _values(self, vectors: Array, number: Array) -> Array:
        cluster, at_broadside = self._classes.at_broadside(vectors, number)
        coefficients = np.empty((len(vectors), self._uses), np.complex64)
        for k in np.unique(cluster):
            coefficients[cluster == k] = self._codes[k].encode(at_broadside[cluster == k])
        return self._signatures.modulate(number, coefficients)

    def _vectors(self, values: Array, noise_var: Array) -> Array:
        """The best guess at the wideband direction, plus the likeliest class's details times its chance."""
        symbols, noise_var = self._signatures.despread(values, noise_var)
        chances = chances_of(self._signatures.log_likelihoods(symbols, noise_var) + self._log_prior)
        number = chances.argmax(1)
        cluster, turn = np.divmod(number, len(self._turns))
        coefficients, noise_var = self._signatures.coefficients(symbols, noise_var, number)
        w = np.empty((len(values), *self._vector_shape), np.complex64)
        for k in np.unique(cluster):
            w[cluster == k] = self._codes[k].decode(coefficients[cluster == k], noise_var[cluster == k, 0])
        details = (w - self._wideband[cluster]) * self._turns[turn, None, None]
        guess = self._classes.best_guess(number, chances) * np.linalg.norm(self._wideband[cluster], axis=-1)
        vectors: Array = guess[:, :, None] + chances.max(1).reshape(-1, 1, 1, 1) * details
        return vectors

    def _scores(self, arrays: dict[str, Array], training: Training) -> dict[str, float]:
        self.load(arrays)
        h = training.validation(max(1, min(512, 2**23 // self.link.grid.entries)))
        estimate = self.decode(self.encode(h).intact()).eigenvectors
        assert estimate is not None
        match = np.vecdot(by_layer(h, self.link)[:, 0], estimate[..., 0])
        return {"sgcs_without_noise": float(np.square(np.abs(match)).sum(1).mean())}


def _as_float16(x: Array) -> Array:
    """Complex numbers as float16, [..., re/im]."""
    return np.stack([x.real, x.imag], axis=-1).astype(np.float16)
