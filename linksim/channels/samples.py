"""A channel model's draws as numbered samples, for a codec to learn from."""

from functools import lru_cache

import numpy as np

from feedback.arrays import Array
from linksim.channels.base import ChannelModel, at_unit_power
from linksim.streams import Split, Streams


class Samples:
    """Each drop and user's channel at time 0, without path loss."""

    def __init__(self, model: ChannelModel, seed: int) -> None:
        self._model, self._seed = model, seed
        self._block = lru_cache(maxsize=2)(self._draw_block)

    def size(self, split: Split) -> int | None:
        """How many different samples there are; None for no end."""
        drops = self._model.drops(split)
        return None if drops is None else drops * self._model.settings.users

    def take(self, split: Split, start: int, count: int) -> Array:
        """Samples from number `start`: [count, subcarrier, rx, tx]. After the last one they repeat."""
        size, block_rows = self.size(split), self._model.block_drops * self._model.settings.users
        samples = np.empty((count, *self._model.grid.shape), np.complex64)
        done = 0
        while done < count:
            block, row = divmod((start + done) % size if size else start + done, block_rows)
            part = self._block(split, block)[row : row + count - done]
            samples[done : done + len(part)] = part
            done += len(part)
        return samples

    def _draw_block(self, split: Split, block: int) -> Array:
        h, _ = at_unit_power(self._model.draw(Streams(self._seed, split), block), 0)
        return h.reshape(-1, *self._model.grid.shape)
