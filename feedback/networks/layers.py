"""Keras layers that several codecs use."""

import math
from collections.abc import Callable

from feedback.arrays import Tensor
from feedback.networks.runtimes.backend import keras, ops
from feedback.networks.scale import FIRST_GAIN, restore_scale


class ScaleRestorer(keras.layers.Layer):  # type: ignore[misc]
    """`restore_scale` with its weights."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = self.add_weight((len(FIRST_GAIN),), "zeros", name="gain")
        self.gain.assign(FIRST_GAIN)
        self.built = True

    def call(self, h: Tensor, noise_var: Tensor) -> Tensor:
        return restore_scale(ops, h, noise_var, self.gain)


class LinearEncoder(keras.layers.Layer):  # type: ignore[misc]
    """values = flat input @ `matrix()`."""

    def __init__(self, matrix: Callable[[], Tensor]) -> None:
        super().__init__()
        self.matrix = matrix
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        return ops.matmul(ops.reshape(inputs, (-1, math.prod(inputs.shape[1:]))), self.matrix())


class EncoderOf(keras.layers.Layer):  # type: ignore[misc]
    """values = `encode(input)`, for an encoder whose weights the decoder owns."""

    def __init__(self, encode: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.encode = encode
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        return self.encode(inputs)
