"""The bases of codecs that are two `torch.nn.Module`s: to be trained here, or trained already."""

from abc import abstractmethod
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from feedback.arrays import Array
from feedback.codec import Complexity
from feedback.fitting import Fitted, Training
from feedback.link import Link
from feedback.networks.learned import NetworkSettings
from feedback.networks.on_device import DeviceCodec
from feedback.networks.pretrained.codec import PretrainedCodec, PretrainedSettings
from feedback.networks.pretrained.pair import Network
from feedback.networks.scale import unit_power
from feedback.networks.training.learner import Learner, Objective
from feedback.settings import AnyCase, InputError, InputFile
from feedback.storage.weights import arrays_digest

if TYPE_CHECKING:  # they load PyTorch
    from feedback.networks.runtimes.pytorch.autoencoder import Autoencoder
    from feedback.networks.runtimes.pytorch.modules import Modules


class TorchSettings(NetworkSettings):
    """The keys of a PyTorch pair that is trained here."""

    convention: Annotated[Literal["unit-power", "csinet"], AnyCase] = "unit-power"
    """Images have a mean square of 1, or under `csinet` lie in [0, 1] and are centred on 0.5."""
    checkpoint_path: InputFile | None = None
    """Weights from your own training loop on this scheme's `ChannelDataset`, in place of training here."""

    @model_validator(mode="after")
    def _no_checkpoint_of_csinets_family(self) -> Self:
        if self.checkpoint_path and self.convention == "csinet":
            raise ValueError(
                "a trained model in CsiNet's convention needs calibrating; use PretrainedTorchCodec"
            )
        return self


class TorchCodec(DeviceCodec):
    """Define `networks`, and get training through the uplink, stored weights and a GPU if there is one."""

    Settings: ClassVar[type[NetworkSettings]] = TorchSettings
    network_library, set_up_s, trained_macc_per_second = "torch", 3, 5e9
    trains_through_quantizer = True

    noise_aware: ClassVar[bool] = False
    """Whether the decoder is called with `(values, noise_var)`, and not the values alone."""

    def __init__(self, settings: Any, link: Link) -> None:
        super().__init__(settings, link)
        self.tensor_shape = (2, *self.image_size)
        """Of one image as the modules see it: [re/im, rows, columns]."""
        if settings.checkpoint_path:
            self.trains_through_quantizer = False

    @abstractmethod
    def networks(self) -> tuple[Any, Any]:
        """An encoder from [batch, *`tensor_shape`] to [batch, `values`], and a decoder back, flat or not.

        Each is a module or a method of one. They are copied, so training leaves them as they are.
        """

    def _new_network(self) -> "Autoencoder":
        from feedback.networks.runtimes.pytorch.autoencoder import Autoencoder
        from feedback.networks.runtimes.pytorch.modules import Modules

        modules = Modules(self.networks, self.tensor_shape, self.values, self.noise_aware)
        return Autoencoder(modules, self.settings.convention == "csinet")

    @cached_property
    def _untrained(self) -> "Autoencoder":
        return self._new_network()

    def learner(self, objective: Objective) -> Learner:
        from feedback.networks.runtimes.pytorch.learner import TorchLearner

        network = self._new_network()
        output = network.modules.sample_output
        if self.settings.convention != "csinet" and output.min() > 0:
            raise InputError(
                "the decoder gives only positive numbers, as a sigmoid does, but images are centred on 0; "
                'give the scheme convention = "csinet"'
            )
        return TorchLearner(network, objective)

    def training_inputs(self, h: Array) -> Array:
        """What the encoder is trained on: [batch, *`tensor_shape`], for h of [batch, subcarrier, rx, tx]."""
        return self._untrained.modules.run(self._untrained.as_input, self.image(h))

    @cached_property
    def _checkpoint(self) -> dict[str, Array]:
        from feedback.networks.runtimes.pytorch.checkpoints import load_checkpoint

        modules = self._new_network().modules
        load_checkpoint(self.settings.checkpoint_path, encoder=modules.encoder, decoder=modules.decoder)
        return modules.arrays()

    def train(self, training: Training) -> Fitted:
        if not self.settings.checkpoint_path:
            return super().train(training)
        self.load(self.export(self._checkpoint))
        self._check_expects_unit_power(self.image(training.channels(0, 64)))
        return Fitted(self._checkpoint, {"name": "trained elsewhere"})

    def training_minutes(self) -> float:
        return self.set_up_s / 60 if self.settings.checkpoint_path else super().training_minutes()

    def _check_expects_unit_power(self, images: Array) -> None:
        """A decoder that was trained straight on its encoder needs a scale that it is never given here."""
        codewords = self.encode_input(images)
        as_given, at_unit_power = (
            self.representation.error(np, self.decode_image(values, 0 * values), images).mean()
            for values in (codewords, unit_power(np, codewords))
        )
        if at_unit_power > 1.25 * as_given + 1e-6:  # about 1 dB
            raise InputError(
                "the decoder relies on the codeword's scale, which the uplink does not send; train it "
                "through linksim.pytorch.UplinkLayer"
            )

    def trained_for(self) -> dict[str, Any]:
        model = {"model": arrays_digest(self._checkpoint)} if self.settings.checkpoint_path else {}
        return super().trained_for() | model

    def load(self, arrays: dict[str, Array]) -> None:
        super().load(arrays)
        vars(self).pop("_network", None)

    @cached_property
    def _network(self) -> "Autoencoder":
        network = self._new_network()
        network.modules.assign(self.arrays)
        return network

    def encode_input(self, inputs: Array) -> Array:
        return self._network.modules.run(self._network.encode, inputs)

    def decode_image(self, values: Array, noise_var: Array) -> Array:
        return self._network.modules.run(self._network.decode, values, noise_var)

    def complexity(self) -> Complexity:
        return self.report_complexity(*self._untrained.modules.size())


