"""The codec interface: a UE side that makes reports, and a BS side that turns them into estimates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from pydantic import Field

from feedback.arrays import Array
from feedback.domain import AngularDelay
from feedback.fitting import Fitted, Training
from feedback.link import Link
from feedback.messages import Estimate, Received, Report, ReportFormat
from feedback.settings import InputError, InputFile, Label, Ratio, Settings, Tables


class CodecSettings(Settings):
    """The keys of one `[schemes.NAME]` table."""

    codec: str = ""
    """The codec's name, or `file.py:Class` for your own."""
    weights: InputFile | None = None
    """A weights file, for codecs that train. Without it, weights are bundled, cached or trained now."""
    train_on: Tables | None = None
    """The channels to learn from, if not the tested one: one or more `[channel]` tables, each with an
    optional `share`. They take the tested channel's tones and antennas."""
    label: Label = None
    """What legends, tables and the finding call the scheme; by default its name. It changes no result."""

    NOT_TRAINED_ON: ClassVar[set[str]] = {"codec", "weights", "train_on", "quantizer_bits"}
    """Keys that may change without new weights."""


class AnalogSettings(CodecSettings):
    """The keys of a codec that sends real values."""

    ratio: Ratio = 0.25
    """Values sent over the real values of the papers' angular-delay image: 2 · rx · tx · taps.

    Here taps is the key of that name, or else the data's own number, or else the tones up to 32.
    """
    quantizer_bits: int | None = Field(None, ge=1, le=12)
    """Sends each value as this many bits, with a quantiser fitted on training data."""

    def values_of(self, inputs: int) -> int:
        """How many values the ratio leaves of `inputs` real values."""
        if self.ratio * inputs < 1:
            raise InputError(
                f"ratio {self.ratio:g} of {inputs} real values leaves nothing to send; use 1/{inputs} or more"
            )
        return round(self.ratio * inputs)


@dataclass(frozen=True)
class Complexity:
    """Trainable parameters, and real multiply-accumulates per report. None where not counted."""

    parameters: int | None = None
    encoder_macc: int | None = None
    decoder_macc: int | None = None


@dataclass(frozen=True)
class FixedQuantizer:
    """One scalar quantiser for all of a report's values."""

    borders: Array
    """[level − 1], ascending."""
    levels: Array
    noise_var: float


class Encoder(Protocol):
    """The UE's side of a codec.

    One that predicts keeps `predicted`, the channel that its last report was made for, in the shape of h.
    RI and CQI are then chosen for that channel.
    """

    def encode(self, h: Array) -> Report: ...


class Decoder(Protocol):
    """The BS's side of a codec."""

    def decode(self, received: Received) -> Estimate: ...


def tell_other_rank(side: Encoder | Decoder, users: Array, eigenvectors: Array) -> None:
    """Calls the side's `other_rank_sent(users, eigenvectors)`, if it has one.

    A codec with memory that adapts to the rank needs that method on both sides. It is called after each
    report. users: [batch], bool, those who sent another rank's report in place of this one's. eigenvectors:
    [batch, subband, tx, layer], what the BS made of that report, with zeros for the layers that it lacks.
    """
    if method := getattr(side, "other_rank_sent", None):
        method(users, eigenvectors)


class Codec(ABC):
    """A feedback scheme, configured once for a link.

    Building one is cheap: it raises `InputError` for settings that the link cannot carry, and loads no heavy
    library. Samples in a batch never affect each other.
    """

    Settings: ClassVar[type[CodecSettings]] = CodecSettings

    domain: AngularDelay | None = None
    """The truncated domain in which `nmse_domain_db` is taken, if the codec has one."""

    adapts_to_rank: bool = False
    """Whether a report for fewer layers is smaller or finer. If so, and RI is reported, the codec is built
    once for each rank, as `link.layers`, and each UE sends the report of the rank that it picks."""

    def __init__(self, settings: Any, link: Link) -> None:
        self.settings = settings
        self.link = link

    @property
    @abstractmethod
    def format(self) -> ReportFormat:
        """The size of every report."""

    @abstractmethod
    def encode(self, h: Array) -> Report:
        """h: the UE's estimate, [batch, subcarrier, rx, tx], complex64, expected power 1 per entry.

        It may hold the noise of the pilots, so normalise it with `link.direction(h)`.
        """

    @abstractmethod
    def decode(self, received: Received) -> Estimate:
        """The BS's estimate, finite for any bits and values."""

    def group_bits(self, part1: Array) -> Array:
        """The bits in each priority group of Part 2, [batch, group], for any bits of Part 1, [batch, bit].

        A report's bits are Part 1, the groups in order, and zeros up to `format.bits`, which are not sent.
        When Part 2 does not fit the uplink, the UE drops whole groups from the end.
        """
        return np.full((len(part1), 1), self.format.bits - self.format.part1_bits)

    def ue_side(self) -> Encoder:
        """The encoder for one batch's run of reports."""
        return self

    def bs_side(self) -> Decoder:
        """The decoder for one batch's run of reports."""
        return self

    def complexity(self) -> Complexity:
        """The codec's size and work per report, where it counts them."""
        return Complexity()

    def fixed_quantizer(self) -> FixedQuantizer | None:
        """The quantiser of `quantizer_bits` if the codec was trained through one; otherwise one is fitted."""
        return None

    def nmse_bound_db(self, paths: int, snr_db: float) -> float | None:
        """A lower bound on the NMSE for a channel of so many paths, at that SNR per value, if known."""
        return None


class StatefulCodec(Codec):
    """A codec whose two sides remember earlier reports, which come every `link.period_ms`."""

    @abstractmethod
    def ue_side(self) -> Encoder:
        """A new encoder with no past. It never learns of a loss."""

    @abstractmethod
    def bs_side(self) -> Decoder:
        """A new decoder with no past. It is called for every report, lost or not."""

    def encode(self, h: Array) -> Report:
        return self.ue_side().encode(h)

    def decode(self, received: Received) -> Estimate:
        return self.bs_side().decode(received)


class TrainedCodec(Codec):
    """A codec that learns from channels. `load` is called before `encode` and `decode`."""

    version: ClassVar[int] = 1
    """Raise it when stored weights stop meaning what they did."""

    needs_training_data: ClassVar[bool] = True
    """If False, on a channel that has no training data the codec runs without `fit` and `load`."""

    trains_through_uplink: bool = True
    """If False, `fit` never calls `training.send`, so the same weights serve under any peak limit."""

    @abstractmethod
    def fit(self, training: Training) -> Fitted:
        """Learns the weights."""

    @abstractmethod
    def load(self, arrays: dict[str, Array]) -> None:
        """Takes the arrays that `fit` made. Raises `InputError` if they are for another shape."""

    def training_minutes(self) -> float:
        """Roughly how long `fit` takes on two CPU cores."""
        return 0.2

    def trained_for(self) -> dict[str, Any]:
        """The settings and link properties that the weights depend on, as JSON values."""
        settings = self.settings.model_dump(mode="json", exclude=self.settings.NOT_TRAINED_ON)
        return {**settings, "shape": list(self.link.grid.shape)}
