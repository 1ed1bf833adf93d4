"""The keys of the transformer."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from feedback.networks.learned import NetworkSettings
from feedback.networks.training.recipe import Recipe, TrainingSettings
from feedback.settings import AnyCase, Ratio

DEFAULT_BITS = 120
BATCH, LEARNING_RATE = 128, 0.005


class TransformerTraining(TrainingSettings):
    """The keys of `[schemes.NAME.training]`."""

    batch: int | None = Field(None, ge=1, le=65536)
    """Samples in a step: 128, or as in the paper's recipe."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """The highest learning rate: 0.005 for `fast` and 0.001 for `paper`."""

    def resolved(self, reals: int, wideband: bool) -> Recipe:
        recipe = super().resolved(reals, wideband)
        if recipe.paper:
            return recipe
        return replace(recipe, batch=self.batch or BATCH, learning_rate=self.learning_rate or LEARNING_RATE)


class TransformerSettings(NetworkSettings):
    """The two-sided transformer of 3GPP's study (TR 38.843), digital with `bits` or analog with `ratio`."""

    codec: str = "transformer"
    input: Annotated[Literal["channel", "eigenvectors"], AnyCase] = "eigenvectors"
    """What is sent. The whole `channel` needs `ratio`."""
    bits: int | None = Field(None, ge=1, le=4096)
    """The payload, which the layers share: 120 unless `ratio` is set. The quantiser is part of training."""
    ratio: Ratio | None = None  # type: ignore[assignment]
    """In place of `bits`, sends analog values: this share of the real values of the channel's image."""
    scalable: bool = True
    """With `bits`: payloads from about 55 (103 at rank 4) to 280 share weights. Others get their own."""
    candidates: int = Field(1, ge=1, le=64)
    """With `bits`: above 1, the UE departs from the study and tries this many turns on its own decoder."""
    width: int = Field(64, ge=4, le=1024)
    """The features of a token."""
    encoder_blocks: int = Field(2, ge=1, le=24)
    """Self-attention blocks at the UE."""
    decoder_blocks: int = Field(3, ge=1, le=24)
    """Self-attention blocks at the BS."""
    training: TransformerTraining = Field(default_factory=TransformerTraining)
    """How the network is trained."""

    NOT_TRAINED_ON: ClassVar[set[str]] = NetworkSettings.NOT_TRAINED_ON | {"bits", "candidates"}

    @model_validator(mode="after")
    def _digital_or_analog(self) -> Self:
        if self.ratio is not None and self.bits is not None:
            raise ValueError("give bits for a digital report or ratio for an analog one, but not both")
        if self.ratio is None and self.input == "channel":
            raise ValueError(
                'input = "channel" needs ratio in place of bits; add quantizer_bits to send bits'
            )
        return self
