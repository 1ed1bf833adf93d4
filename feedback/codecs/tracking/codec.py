"""Feedback with memory: the UE predicts its channel, and sends what the BS's precoder lacks.

Both sides store eigenvectors w, and each report updates them to keep · w + step · waves, with the waves
that `pursuit` codes. As keep < 1, the error that a lost report leaves at the BS dies away. As no wave's code
depends on w, a loss garbles no later report.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from feedback.arrays import Array, energy
from feedback.bits import pack, unpack
from feedback.codec import CodecSettings, Complexity, Decoder, Encoder, StatefulCodec
from feedback.codecs.prediction import Predictor, prediction_macc
from feedback.codecs.pursuit.budget import layer_budgets
from feedback.link import Link
from feedback.messages import Estimate, Received, Report, ReportFormat
from feedback.numerics.subbands import aligned, as_estimate, by_layer, eigenvector_macc, wideband
from feedback.numerics.threads import map_rows
from feedback.settings import InputError

if TYPE_CHECKING:
    from feedback.codecs.pursuit.layers import LayerCoder

KEEPS = np.array([0, 0.6, 0.85, 1], np.float32)
"""The shares of `memory` that a report may keep."""
STEPS = np.geomspace(0.006, 0.5, 16, dtype=np.float32)
KEEP_PENALTY = 0.7
"""Biases the UE against keeping much, since the error of a lost report lasts longer the more is kept."""
KEEP_BITS, STEP_BITS = 2, 4
LEAST_LAYER_BITS = 2


class TrackingSettings(CodecSettings):
    """Predicted eigenvectors, sent as an update of the last ones by a few plane waves."""

    codec: str = "tracking"
    bits: int = Field(111, ge=1, le=1706)
    """The size of a report."""
    memory: float = Field(0.9, ge=0, lt=1)
    """The most that a report keeps of the last precoder. More is finer, but slower to forget a loss."""
    predict: bool = True
    """Reports the channel as the UE predicts it for the time of use."""


class Tracking(StatefulCodec):
    """A report is the share to keep, each layer's step, and each layer's waves."""

    Settings = TrackingSettings
    settings: TrackingSettings
    adapts_to_rank = True

    def __init__(self, settings: TrackingSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._header = [KEEP_BITS, *[STEP_BITS] * link.layers]
        if settings.bits < (least := sum(self._header) + LEAST_LAYER_BITS * link.layers):
            raise InputError(f"bits = {settings.bits} is too few at rank {link.layers}; use {least} or more")
        self._budgets = layer_budgets(link, settings.bits - sum(self._header), anchored=False)
        self._keeps = KEEPS * np.float32(settings.memory)

    @property
    def format(self) -> ReportFormat:
        return ReportFormat(bits=self.settings.bits)

    def ue_side(self) -> Encoder:
        return _Ue(self)

    def bs_side(self) -> Decoder:
        return _Bs(self)

    def complexity(self) -> Complexity:
        prediction = self.settings.predict * prediction_macc(self.link)
        search = sum(budget.encoder_macc for budget in self._budgets)
        update = sum(budget.decoder_macc for budget in self._budgets)
        return Complexity(0, prediction + eigenvector_macc(self.link) + search + update, update)

    def updated(self, previous: Array, bits: Array) -> Array:
        """The eigenvectors after a report, from those before it. Both are [batch, layer, subband, tx]."""
        header, body = np.hsplit(bits, [sum(self._header)])
        keep, *steps = unpack(header, self._header)
        kept = self._keeps[keep, None, None, None] * previous
        w: Array = kept + STEPS[np.stack(steps, axis=1), None, None] * self._coder.decode(body)
        return w

    def search(self, previous: Array, vectors: Array) -> tuple[Array, Array]:
        """The report that moves `previous` nearest the eigenvectors `vectors`, and where it moves them to."""
        target = aligned(vectors, previous + np.float32(1e-3) * wideband(vectors))
        errors = [energy(target - keep * previous) * (1 + KEEP_PENALTY * keep**4) for keep in self._keeps]
        keep = np.argmin(errors, axis=0)
        body, steps = self._coder.encode(target, self._keeps[keep, None, None, None] * previous)
        nearest_steps = np.abs(np.log(steps[..., None] / STEPS)).argmin(axis=-1)
        bits = np.hstack([pack([keep, *nearest_steps.T], self._header), body])
        return bits, self.updated(previous, bits)

    @cached_property
    def _coder(self) -> "LayerCoder":
        from feedback.codecs.pursuit.layers import LayerCoder

        return LayerCoder(self._budgets)


class _Side:
    """Stores the eigenvectors that the reports so far add up to."""

    def __init__(self, codec: Tracking) -> None:
        self._codec = codec
        self._eigenvectors: Array | None = None

    def other_rank_sent(self, users: Array, eigenvectors: Array) -> None:
        """Continues from what the BS now holds, so that a change of rank keeps the layers already known."""
        held = eigenvectors.transpose(0, 3, 1, 2) * np.float32(self._codec.link.subbands**-0.5)
        self._eigenvectors = np.where(users[:, None, None, None], held, self._previous(len(users)))

    def _previous(self, batch: int) -> Array:
        link = self._codec.link
        shape = batch, link.layers, link.subbands, link.grid.tx
        return np.zeros(shape, np.complex64) if self._eigenvectors is None else self._eigenvectors


class _Ue(_Side):
    """Tracks the eigenvectors that the BS would have if no report were lost."""

    def __init__(self, codec: Tracking) -> None:
        super().__init__(codec)
        self._predictor = Predictor(codec.link) if codec.settings.predict else None

    def encode(self, h: Array) -> Report:
        if self._predictor:
            h = self.predicted = self._predictor.predict(h)
        bits, self._eigenvectors = map_rows(
            self._codec.search, self._previous(len(h)), by_layer(h, self._codec.link)
        )
        return Report(bits=bits)


class _Bs(_Side):
    """Applies each report that arrives, and keeps its eigenvectors when one is lost."""

    def decode(self, received: Received) -> Estimate:
        previous = self._previous(len(received.bits))
        self._eigenvectors = np.where(
            received.lost[:, None, None, None], previous, self._codec.updated(previous, received.bits)
        )
        return as_estimate(self._eigenvectors)
