"""The base of codecs that are a Keras encoder and decoder."""

import json
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from feedback.arrays import Array
from feedback.networks.on_device import DeviceCodec
from feedback.networks.runtimes import compiled
from feedback.networks.training.learner import Images, Learner, Objective

if TYPE_CHECKING:  # it loads Keras
    from feedback.networks.runtimes.autoencoder import Autoencoder


class NetworkCodec(DeviceCodec):
    """Define `networks`, and get training through the uplink, stored weights and compiled inference."""

    network_library, set_up_s, trained_macc_per_second = "keras", 20, 1.5e10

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

    def learner(self, objective: Objective) -> Learner:
        from feedback.networks.runtimes.keras_learner import KerasLearner

        return KerasLearner(self.new_network, self.initialise, objective, self.trains_with_xla)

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
