"""TDD sounding as a scheme: the UE sends pilots, and the BS estimates the channel by LMMSE."""

from functools import cached_property

import numpy as np

from feedback.arrays import Array, energy
from feedback.codec import CodecSettings, TrainedCodec
from feedback.codecs.srs.lmmse import Lmmse
from feedback.codecs.srs.pilots import Sounding
from feedback.codecs.srs.prior import Prior
from feedback.fitting import Fitted, Training, channel_batches
from feedback.link import Link
from feedback.messages import Estimate, Received, ReportFormat
from feedback.settings import InputError
from feedback.storage.shapes import check_shapes

TRAINING_ENTRIES, BATCH_ENTRIES = 2**25, 2**22
SAMPLES = (64, 2048)
"""The fewest and the most that the covariance is learned from."""


class SrsSettings(CodecSettings):
    """TDD sounding: pilots through the reciprocal channel, from which the BS estimates it by LMMSE."""

    codec: str = "srs"


class Srs(TrainedCodec):
    """Its weights are the channel's covariance. A report's values are what the BS receives of the pilots."""

    Settings = SrsSettings
    needs_training_data = False
    trains_through_uplink = False

    def __init__(self, settings: SrsSettings, link: Link) -> None:
        super().__init__(settings, link)
        self.uses = self.uses_on(link)
        self._learned: Prior | None = None

    @staticmethod
    def uses_on(link: Link) -> int:
        """The channel uses that the pilots fill: the budget, or else one for each tone and UE antenna."""
        if link.channel_uses is None:
            return link.grid.subcarriers * link.grid.rx
        if link.channel_uses < 1:
            raise InputError("RI and CQI leave no channel use for sounding; raise uplink.channel_uses")
        return link.channel_uses

    @cached_property
    def lmmse(self) -> Lmmse:
        return Lmmse.best(self._learned or Prior.assumed(self.link.grid), self.uses)

    @property
    def format(self) -> ReportFormat:
        """All the BS's antennas receive at once, so these values take only `uses` channel uses."""
        return ReportFormat(values=2 * int(np.prod(self.lmmse.shape)))

    def encode(self, h: Array) -> Sounding:
        return Sounding(self.lmmse.pilots, h)

    def decode(self, received: Received) -> Estimate:
        # A complex entry of power 1 has a mean square of 1/2 in each value.
        scale = np.float32(0.5**0.5 if received.scaled else 1)
        pilots = (scale * received.values).view(np.complex64).reshape(-1, *self.lmmse.shape)
        # The last term is zero at the BS. For its CQI, the UE decodes what its own noisy estimate predicts.
        noise_var = 2 * scale**2 * received.noise_var.mean(1) + self.link.estimate_noise_var
        h = self.lmmse.estimate(pilots, noise_var)
        # Given the pilots, ‖H‖² is expected to be ‖Ĥ‖² plus the error's energy.
        norm = np.sqrt(np.maximum(energy(h) + self.lmmse.error_energy(noise_var), 1e-30), dtype=np.float32)
        return Estimate(channel=h * (1 / norm).reshape(-1, 1, 1, 1))

    def fit(self, training: Training) -> Fitted:
        grid = self.link.grid
        samples = int(np.clip(TRAINING_ENTRIES // grid.entries, *SAMPLES))
        batch = max(BATCH_ENTRIES // grid.entries, 1)
        batches = channel_batches(training, 0, samples, batch)
        return Fitted(Prior.learned(batches, grid)._asdict(), {"samples": samples})

    def load(self, arrays: dict[str, Array]) -> None:
        modes = {name: array.shape[1:] for name, array in arrays.items()}
        sizes = zip(Prior._fields, self.link.grid.shape, strict=True)
        check_shapes(arrays, {name: (size, *modes.get(name, ())) for name, size in sizes})
        self._learned = Prior(*(arrays[name] for name in Prior._fields))
        vars(self).pop("lmmse", None)

    def training_minutes(self) -> float:
        return 0.1
