"""What the codecs that project the angular-delay channel on fixed vectors share."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from feedback.arrays import Array, unit_norm
from feedback.codec import AnalogSettings, TrainedCodec
from feedback.domain import AngularDelay
from feedback.fitting import Training
from feedback.link import Link
from feedback.messages import ReportFormat


class LinearSettings(AnalogSettings):
    taps: int | None = Field(None, ge=1, le=4096)
    """Delay taps kept; by default the data's own number, or up to 32."""


class LinearCodec(TrainedCodec):
    """Sends `values` real projections of the `entries` complex entries of the unit-norm channel's image."""

    domain: AngularDelay

    def __init__(self, settings: LinearSettings, link: Link) -> None:
        super().__init__(settings, link)
        self.domain = AngularDelay(link.grid, settings.taps)
        self.entries = self.domain.reals // 2
        self.values = settings.values_of(self.domain.reals)

    @property
    def format(self) -> ReportFormat:
        return ReportFormat(values=self.values)

    def image(self, h: Array) -> Array:
        """H/‖H‖ in the domain: [batch, *domain.shape], complex64."""
        return self.domain.forward(unit_norm(h))

    def training_images(self, training: Training, count: int) -> Iterator[Array]:
        """`count` images in batches, so that the far larger channels are never all in memory."""
        batch = int(np.clip(2**22 // self.link.grid.entries, 1, 1024))
        for start in range(0, count, batch):
            yield self.image(training.channels(start, min(batch, count - start)))
