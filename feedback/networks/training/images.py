"""The training set of a network: images, drawn as they are first needed."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from feedback.arrays import Array
from feedback.fitting import Training
from feedback.networks.training.recipe import Recipe

CHUNK, CHUNK_ENTRIES = 128, 2**23  # the most channels, and entries of channels, drawn at once

ToImages = Callable[[Array, int], Array]
"""From a chunk of channels and its `place_in_round`."""


def place_in_round(first: int, chunk_size: int) -> int:
    """The place of sample number `first` in its round, in which the samples show a list of layers in turn.

    A round is one chunk, but at least `CHUNK` samples, so that small chunks get through the list too.
    """
    return first % max(chunk_size, CHUNK)


class ImageSet:
    """Sample number n is the same image in every run, whatever was asked for before.

    any_phase: whether an image is as likely at any phase. `fast` then gives each a random one at every use.
    """

    def __init__(
        self,
        training: Training,
        to_image: ToImages,
        recipe: Recipe,
        entries: int,
        any_phase: bool = True,
    ) -> None:
        self._random_phases = any_phase and not recipe.paper
        self._size = max(1, min(CHUNK, CHUNK_ENTRIES // entries))
        self._training, self._to_image, self._recipe = training, to_image, recipe
        self._chunks: dict[int, Array] = {}
        self._order = lru_cache(maxsize=2)(self._shuffle)

    def _shuffle(self, epoch: int) -> Array:
        size = self._recipe.set_size
        return np.random.default_rng(epoch).permutation(size) if epoch else np.arange(size)

    def _image(self, number: int) -> Array:
        epoch, place = divmod(number, self._recipe.set_size)
        chunk, row = divmod(int(self._order(epoch)[place]), self._size)
        if chunk not in self._chunks:
            first = chunk * self._size
            h = self._training.channels(first, self._size)
            self._chunks[chunk] = self._to_image(h, place_in_round(first, self._size))
        image: Array = self._chunks[chunk][row]
        return image

    def take(self, start: int, count: int) -> Array:
        """[count, rows, columns, re/im]."""
        images = np.stack([self._image(number) for number in range(start, start + count)])
        if self._random_phases:
            turns = np.random.default_rng(start).random((count, 1, 1, 1))
            images.view(np.complex64)[...] *= np.exp(2j * np.pi * turns).astype(np.complex64)
        return images
