"""Channel models and codecs in a form that can be sent to a worker."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from feedback.codec import Codec, Complexity, TrainedCodec
from feedback.codecs.quantized import Quantized
from feedback.link import Link
from feedback.storage.weights import Weights
from linksim.channels.base import ChannelModel, ChannelSettings
from linksim.channels.mixture import Mixture
from linksim.channels.synchronisation import synchronised
from linksim.plugins.own_code import is_own


@dataclass(eq=False)
class ChannelSpec:
    """A channel model's class and settings, from which any worker can build it."""

    cls: type[ChannelModel]
    settings: Any

    def build(self) -> ChannelModel:
        """The model. A user's own may keep absolute delays, so it is synchronised as a file is."""
        model = self.cls(self.settings)
        return synchronised(model) if is_own(self.cls) else model

    @cached_property
    def model(self) -> ChannelModel:
        """For questions that draw nothing. Drawing fills a model's caches, so it takes a new one."""
        return self.build()

    @cached_property
    def single_user(self) -> "ChannelSpec":
        """What codecs learn from, so that their weights are the same for any number of users."""
        if self.settings.users == 1:
            return self
        return ChannelSpec(self.cls, self.settings.model_copy(update={"users": 1}))

    @property
    def classes(self) -> list[type[ChannelModel]]:
        """The models whose code it runs."""
        return [self.cls]

    def __reduce__(self) -> tuple[Any, ...]:
        return ChannelSpec, (self.cls, self.settings)


class MixtureSpec(ChannelSpec):
    """The channels that a scheme trains on, each with its share of the samples."""

    def __init__(self, shares: dict[ChannelSpec, float]) -> None:
        super().__init__(Mixture, ChannelSettings(model="mixture"))
        self.shares = shares

    def build(self) -> ChannelModel:
        return Mixture([spec.build() for spec in self.shares], list(self.shares.values()))

    @property
    def classes(self) -> list[type[ChannelModel]]:
        return [spec.cls for spec in self.shares]

    def __reduce__(self) -> tuple[Any, ...]:
        return MixtureSpec, (self.shares,)


@dataclass(eq=False)
class CodecSpec:
    """A codec's class, settings and weights, from which any worker can build it."""

    name: str
    cls: type[Codec]
    settings: Any
    link: Link
    channel: ChannelSpec
    """What it learns from: the tested channel, unless the scheme has `train_on`."""
    weights: Weights | None = None
    quantizer: Weights | None = None

    @property
    def quantizer_bits(self) -> int | None:
        return getattr(self.settings, "quantizer_bits", None)

    @property
    def has_memory(self) -> bool:
        """Whether an estimate may depend on earlier reports."""
        return self.cls.bs_side is not Codec.bs_side

    @property
    def without_weights(self) -> Codec:
        """For questions that need no weights."""
        return self.cls(self.settings, self.link)

    @cached_property
    def complexity(self) -> Complexity:
        return self.without_weights.complexity()

    def analog(self, estimate_noise_var: float = 0.0) -> Codec:
        """The codec without its quantiser, with its weights once they are known."""
        codec = self.cls(self.settings, replace(self.link, estimate_noise_var=estimate_noise_var))
        if self.weights and isinstance(codec, TrainedCodec):
            codec.load(self.weights.fitted.arrays)
        return codec

    def build(self, estimate_noise_var: float = 0.0) -> Codec:
        """The ready codec. Only the UE's is told the noise on its estimate."""
        if self.quantizer_bits is None:
            return self.analog(estimate_noise_var)
        codec = Quantized(self.analog(estimate_noise_var), self.quantizer_bits)
        if self.quantizer:
            codec.load(self.quantizer.fitted.arrays)
        return codec
