"""The UE's search for the report that decodes best. It needs a copy of the BS's decoder."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from feedback.arrays import Array
from feedback.networks.eigenvectors.image import EigenvectorImage

REALIGNMENTS = 2

RoundTrip = Callable[[Array], tuple[Array, Array]]
"""From images to their codewords, and to the images that the BS would make of those."""


class Candidate(NamedTuple):
    """One report for each sample. Every field is flat, [batch, n], with the layers side by side."""

    error: Array
    turn: Array
    images: Array
    codewords: Array
    decoded: Array

    def or_better(self, other: "Candidate") -> "Candidate":
        better = other.error < self.error
        return Candidate(*(np.where(better, b, a) for a, b in zip(self, other, strict=True)))


def best_report(
    representation: EigenvectorImage, round_trip: RoundTrip, h: Array, turns: int
) -> tuple[Array, Array]:
    """The turn, [batch], and the codewords, [batch · layer, value], with the highest SGCS over the layers.

    It tries the `turns` strongest beams at broadside, and then moves the subbands' free phases to those of
    the best decoded image. All these images stand for the same precoders, but are quantised differently.
    """

    def tried(turn: Array, images: Array) -> Candidate:
        codewords, decoded = round_trip(images)
        error = representation.error(np, decoded, images).reshape(len(h), -1).mean(1)
        return Candidate(*(part.reshape(len(h), -1) for part in (error, turn, images, codewords, decoded)))

    candidates = (tried(*turned) for turned in representation.layer_images_by_turn(h, turns))
    best = latest = reduce(Candidate.or_better, candidates)
    for _ in range(REALIGNMENTS):
        latest = tried(latest.turn, representation.realigned(latest.images, latest.decoded))
        best = best.or_better(latest)
    return best.turn[:, 0], best.codewords.reshape(len(h) * representation.layers, -1)
