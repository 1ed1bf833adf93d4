"""A trained encoder and decoder as two functions, and the check that they fit a scenario."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from feedback.arrays import Array, energy
from feedback.networks.shapes import check_codewords, check_images
from feedback.settings import InputError

Network: TypeAlias = Callable[[Array], Array]
"""Maps float32 [batch, ...] to the same. Raises `InputError`, with both shapes, for input that won't fit."""

ROUNDING = 1e-2
"""Relative. Networks in half precision round this much, and differently in another batch."""


class Pair:
    """Raises `InputError` unless the networks take and give images of `image_shape`, [re/im, angle, tap]."""

    def __init__(self, encoder: Network, decoder: Network, image_shape: tuple[int, ...]) -> None:
        self._encoder, self._decoder, self._image_shape = encoder, decoder, image_shape
        codewords = encoder(np.full((3, *image_shape), 0.5, np.float32))
        check_codewords(codewords.shape, batch=3)
        self.codeword_shape = codewords.shape[1:]
        self.values = math.prod(self.codeword_shape)
        check_images(decoder(codewords).shape, (3, *image_shape))

    def encode(self, images: Array) -> Array:
        """[batch, re/im, angle, tap] to [batch, value]."""
        return self._encoder(images).reshape(len(images), self.values)

    def decode(self, codewords: Array) -> Array:
        """[batch, value] to [batch, re/im, angle, tap]."""
        return self._decoder(codewords.reshape(-1, *self.codeword_shape)).reshape(-1, *self._image_shape)

    def check_outputs(self, images: Array) -> None:
        """Refuses a network whose output is not finite, is random, or depends on the rest of the batch."""
        _check_output("encoder", self.encode, images)
        _check_output("decoder", self.decode, self.encode(images))


def _check_output(role: str, network: Network, inputs: Array) -> None:
    together = network(inputs)
    if not np.isfinite(together).all():
        raise InputError(f"the {role} gives NaN or infinity for a training channel; check its weights")
    alone = np.concatenate([network(sample[None]) for sample in inputs])
    variation = energy(together - together.mean(axis=0)).sum()
    if energy(alone - together).sum() > ROUNDING**2 * variation + 1e-10 * energy(together).sum():
        raise InputError(
            f"the {role}'s output is random or depends on the other samples in its batch, which no UE or BS "
            "knows; call eval() on the model before exporting it, normalise each sample on its own, and give "
            "attention and recurrent layers batch_first=True"
        )
