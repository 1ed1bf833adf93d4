"""Each subband's eigenvectors as a sum of plane waves, with no training and no memory."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from feedback.arrays import Array
from feedback.codec import Codec, CodecSettings, Complexity
from feedback.codecs.pursuit.budget import layer_budgets
from feedback.link import Link
from feedback.messages import Estimate, Received, Report, ReportFormat
from feedback.numerics.subbands import aligned, as_estimate, by_layer, eigenvector_macc, wideband
from feedback.numerics.threads import map_rows

if TYPE_CHECKING:
    from feedback.codecs.pursuit.layers import LayerCoder


class PursuitSettings(CodecSettings):
    """Eigenvectors as a few plane waves, entropy coded in exactly `bits` bits."""

    codec: str = "pursuit"
    bits: int = Field(111, ge=1, le=8192)
    """The size of a report at every rank. The layers share it evenly."""


class Pursuit(Codec):
    """A report is each layer's bits in turn, as `feedback.codecs.pursuit.syntax` lays them out."""

    Settings = PursuitSettings
    settings: PursuitSettings
    adapts_to_rank = True

    def __init__(self, settings: PursuitSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._budgets = layer_budgets(link, settings.bits, anchored=True)

    @property
    def format(self) -> ReportFormat:
        return ReportFormat(bits=self.settings.bits)

    def encode(self, h: Array) -> Report:
        vectors = by_layer(h, self.link)
        bits, _ = map_rows(self._coder.encode, aligned(vectors, wideband(vectors)), np.zeros_like(vectors))
        return Report(bits=bits)

    def decode(self, received: Received) -> Estimate:
        return as_estimate(self._coder.decode(received.bits))

    def complexity(self) -> Complexity:
        search = sum(budget.encoder_macc for budget in self._budgets)
        synthesis = sum(budget.decoder_macc for budget in self._budgets)
        return Complexity(0, eigenvector_macc(self.link) + search, synthesis)

    @cached_property
    def _coder(self) -> "LayerCoder":
        from feedback.codecs.pursuit.layers import LayerCoder

        return LayerCoder(self._budgets)
