"""The networks of ISTA-Net+."""

from typing import Any

from feedback.arrays import Tensor
from feedback.networks.backend import keras, ops

constant = keras.initializers.Constant


class Measurement(keras.layers.Layer):  # type: ignore[misc]
    """s = W x, with orthonormal rows at the start."""

    def __init__(self, reals: int, values: int) -> None:
        super().__init__()
        self.matrix = self.add_weight((reals, values), "orthogonal", name="matrix")
        self.built = True

    def call(self, image: Tensor) -> Tensor:
        return ops.matmul(ops.reshape(image, (-1, self.matrix.shape[0])), self.matrix)


class Stage(keras.layers.Layer):  # type: ignore[misc]
    """x = r + G(F̃(soft(F(D r), θ))), where F and F̃ are each two convolutions around a ReLU."""

    def __init__(self, features: int, threshold: float) -> None:
        super().__init__()
        self.step = self.add_weight((), constant(0.5), name="step")
        self.threshold = self.add_weight((), constant(threshold), name="threshold")
        self.lift = self._kernel(2, features)
        self.forward = [self._kernel(features, features, gain) for gain in (2, 1)]
        self.inverse = [self._kernel(features, features, gain) for gain in (2, 1)]
        self.lower = self._kernel(features, 2, gain=1e-2)
        self.built = True

    def _kernel(self, inputs: int, outputs: int, gain: float = 1.0) -> Any:
        """A 3×3 kernel that multiplies its input's power by `gain` at the start."""
        return self.add_weight(
            (3, 3, inputs, outputs), keras.initializers.VarianceScaling(gain), name="kernel"
        )

    def refine(self, r: Tensor, symmetry: bool) -> tuple[Tensor, Tensor]:
        """The next image and, if asked for, each sample's mean square of F̃(F(D r)) − D r."""
        lifted = _convolve(r, self.lift)
        z = _transform(lifted, self.forward)
        threshold = ops.abs(self.threshold)
        shrunk = z - ops.maximum(ops.minimum(z, threshold), -threshold)
        x = r + _convolve(_transform(shrunk, self.inverse), self.lower)
        return x, ops.mean(ops.square(_transform(z, self.inverse) - lifted), (1, 2, 3)) if symmetry else 0.0


class IstaDecoder(keras.layers.Layer):  # type: ignore[misc]
    """Codewords [batch, value] to images. `symmetry` is the weight of the symmetry term in the loss."""

    def __init__(
        self, measurement: Measurement, shape: tuple[int, ...], stages: int, features: int, symmetry: float
    ) -> None:
        super().__init__()
        self.measurement, self.shape, self.symmetry = measurement, shape, symmetry
        reals, values = measurement.matrix.shape
        self.start = self.add_weight((values, reals), "zeros", name="start")
        # The original's threshold of 0.01, for an image of unit norm.
        self.stages = [Stage(features, 0.01 * reals**0.5) for _ in range(stages)]
        self.built = True

    def call(self, values: Tensor) -> Tensor:
        return self._unfold(values, symmetry=False)[0]

    def with_loss(self, values: Tensor, noise_var: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        x, asymmetry = self._unfold(values, symmetry=self.symmetry > 0)
        return x, self.symmetry * asymmetry

    def _unfold(self, values: Tensor, symmetry: bool) -> tuple[Tensor, Tensor]:
        matrix = ops.convert_to_tensor(self.measurement.matrix)
        # The uplink hides the scale of W, so it is fixed here at that of orthonormal rows.
        matrix = matrix * ops.rsqrt(ops.mean(ops.sum(ops.square(matrix), 0)))
        x, asymmetry = ops.matmul(values, self.start), 0.0
        for stage in self.stages:
            r = x - stage.step * ops.matmul(ops.matmul(x, matrix) - values, ops.transpose(matrix))
            image, error = stage.refine(ops.reshape(r, (-1, *self.shape)), symmetry)
            x, asymmetry = ops.reshape(image, (-1, matrix.shape[0])), asymmetry + error
        return x, asymmetry


def _convolve(x: Tensor, kernel: Tensor) -> Tensor:
    return ops.conv(x, kernel, padding="same")


def _transform(x: Tensor, kernels: list[Tensor]) -> Tensor:
    return _convolve(ops.relu(_convolve(x, kernels[0])), kernels[1])
