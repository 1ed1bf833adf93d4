"""FISTA-Net written with plain Keras layers, as the paper draws it: the peer in races, and a test oracle."""

from typing import Any

import numpy as np

from benchmarks.timing import per_second
from feedback.arrays import Array, Tensor
from feedback.codecs.fista_net.codec import FistaNet
from feedback.networks.runtimes.backend import keras, ops
from feedback.networks.runtimes.quiet import import_tensorflow, silenced
from feedback.networks.scale import noise_level, restore_scale


class PlainStage(keras.layers.Layer):  # type: ignore[misc]
    """Stage `k` of stored weights, layer by layer as the paper draws it."""

    def __init__(self, arrays: dict[str, Array], k: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.image_shape = shape

        def conv(kernel: Array, activation: str | None = None) -> Any:
            first = keras.initializers.Constant(kernel)
            options = {"padding": "same", "use_bias": False, "kernel_initializer": first}
            return keras.layers.Conv2D(kernel.shape[3], kernel.shape[0], activation=activation, **options)

        def pair(first: str, second: str) -> Any:
            return keras.Sequential(
                [conv(arrays[first][k][None, None], "relu"), conv(arrays[second][k][None, None])]
            )

        self.r = conv(arrays["r"][k].reshape(3, 3, 2, 16))
        self.s, self.s_inverse = pair("s1", "s2"), pair("s1_inverse", "s2_inverse")
        self.d = conv(arrays["d"][k].reshape(16, 3, 3, 2).transpose(1, 2, 0, 3))
        small = ["momentum", "step", "damping", "ceiling"]
        small += [layer + part for layer in ("squeeze", "excite") for part in ("", "_bias", "_noise")]
        self.w = {name: keras.Variable(np.array(arrays[name][k])) for name in small}
        self.built = True

    def call(self, inputs: list[Tensor]) -> Tensor:
        (h, previous, matrix, values, noise_var, level), w = inputs, self.w
        y = h + w["momentum"] * (h - previous)
        pull = w["step"] / (1 + w["damping"] ** 2 * noise_var) * (ops.matmul(y, matrix) - values)
        g = y - ops.matmul(pull, ops.transpose(matrix))
        z = self.s(self.r(ops.reshape(g, (-1, *self.image_shape))))
        size = ops.abs(z)
        mean = ops.mean(size, (1, 2))
        hidden = ops.relu(ops.matmul(mean, w["squeeze"]) + w["squeeze_bias"] + level * w["squeeze_noise"])
        share = ops.sigmoid(ops.matmul(hidden, w["excite"]) + w["excite_bias"] + level * w["excite_noise"])
        tau = (ops.abs(w["ceiling"]) * mean * share)[:, None, None]
        return g + ops.reshape(self.d(self.s_inverse(ops.sign(z) * ops.relu(size - tau))), ops.shape(g))


class PlainFistaNet(keras.Model):  # type: ignore[misc]
    """`decode` gives the last stage's image, unscaled; calling the model encodes first."""

    def __init__(self, arrays: dict[str, Array], shape: tuple[int, ...]) -> None:
        super().__init__()
        layout = arrays["layout"].astype(int)
        self.matrix, self.back = keras.Variable(arrays["matrix"][layout]), np.argsort(layout).astype(np.int32)
        self.stages = [PlainStage(arrays, k, shape) for k in range(len(arrays["step"]))]
        self.built = True

    def decode(self, values: Tensor, noise_var: Tensor) -> Tensor:
        matrix, level = ops.convert_to_tensor(self.matrix), noise_level(ops, noise_var)
        h = previous = 0 * ops.matmul(values, ops.transpose(matrix))
        for stage in self.stages:
            h, previous = stage([h, previous, matrix, values, noise_var, level]), h
        return ops.take(h, self.back, 1)

    def call(self, image: Tensor) -> Tensor:
        values = ops.matmul(image, ops.take(self.matrix * 1.0, self.back, 0))
        return self.decode(values, ops.zeros_like(values))


class PlainFineNet(PlainFistaNet):
    """The same on a codec's oversampled grid, with the interpolation as a dense matrix."""

    def __init__(self, codec: FistaNet) -> None:
        grid = codec.fine_grid
        unit_images = np.eye(codec.reals, dtype=np.float32).view(np.complex64).reshape(-1, *grid.coarse_shape)
        to_fine = grid.to_fine(unit_images).reshape(codec.reals, -1).view(np.float32)
        super().__init__(codec.arrays | {"matrix": to_fine.T @ codec.arrays["matrix"]}, (*grid.shape, 2))
        self.to_fine, self.gain = to_fine, grid.redundancy**0.5

    def decode(self, values: Tensor, noise_var: Tensor) -> Tensor:
        return ops.matmul(super().decode(self.gain * values, noise_var), self.to_fine.T / self.gain)

    def call(self, image: Tensor) -> Tensor:
        return super().call(ops.matmul(image, self.to_fine))


def plain_form(codec: FistaNet) -> PlainFistaNet:
    """A loaded codec in plain layers."""
    return PlainFistaNet(codec.arrays, codec.image_shape) if codec.oversampling == 1 else PlainFineNet(codec)


def plain_decoder(codec: FistaNet) -> Any:
    """A loaded codec's `decode_image(values, noise_var)` as an unfolded `tf.function`."""
    plain = plain_form(codec)
    plain.decode(*np.ones((2, 1, codec.values), np.float32))

    def decode(values: Tensor, noise_var: Tensor) -> Tensor:
        return restore_scale(ops, plain.decode(values, noise_var), noise_var, codec.arrays["gain"])

    return import_tensorflow().function(decode, autograph=False)


def keras_fit_per_second(codec: FistaNet, images: Array, batch: int) -> float:
    """The samples that `fit` trains on in a second, once it has compiled."""
    plain, flat = plain_form(codec), images.reshape(len(images), -1)
    plain.compile(keras.optimizers.Adam(), "mse")
    with silenced():
        return per_second(lambda: plain.fit(flat, flat, batch, verbose=0), len(flat), 3)