class PretrainedTorchSettings(PretrainedSettings):
    """The keys of a PyTorch pair that was trained elsewhere."""

    checkpoint_path: InputFile | None = None
    """A file with the weights of both halves."""
    encoder_path: InputFile | None = None
    """In its place, a file with the encoder's weights."""
    decoder_path: InputFile | None = None
    """With that, a file with the decoder's weights."""

    @model_validator(mode="after")
    def _one_file_or_two(self) -> Self:
        if self.checkpoint_path and (self.encoder_path or self.decoder_path):
            raise ValueError("give checkpoint_path, or encoder_path and decoder_path, but not both")
        if bool(self.encoder_path) != bool(self.decoder_path):
            raise ValueError("give both encoder_path and decoder_path, or checkpoint_path for one file")
        return self


class PretrainedTorchCodec(PretrainedCodec):
    """Define `networks`, and name the checkpoint in the scheme. Without one, they keep their own weights."""

    Settings: ClassVar[type[PretrainedSettings]] = PretrainedTorchSettings
    network_library = "torch"

    @abstractmethod
    def networks(self) -> tuple[Any, Any]:
        """The encoder and the decoder, each a module or a method of one. They are copied.

        Or the whole model, and the name of its bottleneck: the layer whose output is the codeword.
        """

    @cached_property
    def _modules(self) -> "Modules":
        from feedback.networks.runtimes.pytorch.bottleneck import halves
        from feedback.networks.runtimes.pytorch.modules import Modules

        return Modules(partial(halves, self.networks, self.tensor_shape), self.tensor_shape)

    @property
    def _is_cut(self) -> bool:
        """Whether the halves were cut from one model, at its bottleneck."""
        from feedback.networks.runtimes.pytorch.bottleneck import CutModel

        return isinstance(self._modules.encoder.module, CutModel)

    def read_model(self) -> dict[str, Array]:
        from feedback.networks.runtimes.pytorch.checkpoints import load_checkpoint

        settings, modules = self.settings, self._modules
        if settings.checkpoint_path:
            load_checkpoint(settings.checkpoint_path, encoder=modules.encoder, decoder=modules.decoder)
        elif settings.encoder_path:
            load_checkpoint(settings.encoder_path, encoder=modules.encoder)
            load_checkpoint(settings.decoder_path, decoder=modules.decoder)
        if self._is_cut:
            modules.encoder.module.check_cut(modules.device)
        return modules.arrays()

    def open_model(self, model: dict[str, Array]) -> tuple[Network, Network]:
        modules = self._modules
        modules.assign(model)
        return partial(modules.run, modules.encode), partial(modules.run, modules.decode)

    def complexity(self) -> Complexity:
        parameters, encoder_macc, decoder_macc = self._modules.size()
        if self._is_cut:  # its decoder also runs the encoder on a blank image, which no BS would
            decoder_macc -= encoder_macc
        return Complexity(parameters, encoder_macc, decoder_macc)
