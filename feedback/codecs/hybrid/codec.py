"""Feedback for a weak uplink: a digital class and analog coefficients, which share the channel uses."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from feedback.arrays import Array, ceil_div
from feedback.codec import CodecSettings, Complexity, TrainedCodec
from feedback.codecs.hybrid.mixture import STEPS, Mixture, first_mixture, refined
from feedback.codecs.hybrid.signatures import Signatures
from feedback.fitting import Fitted, Training, channel_batches
from feedback.link import Link
from feedback.messages import Estimate, Received, Report, ReportFormat
from feedback.numerics.beams import dft_beams
from feedback.numerics.subbands import as_estimate, by_layer, eigenvector_macc
from feedback.numerics.threads import map_rows
from feedback.settings import InputError
from feedback.storage.shapes import check_shapes

FEWEST_USES, MOST_USES = 16, 128
"""A larger budget gives the same report, which the uplink spreads."""
ENERGY = 51.0
"""The energy of a report over N0 that the code is designed for: −4 dB in 128 uses."""
SIGN_SHARE = 0.32
"""More makes the class surer at low SNR, and leaves the coefficients noisier at every SNR."""
MOST_BANDS = 32
"""More subbands than this are sent in groups that share their eigenvectors."""
MOST_CLASSES, MOST_CLUSTERS, MOST_COMPONENTS = 2048, 16, 64
SAMPLES_PER_CLUSTER, ROUNDS = 512, 12
LEAST_NOISE = np.float32(1e-3)
"""Keeps the likelihoods finite on an ideal uplink."""


class HybridSettings(CodecSettings):
    """Eigenvectors as one of a few thousand learned classes, and analog coefficients within that class."""

    codec: str = "hybrid"
    samples: int = Field(32768, ge=256, le=1_000_000)
    """The most channels to train on. Large arrays use fewer, so that training stays near a minute."""


class Hybrid(TrainedCodec):
    """`Mixture` turns eigenvectors into a class and coefficients, and `Signatures` puts both in a report."""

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
        self._components = min(MOST_COMPONENTS, self._size)
        beams = dft_beams(link.grid.panel)[:, ::2]  # rows are few, so half of their beams will do
        beams = beams.reshape(-1, beams.shape[-1])
        self._steering = np.tile(beams / np.abs(beams), link.grid.panel.polarisations)
        self._most_clusters = max(1, min(MOST_CLUSTERS, MOST_CLASSES // len(beams), 2**13 // self._size))
        self._samples = max(256, min(settings.samples, 2**28 // link.grid.entries, 2**24 // self._size))

    @property
    def format(self) -> ReportFormat:
        return ReportFormat(values=2 * self._uses)

    def trained_for(self) -> dict[str, Any]:
        link, panel = self.link, self.link.grid.panel
        layout = {"panel": [panel.columns, panel.rows], "layers": link.layers, "tones": link.subband_tones}
        return super().trained_for() | layout

    def training_minutes(self) -> float:
        return self._samples * (self.link.grid.entries + self._most_clusters * self._size) / 4e8

    def fit(self, training: Training) -> Fitted:
        deadline = time.monotonic() + 60 * (training.minutes or np.inf)
        count, step = self._samples, max(1, 2**22 // self.link.grid.entries)
        parts = []
        for done, h in enumerate(channel_batches(training, 0, count, step)):
            parts.append(by_layer(h, self._banded))
            training.progress(done * step / count / 2, "drawing channels")
        vectors = np.concatenate(parts)
        fingerprints = np.abs(vectors[..., 0]).sum((1, 2), dtype=np.float64).round(7)
        distinct = len(np.unique(fingerprints))  # a short file repeats itself
        clusters = max(1, min(self._most_clusters, distinct // SAMPLES_PER_CLUSTER))
        # Reversed in frequency and space and conjugated, each path keeps its angle and delay: a new sample.
        vectors = np.concatenate([vectors, vectors[:, :, ::-1, ::-1].conj()])

        mixture = first_mixture(vectors[::8], self._steering, self._components, ENERGY * (1 - SIGN_SHARE))
        for done in range(1, ROUNDS + 1):  # the clusters double each round, and early rounds see few samples
            stride = min(8, 2 ** (ROUNDS - done))
            mixture = refined(mixture, vectors[done % stride :: stride], min(clusters, 2 ** (done - 1)))
            training.progress((1 + done / ROUNDS) / 2, f"{len(mixture.means)} clusters")
            if time.monotonic() > deadline:
                break
        cluster, beam, *_ = map_rows(mixture.nearest, vectors[:8192])
        arrays = {
            "means": _as_float16(mixture.means),
            "bases": _as_float16(mixture.bases),
            "variances": mixture.variances,
            # How often each cluster and each beam is chosen, which is the decoder's prior.
            "shape_counts": np.bincount(cluster, minlength=len(mixture.means)),
            "turn_counts": np.bincount(beam, minlength=len(self._steering)),
        }
        return Fitted(arrays, {"samples": count, "rounds": done}, self._scores(arrays, training))

    def load(self, arrays: dict[str, Array]) -> None:
        clusters = max(1, len(arrays.get("shape_counts", [])))
        expected = {
            "means": (clusters, *self._vector_shape, 2),
            "bases": (clusters, self._components, self._size, 2),
            "variances": (clusters, self._components),
            "shape_counts": (clusters,),
            "turn_counts": (len(self._steering),),
        }
        check_shapes(arrays, expected)
        means, bases = (
            arrays[name].astype(np.float32).view(np.complex64)[..., 0] for name in ("means", "bases")
        )
        sent = slice(self._uses // 2)
        self._mixture = Mixture(
            self._steering, means, bases[:, sent], arrays["variances"][:, sent], ENERGY * (1 - SIGN_SHARE)
        )
        prior = np.outer(arrays["shape_counts"] + 1, arrays["turn_counts"] + 4).ravel()
        self._log_prior = np.log(prior).astype(np.float32)
        powers = np.repeat(self._mixture.powers.mean(0) / 2, 2)
        self._signatures = Signatures(len(prior), 2 * self._uses, powers, SIGN_SHARE)

    def encode(self, h: Array) -> Report:
        cluster, beam, coefficients, _ = map_rows(self._mixture.nearest, by_layer(h, self._banded))
        number = cluster * len(self._steering) + beam
        return Report(values=self._signatures.modulate(number, coefficients.view(np.float32)))

    def decode(self, received: Received) -> Estimate:
        """Every report has a mean square of 1, so it makes no difference whether the uplink scaled it."""
        vectors = map_rows(self._vectors, received.values, received.noise_var + LEAST_NOISE)
        return as_estimate(np.repeat(vectors, self._group, axis=2)[:, :, : self.link.subbands])

    def complexity(self) -> Complexity:
        clusters, beams, link = self._most_clusters, len(self._steering), self.link
        synthesis = 4 * min(self._components, self._uses // 2) * self._size
        search = clusters * (4 * beams * link.layers * link.grid.tx + 2 * STEPS * synthesis)
        parameters = clusters * (2 * self._size * (1 + self._components) + self._components + 1) + beams
        detection = clusters * beams * 2 * self._uses
        return Complexity(parameters, eigenvector_macc(self._banded) + search, detection + synthesis)

    def _vectors(self, values: Array, noise_var: Array) -> Array:
        """The likeliest class, with the linear MMSE estimate of its components."""
        signatures = self._signatures
        number = (signatures.log_likelihoods(values, noise_var) + self._log_prior).argmax(1)
        cluster, beam = np.divmod(number, len(self._steering))
        parts = (signatures.gather(values, number) / signatures.scale).reshape(len(values), -1, 2)
        variances = (2 * signatures.gather(noise_var, number) / signatures.scale**2).reshape(parts.shape)
        real, imaginary = parts.transpose(2, 0, 1) * self._mixture.gains(
            cluster, variances.transpose(2, 0, 1)
        )
        return self._mixture.vectors(cluster, beam, real + 1j * imaginary)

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
