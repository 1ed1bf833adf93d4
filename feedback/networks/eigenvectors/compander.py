"""A learned compander around a linear code of eigenvectors, for any runtime.

A linear code gives most of its power to an image's few largest entries, and lets the many small ones, which
the BS cannot recover, act as noise. So the UE first evens out the large entries, mutes the small ones and
subtracts the mean. The BS undoes that at the end.
"""

import math
from collections.abc import Mapping

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.networks.scale import Ops, noise_level

CUES, HIDDEN = 7, 8
LEAST_POWER = 0.02
"""Logarithms see no difference among powers well below this. An image has a mean power of 1."""
MUTED_POWER = 0.5
"""At first the UE weakens entries of this power by 3 dB, and smaller ones by more."""
FIRST_EXPONENTS = {"ue_": -0.25, "bs_": 0.125}
LEARNS_FASTER = 4
"""Some weights are stored this many times smaller than they act, since they have far to go."""


class Compander:
    """Each side multiplies each entry by a positive gain, which a small network finds from powers around it.

    size: the image's beams and taps. polarisations: the equal groups that its beams come in.
    """

    def __init__(self, size: tuple[int, int], polarisations: int) -> None:
        self._size, self._polarisations = size, polarisations

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        beams, taps = self._size
        one_side = {
            "exponent": (1,),
            "log_gain": self._size,
            "place": self._size,
            "hidden": (HIDDEN, CUES),
            "output": (1, HIDDEN),
            "mean": (beams, 2 * taps),
        }
        return {side + name: shape for side in FIRST_EXPONENTS for name, shape in one_side.items()}

    @property
    def macc(self) -> int:
        """Of one side."""
        return math.prod(self._size) * HIDDEN * (CUES + 1)

    def first_weights(self, images: Array) -> dict[str, Array]:
        """images: [sample, beam, tap, re/im]."""
        rng = np.random.default_rng(0)
        weights: dict[str, Array] = {name: np.zeros(shape, np.float32) for name, shape in self.shapes.items()}
        for side, exponent in FIRST_EXPONENTS.items():
            weights[f"{side}exponent"] += exponent
            weights[f"{side}hidden"] += rng.normal(0, 0.25, (HIDDEN, CUES))
            weights[f"{side}output"] += rng.normal(0, 0.02, HIDDEN)
        for side, seen in (("ue_", self.compress(np, weights, images)), ("bs_", images)):
            weights[f"{side}mean"] += seen.mean(0).reshape(self._size[0], -1) / LEARNS_FASTER
        return weights

    def compress(self, ops: Ops, weights: Mapping[str, Tensor], images: Tensor) -> Tensor:
        """The UE's side. Returns flat images."""
        x, power = self._with_power(ops, images)
        no_noise, muting = 0 * power[:, :1, 0], ops.sqrt(power / (power + MUTED_POWER))
        gain = muting * self._gain(ops, weights, "ue_", power, no_noise)
        return self._flat(ops, x * gain[..., None]) - LEARNS_FASTER * self._flat(ops, weights["ue_mean"])

    def expand(self, ops: Ops, weights: Mapping[str, Tensor], images: Tensor, noise_var: Tensor) -> Tensor:
        """The BS's side, from and to flat images. noise_var: [batch, value]."""
        x, power = self._with_power(ops, 2 * images)  # a linear decoder recovers only a part of the power
        gain = self._gain(ops, weights, "bs_", power, 2 * noise_level(ops, noise_var) - 1)
        return self._flat(ops, x * gain[..., None]) + LEARNS_FASTER * self._flat(ops, weights["bs_mean"])

    def _flat(self, ops: Ops, images: Tensor) -> Tensor:
        return ops.reshape(images, (-1, 2 * math.prod(self._size)))

    def _with_power(self, ops: Ops, images: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, beam, tap, re/im], and each entry's power, [batch, beam, tap]."""
        x = ops.reshape(images, (-1, *self._size, 2))
        power = ops.matmul(ops.reshape(x * x, (-1, 2)), np.full((2, 1), 0.5, np.float32))
        return x, ops.reshape(power, (-1, *self._size))

    def _gain(
        self, ops: Ops, weights: Mapping[str, Tensor], side: str, power: Tensor, noise: Tensor
    ) -> Tensor:
        """[batch, beam, tap]. The cues are the power of the entry, of its polarisations, of its beam and of
        its tap, a learned number for its place, the noise level, and 1."""
        beams, taps = self._size
        power = ops.reshape(
            power + LEAST_POWER, (-1, self._polarisations, beams // self._polarisations, taps)
        )
        of_polarisations = ops.mean(power, axis=1, keepdims=True)
        of_beam, of_tap = (ops.mean(of_polarisations, axis=axis, keepdims=True) for axis in (3, 2))
        own, ones = ops.log(power), ops.ones_like(power)
        place = LEARNS_FASTER * ops.reshape(weights[f"{side}place"], power.shape[1:])
        others = [*map(ops.log, (of_polarisations, of_beam, of_tap)), place, noise[..., None, None], 1.0]
        cues = [ops.reshape(cue, (1, -1)) for cue in (own, *(ones * other for other in others))]
        hidden = ops.tanh(ops.matmul(weights[f"{side}hidden"], ops.concatenate(cues, axis=0)))
        learned = ops.matmul(weights[f"{side}output"], hidden) + weights[f"{side}exponent"] * cues[0]
        return ops.exp(ops.reshape(learned, (-1, beams, taps)) + weights[f"{side}log_gain"])
