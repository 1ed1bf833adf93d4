"""The UE's search for the report that decodes best. It needs a copy of the BS's decoder."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from feedback.arrays import Array, unit_norm
from feedback.networks.eigenvectors.image import EigenvectorImage

CORRECTIONS = 6
CORRECTION_STEP = 0.25
"""The share of the decoder's error that each correction adds to the encoder's input."""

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

    It tries the `turns` strongest beams at broadside. From the best, each correction moves the subbands' free
    phases to those of the decoded image, and gives the encoder more of what the decoder missed.
    """

    def tried(turn: Array, images: Array, correction: Array | float = 0.0) -> Candidate:
        codewords, decoded = round_trip(unit_norm(images + correction) * images[0].size ** 0.5)
        error = representation.error(np, decoded, images).reshape(len(h), -1).mean(1)
        return Candidate(*(part.reshape(len(h), -1) for part in (error, turn, images, codewords, decoded)))

    candidates = (tried(*turned) for turned in representation.layer_images_by_turn(h, turns))
    best = latest = reduce(Candidate.or_better, candidates)
    correction: Array | float = 0.0
    for _ in range(CORRECTIONS):
        images = representation.realigned(latest.images, latest.decoded)
        correction += CORRECTION_STEP * _missed(images, latest.decoded)
        latest = tried(latest.turn, images, correction)
        best = best.or_better(latest)
    return best.turn[:, 0], best.codewords.reshape(len(h) * representation.layers, -1)


def _missed(images: Array, decoded: Array) -> Array:
    """The part of each image that is orthogonal to the decoded one, whose scale means nothing."""
    flat, direction = images.reshape(len(images), -1), unit_norm(decoded.reshape(len(images), -1))
    missed: Array = flat - np.vecdot(flat, direction)[:, None] * direction
    return missed.reshape(images.shape)
