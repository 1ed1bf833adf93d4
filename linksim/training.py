"""The channels and the differentiable uplink that a codec learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.numerics.waveform import limit_peaks
from linksim.channels.base import ChannelModel, at_unit_power
from linksim.streams import Split, Streams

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
        self._block = lru_cache(maxsize=2)(self._draw_block)

    def channels(self, start: int, count: int) -> Array:
        return self._samples("train", start, count)

    def validation(self, count: int) -> Array:
        return self._samples("validation", 0, min(count, self._size("validation") or count))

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

    def _size(self, split: Split) -> int | None:
        drops = self.model.drops(split)
        return None if drops is None else drops * self.model.settings.users

    def _draw_block(self, split: Split, block: int) -> Array:
        """The block's channels at time 0, without path loss: [drop · user, subcarrier, rx, tx]."""
        h, _ = at_unit_power(self.model.draw(Streams(TRAINING_SEED, split), block), 0)
        return h.reshape(-1, *self.model.grid.shape)

    def _samples(self, split: Split, start: int, count: int) -> Array:
        size, block_rows = self._size(split), self.model.block_drops * self.model.settings.users
        samples = np.empty((count, *self.model.grid.shape), np.complex64)
        done = 0
        while done < count:
            block, row = divmod((start + done) % size if size else start + done, block_rows)
            part = self._block(split, block)[row : row + count - done]
            samples[done : done + len(part)] = part
            done += len(part)
        return samples
