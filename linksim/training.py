"""The channels and the differentiable uplink that a codec learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.numerics.waveform import limit_peaks
from linksim.channels.base import ChannelModel
from linksim.channels.samples import Samples
from linksim.streams import Streams

# Weights do not depend on a scenario's seed: the split alone keeps training and test draws apart.
TRAINING_SEED = 0


@dataclass
class ChannelTraining:
    """`feedback.fitting.Training` on a channel model."""

    model: ChannelModel
    checkpoint: Path
    minutes: float | None = None
    on_progress: Callable[[float, str], None] | None = None
    peak_limit_db: float | None = None

    def __post_init__(self) -> None:
        self._samples = Samples(self.model, TRAINING_SEED)

    def channels(self, start: int, count: int) -> Array:
        return self._samples.take("train", start, count)

    def validation(self, count: int) -> Array:
        return self._samples.take("validation", 0, min(count, self._samples.size("validation") or count))

    def noise(
        self, step: int, count: int, values: int, snr_db: tuple[float, float] | None
    ) -> tuple[Array, Array]:
        if snr_db is None:
            return np.zeros((count, values), np.float32), np.zeros((count, values), np.float32)
        rng = Streams(TRAINING_SEED, "train").get("uplink", step)
        variance = np.repeat(10 ** (-rng.uniform(*snr_db, (count, 1)) / 10), values, 1).astype(np.float32)
        return np.sqrt(variance) * rng.standard_normal((count, values), np.float32), variance

    def send(self, values: Tensor, noise: Tensor, ops: ModuleType) -> Tensor:
        sent = values / ops.sqrt(ops.mean(values * values, axis=-1, keepdims=True) + 1e-20)
        if self.peak_limit_db is not None:
            sent = limit_peaks(sent, self.peak_limit_db, ops)
        return sent + noise

    def progress(self, fraction: float, note: str = "") -> None:
        if self.on_progress:
            self.on_progress(fraction, note)
