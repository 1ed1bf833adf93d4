"""What a codec is handed to learn from, and what it hands back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from feedback.arrays import Array, Tensor


class Training(Protocol):
    """Channels and an uplink to learn from. Each call is a pure function of its arguments."""

    minutes: float | None
    """A time budget that replaces the recipe's own length."""
    checkpoint: Path
    """A file for this training's progress. If it exists, an earlier attempt was cut short."""

    def channels(self, start: int, count: int) -> Array:
        """Training samples from number `start`: [count, subcarrier, rx, tx]. A file's samples repeat."""

    def validation(self, count: int) -> Array:
        """Up to `count` samples that are neither trained nor tested on: [sample, subcarrier, rx, tx]."""

    def noise(
        self, step: int, count: int, values: int, snr_db: tuple[float, float] | None
    ) -> tuple[Array, Array]:
        """Uplink noise and its variance, both [count, values], at SNRs uniform in `snr_db` (None: none)."""

    def send(self, values: Tensor, noise: Tensor, ops: ModuleType) -> Tensor:
        """The differentiable uplink: `Received.values` for [batch, value]. `ops` is numpy or keras.ops.

        It scales the values, limits their peaks if the scenario's uplink does, and adds the noise.
        """

    def progress(self, fraction: float, note: str = "") -> None:
        """Tells the user how far training has come."""


def channel_batches(training: Training, first: int, end: int, batch: int) -> Iterator[Array]:
    """Training samples `first` to `end`, `batch` at a time, so that they are never all in memory."""
    for start in range(first, end, batch):
        yield training.channels(start, min(batch, end - start))


@dataclass(frozen=True)
class Fitted:
    """Weights, with the recipe that made them and their validation scores as JSON values."""

    arrays: dict[str, Array]
    recipe: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
