"""`UnrolledNetworks` as a Keras layer that owns their weights."""

from collections.abc import Callable

from feedback.arrays import Tensor
from feedback.codecs.fista_net.keras_form import KerasForm
from feedback.codecs.fista_net.networks import UnrolledNetworks
from feedback.codecs.fista_net.stages import Form, Weights
from feedback.networks.runtimes.backend import keras, ops


class UnrolledDecoder(keras.layers.Layer):  # type: ignore[misc]
    """shapes: of the weights that are trained. fixed_shapes: of the others. All start as zeros."""

    def __init__(
        self,
        networks: Callable[[Form, Weights], UnrolledNetworks],
        shapes: dict[str, tuple[int, ...]],
        fixed_shapes: dict[str, tuple[int, ...]],
    ) -> None:
        super().__init__()
        self._networks = networks
        self.named = {
            name: self.add_weight(shape, "zeros", trainable=name in shapes, name=name)
            for name, shape in (shapes | fixed_shapes).items()
        }
        self.built = True

    def _with_current_weights(self) -> UnrolledNetworks:
        weights = {name: ops.convert_to_tensor(variable) for name, variable in self.named.items()}
        return self._networks(KerasForm(), weights)

    def matrix(self) -> Tensor:
        """The encoder's."""
        return self._with_current_weights().matrix

    def encode(self, inputs: Tensor) -> Tensor:
        return self._with_current_weights().encode(inputs)

    def call(self, inputs: list[Tensor]) -> Tensor:
        return self._with_current_weights().decode(*inputs)[0]

    def with_loss(self, values: Tensor, noise_var: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        return self._with_current_weights().decode(values, noise_var, image)
