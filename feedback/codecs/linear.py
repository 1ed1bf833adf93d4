"""What the codecs that project a complex image on fixed vectors share."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from feedback.arrays import Array, unit_norm
from feedback.codec import AnalogSettings, TrainedCodec
from feedback.domain import DEFAULT_TAPS, AngularDelay
from feedback.fitting import Training, channel_batches
from feedback.link import Link
from feedback.messages import Estimate, ReportFormat
from feedback.numerics import subbands


class LinearSettings(AnalogSettings):
    taps: int | None = Field(None, ge=1, le=4096)
    """DFT delay taps kept; by default the data's own number, or else every delay that can hold a path."""


class ChannelView:
    """H/‖H‖ as its angular-delay image."""

    macc = 0  # the papers leave the DFTs out

    def __init__(self, link: Link, taps: int | None) -> None:
        self.domain = AngularDelay.for_codec(link.grid, taps)
        self.shape = self.domain.shape
        self.layout = {"panel": [link.grid.panel.columns, link.grid.panel.rows], **self.domain.trained_for()}

    def image(self, h: Array) -> Array:
        """The image of an exact channel: [batch, *shape], complex64, of norm 1 less the dropped taps'."""
        return self.domain.forward(unit_norm(h))

    def estimate(self, images: Array) -> Estimate:
        return Estimate(channel=self.domain.inverse(images))


class EigenvectorView:
    """The subbands' eigenvectors, in phase with their wideband direction, as an image [tx, layer · tap]."""

    domain = None

    def __init__(self, link: Link, taps: int | None) -> None:
        self._link, self._taps = link, min(taps or subbands.delay_span(link), link.subbands)
        self.shape = (link.grid.tx, link.layers * self._taps)
        self.layout: dict[str, Any] = {"layers": link.layers, "tones": link.subband_tones}
        if link.grid.tone_numbers is not None:
            self.layout["delay_basis"] = AngularDelay(link.grid, 1).trained_for()["delay_basis"]
        if not (taps or link.grid.delay_taps) and self._taps > 2 * DEFAULT_TAPS:
            self.layout["delay_span"] = self._taps
        self.macc = subbands.eigenvector_macc(link)

    @cached_property
    def _delay(self) -> Array:
        return subbands.delay_basis(self._link, self._taps)

    def image(self, h: Array) -> Array:
        """[batch, *shape], complex64, of norm 1 less the dropped taps'."""
        vectors = subbands.by_layer(h, self._link)
        vectors = unit_norm(subbands.aligned(vectors, subbands.wideband(vectors)))
        image: Array = vectors.transpose(0, 3, 1, 2).reshape(-1, self._link.subbands) @ self._delay
        return image.reshape(len(h), *self.shape)

    def estimate(self, images: Array) -> Estimate:
        vectors = images.reshape(-1, self._delay.shape[1]) @ self._delay.conj().T
        by_port = vectors.reshape(len(images), self._link.grid.tx, self._link.layers, -1)
        return subbands.as_estimate(by_port.transpose(0, 2, 3, 1))


class LinearCodec(TrainedCodec):
    """Sends `values` real projections of the `entries` complex entries of a view's image."""

    def __init__(
        self, settings: LinearSettings, link: Link, view: type[ChannelView | EigenvectorView] = ChannelView
    ) -> None:
        super().__init__(settings, link)
        self.view = view(link, settings.taps)
        self.domain = self.view.domain
        self.entries = math.prod(self.view.shape)
        # The ratio is of the channel in every view, so that equal ratios cost equal uplink uses.
        self.values = min(settings.values_of(AngularDelay(link.grid, settings.taps).reals), 2 * self.entries)

    @property
    def format(self) -> ReportFormat:
        return ReportFormat(values=self.values)

    def trained_for(self) -> dict[str, Any]:
        taps = {"taps": self.domain.taps} if self.domain else {}
        return {**super().trained_for(), **self.view.layout, **taps}

    def training_images(self, training: Training, first: int, end: int) -> Iterator[Array]:
        """Images `first` to `end` in batches, so that the far larger channels are never all in memory."""
        batch = int(np.clip(2**22 // self.link.grid.entries, 1, 1024))
        return map(self.view.image, channel_batches(training, first, end, batch))
