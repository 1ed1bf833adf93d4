"""The base of codecs whose networks a deep-learning library trains, on a GPU if there is one."""

from dataclasses import replace
from typing import Any, ClassVar

from feedback.codec import FixedQuantizer
from feedback.fitting import Training
from feedback.networks.learned import LearnedCodec
from feedback.networks.runtimes import device
from feedback.networks.training import quantiser
from feedback.networks.training.recipe import Recipe
from feedback.networks.training.uplinks import TrainingUplink

GPU_BATCH_FACTOR = 8


class DeviceCodec(LearnedCodec):
    """What Keras's and PyTorch's codecs share."""

    network_library: ClassVar[str]
    """Whose GPU counts: that of "keras" or of "torch"."""
    set_up_s: ClassVar[float]
    """The time that the library takes to load and to compile."""
    trained_macc_per_second: ClassVar[float]
    """The MACC of a forward pass that it trains on in a second, on two CPU cores."""

    trains_through_quantizer: bool = False
    """Whether `quantizer_bits` takes the uplink's place in training, so that each number of bits has its own
    weights. Above 6 bits its error is too small to matter, and it never does."""

    @property
    def _bits_in_training(self) -> int | None:
        bits: int | None = self.settings.quantizer_bits
        return bits if self.trains_through_quantizer and bits and bits <= quantiser.MOST_BITS else None

    def training_uplink(self, training: Training) -> TrainingUplink:
        if self._bits_in_training:
            return quantiser.EqualBitsUplink(self.values, self._bits_in_training)
        return super().training_uplink(training)

    def fixed_quantizer(self) -> FixedQuantizer | None:
        return quantiser.uniform_quantiser(self._bits_in_training) if self._bits_in_training else None

    def trained_for(self) -> dict[str, Any]:
        return super().trained_for() | (
            {"quantizer_bits": self._bits_in_training} if self._bits_in_training else {}
        )

    def recipe_on_device(self) -> Recipe:
        """A GPU would idle on the default batch, so there the same steps are each of more samples."""
        chosen = self.settings.training
        if self.recipe.paper or chosen.batch or chosen.samples or not device.gpu(self.network_library):
            return self.recipe
        batch, samples = GPU_BATCH_FACTOR * self.recipe.batch, GPU_BATCH_FACTOR * self.recipe.samples
        return replace(self.recipe, batch=batch, samples=samples)

    def training_minutes(self) -> float:
        size = self.complexity()
        macc = (size.encoder_macc or 0) + (size.decoder_macc or 0) or 4 * self.reals * self.values
        step_s = 0.002 + self.recipe.batch * macc / self.trained_macc_per_second
        drawing_s = min(self.recipe.samples, self.recipe.set_size) * self.link.grid.entries * 2e-8
        return (self.set_up_s + self.recipe.steps * step_s + drawing_s) / 60
