"""Several channel models in fixed shares, for a codec to train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from feedback.arrays import Array
from feedback.link import Grid
from linksim.channels.base import ChannelModel, ChannelSettings
from linksim.channels.samples import Samples
from linksim.streams import Split, Streams

ROUND_DROPS = 10_000
"""The order of the models repeats after about this many drops."""


@dataclass(frozen=True)
class _Still:
    h: Array

    def at(self, time_s: float) -> Array:
        return self.h


class Mixture(ChannelModel):
    """Still, single users. The models take turns, so that any batch of drops holds each in its share."""

    def __init__(self, models: Sequence[ChannelModel], shares: Sequence[float]) -> None:
        super().__init__(ChannelSettings(model="mixture"))
        self._models = models
        self._per_round = np.maximum(1, np.round(ROUND_DROPS * np.array(shares) / sum(shares))).astype(int)
        # Each model's turns are spread evenly over a round.
        when = np.concatenate([(np.arange(count) + 0.5) / count for count in self._per_round])
        self._turns = np.repeat(np.arange(len(models)), self._per_round)[np.argsort(when, kind="stable")]
        self._samples = lru_cache(maxsize=1)(self._samples_with_seed)

    @property
    def grid(self) -> Grid:
        return self._models[0].grid

    def drops(self, split: Split) -> None:
        """A mixture has no end, since a file's drops repeat. Each model must have the split."""
        for model in self._models:
            model.drops(split)

    def draw(self, streams: Streams, block: int) -> _Still:
        rounds, place = divmod(block * self.block_drops, len(self._turns))
        used = rounds * self._per_round + np.bincount(self._turns[:place], minlength=len(self._models))
        turns = self._turns.take(place + np.arange(self.block_drops), mode="wrap")
        h = np.empty((self.block_drops, 1, *self.grid.shape), np.complex64)
        for number, samples in enumerate(self._samples(streams.seed)):
            drops = np.flatnonzero(turns == number)
            h[drops, 0] = samples.take(streams.split, int(used[number]), len(drops))
        return _Still(h)

    def _samples_with_seed(self, seed: int) -> list[Samples]:
        """Each model has a seed of its own, or two alike would draw the same users."""
        count = len(self._models)
        return [Samples(model, seed * count + number) for number, model in enumerate(self._models)]
