"""The base of codecs that are a Keras encoder and decoder."""

import json
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from feedback.arrays import Array
from feedback.networks.learned import LearnedCodec
from feedback.networks.runtimes import compiled, device
from feedback.networks.training.learner import Images, Learner, Objective
from feedback.networks.training.recipe import Recipe

if TYPE_CHECKING:  # it loads Keras
    from feedback.networks.runtimes.autoencoder import Autoencoder

GPU_BATCH_FACTOR = 8
TRAINED_MACC_PER_SECOND = 1.5e10
"""The MACC of a forward pass that Keras trains on in a second, on two CPU cores."""


class NetworkCodec(LearnedCodec):
    """Define `networks`, and get training through the uplink, stored weights and compiled inference."""

    network_library = "keras"

    noise_aware: ClassVar[bool] = False
    """Whether the decoder takes `[values, noise_var]`, both [batch, value], and not the values alone."""
    trains_with_xla: ClassVar[bool] = False
    """Whether TensorFlow trains it faster on a CPU with XLA, which is slow at convolutions."""

    @abstractmethod
    def networks(self) -> tuple[Any, Any]:
        """A new encoder (image to codeword) and decoder (codeword to image, flat or not), as Keras layers.

        Terms given to `add_loss` join the NMSE in the loss. A decoder whose terms need the true image defines
        `with_loss(values, noise_var, image)`, which returns its estimate and their sum.
        """

    def initialise(self, network: "Autoencoder", images: Images) -> None:
        """May set `network.encoder`'s and `network.decoder`'s first weights from `images(count)`."""

    def new_network(self) -> "Autoencoder":
        """The two networks, untrained."""
        from feedback.networks.runtimes.autoencoder import Autoencoder

        return Autoencoder(self.networks, self.input_shape, self.values, self.noise_aware)

    def recipe_on_device(self) -> Recipe:
        """A GPU would idle on the default batch, so there the same steps are each of more samples."""
        chosen = self.settings.training
        if self.recipe.paper or chosen.batch or chosen.samples or not device.gpu():
            return self.recipe
        batch, samples = GPU_BATCH_FACTOR * self.recipe.batch, GPU_BATCH_FACTOR * self.recipe.samples
        return replace(self.recipe, batch=batch, samples=samples)

    def learner(self, objective: Objective) -> Learner:
        from feedback.networks.runtimes.keras_learner import KerasLearner

        return KerasLearner(self.new_network, self.initialise, objective, self.trains_with_xla)

    def training_minutes(self) -> float:
        size = self.complexity()
        macc = (size.encoder_macc or 0) + (size.decoder_macc or 0) or 4 * self.reals * self.values
        step_s = 0.002 + self.recipe.batch * macc / TRAINED_MACC_PER_SECOND
        drawing_s = min(self.recipe.samples, self.recipe.set_size) * self.link.grid.entries * 2e-8
        return (20 + self.recipe.steps * step_s + drawing_s) / 60

    def load(self, arrays: dict[str, Array]) -> None:
        super().load(arrays)
        self._compiled: dict[str, Callable[..., Array]] = {}
        vars(self).pop("network", None)

    @cached_property
    def network(self) -> "Autoencoder":
        """The Keras networks with the loaded weights. A run whose graphs are cached never builds them."""
        network = self.new_network()
        network.assign(self.arrays)
        return network

    def run(self, name: str, graph: compiled.Graph, *inputs: Array) -> Array:
        """Runs the Keras function `graph()` on arrays of [batch, ...], compiled once under `name`."""
        if name not in self._compiled:
            settings = json.dumps([name, self.trained_for()], sort_keys=True, default=str)
            # A user's graph can depend on any helper or global, so only the built-in ones are cached.
            is_built_in = type(self).__module__.startswith("feedback.")
            key = compiled.key_of(settings, self.arrays) if is_built_in else None
            self._compiled[name] = compiled.compile_graph(graph, [x.shape[1:] for x in inputs], key)
        return self._compiled[name](*inputs)

    def encode_input(self, inputs: Array) -> Array:
        return self.run("encoder", lambda: self.network.encoder, inputs)

    def decode_image(self, values: Array, noise_var: Array) -> Array:
        return self.run("decoder", lambda: self.network.decode, values, noise_var)
