"""The `training` table of a network codec, and the two recipes behind it."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, field_validator

from feedback.arrays import ceil_div
from feedback.settings import AnyCase, Settings

SAMPLES = 100_000
SHARD = 16
"""Outside Keras a batch is cut into shards of this many samples, so the cores do not change the result."""
LARGE_SHARD = 64
"""In batches of two such shards or more, where it spreads the cost of Python over more samples."""
SET_REALS = 2**28
"""The default training set holds at most this many float32 values, which is 1 GiB."""


@dataclass(frozen=True)
class Recipe:
    """A training's every choice."""

    name: str
    samples: int
    set_size: int
    batch: int
    learning_rate: float | None
    schedule: Literal["cosine", "constant", "thirds"]
    snr_db: tuple[float, float] | None

    @property
    def paper(self) -> bool:
        """Adam on the three-term loss, as opposed to SOAP on the logarithm of the error."""
        return self.name == "paper"

    @property
    def steps(self) -> int:
        return ceil_div(self.samples, self.batch)

    def peak_rate(self, steps: int) -> float:
        """Unless it is set, the longer a training is, the lower its best learning rate."""
        return self.learning_rate or min(0.01, 0.01 * float((1500 / steps) ** 0.3))

    def rate(self, step: int, steps: int) -> float:
        """The learning rate of step number `step` of `steps`."""
        if self.schedule == "cosine":
            warm_up = min(1, (step + 1) / min(300, steps / 10 + 1))
            return self.peak_rate(steps) * warm_up * (1 + math.cos(math.pi * step / steps)) / 2
        return self.peak_rate(steps) * (0.1 ** (3 * step // steps) if self.schedule == "thirds" else 1)


class TrainingSettings(Settings):
    """The keys of `[schemes.NAME.training]`."""

    recipe: Annotated[Literal["fast", "paper"], AnyCase] = "fast"
    """`fast` learns in minutes on a CPU; `paper` is 300 epochs of Adam on the paper's three-term loss."""
    samples: int | None = Field(None, ge=1, le=10**10)
    """Samples trained on, repeats included: 100,000 for `fast`, and 300 times the set for `paper`."""
    set_size: int | None = Field(None, ge=1, le=10**7)
    """Distinct channels: up to 1 GiB for `fast`; for `paper` 10,066, or 100,000 with several tones."""
    batch: int | None = Field(None, ge=1, le=65536)
    """Samples in a step: 32, or 64 for `paper` with several tones."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """The highest learning rate: 0.001 for `paper`; for `fast` 0.01, and less in long trainings."""
    snr_db: list[float] | Annotated[Literal["noise-free"], AnyCase] = Field([-5.0, 35.0])
    """The lowest and the highest feedback SNR trained at, or "noise-free"."""
    peak_limit_db: float | None = Field(None, ge=2, le=100)
    """A peak limit to train under in place of the uplink's. The weights then serve any limit, or none."""

    @field_validator("snr_db")
    @classmethod
    def _a_range(cls, snr_db: list[float] | str) -> list[float] | str:
        if isinstance(snr_db, list) and not (len(snr_db) == 2 and -50 <= snr_db[0] <= snr_db[1] <= 200):
            raise ValueError('write [lowest, highest], between -50 and 200 dB, or "noise-free"')
        return snr_db

    def resolved(self, reals: int, wideband: bool) -> Recipe:
        """The recipe for images of `reals` values. The paper trains its two channels differently."""
        snr_db = None if isinstance(self.snr_db, str) else (self.snr_db[0], self.snr_db[1])
        if self.recipe == "fast":
            size = self.set_size or max(1, SET_REALS // reals)
            samples, batch, rate = self.samples or SAMPLES, self.batch or 32, self.learning_rate
            return Recipe("fast", samples, size, batch, rate, "cosine", snr_db)
        size = self.set_size or (100_000 if wideband else 10_066)
        samples, batch = self.samples or 300 * size, self.batch or (64 if wideband else 32)
        rate = self.learning_rate or 1e-3
        return Recipe("paper", samples, size, batch, rate, "thirds" if wideband else "constant", snr_db)
