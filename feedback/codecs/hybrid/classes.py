"""The wideband directions that a report names one of. Vectors are [batch, layer, subband, tx].

Each class pairs a cluster with a turn. A cluster is a learned direction for channels whose strongest beam
points to broadside. A turn steers it to another DFT beam, and to another phase between the polarisations. All
turns share the clusters, so a few thousand classes are learned from little data.
"""

import numpy as np

from feedback.arrays import Array
from feedback.link import Panel
from feedback.numerics.beams import turn_beams
from feedback.numerics.subbands import aligned
from feedback.numerics.threads import map_chunks

CO_PHASES = np.array([1, 1j, -1, -1j], np.complex64)
CHUNK_MATCHES = 2**18
ROUNDS_PER_SPLIT = 4
"""Rounds of Lloyd's algorithm each time that the clusters have doubled."""


def turns_of(panel: Panel) -> Array:
    """Each port's phase factor: [co-phase, beam, tx]."""
    beams = np.sign(turn_beams(panel))
    if panel.polarisations == 1:
        return beams[None]
    return np.stack([np.hstack([beams, co_phase * beams]) for co_phase in CO_PHASES])


class Classes:
    """turns: [turn, tx]. centres: [cluster, layer, tx]. Class number = cluster · turns + turn."""

    def __init__(self, turns: Array, centres: Array) -> None:
        self.turns, self.centres = turns, _unit(centres)
        directions = self.centres.swapaxes(0, 1)[:, :, None] * turns
        self.directions: Array = directions.reshape(len(directions), -1, turns.shape[1])
        """[layer, class, tx], of unit norm."""
        self._filters = self.directions.conj().mT

    def nearest(self, vectors: Array) -> Array:
        """The number of the class with the highest SGCS, summed over the layers: [batch]."""

        def of_chunk(chunk: Array) -> Array:
            matches = chunk.swapaxes(0, 1).reshape(layers, -1, tx) @ self._filters
            powers = np.square(np.abs(matches)).reshape(layers, len(chunk), subbands, -1)
            number: Array = powers.sum((0, 2)).argmax(1)
            return number

        _, layers, subbands, tx = vectors.shape
        return map_chunks(of_chunk, 1 + CHUNK_MATCHES // (subbands * self._filters[:, 0].size), vectors)

    def at_broadside(self, vectors: Array, number: Array) -> tuple[Array, Array]:
        """Each sample's cluster, and the sample turned back by its class's turn and aligned to the centre."""
        cluster, turn = np.divmod(number, len(self.turns))
        return cluster, aligned(vectors * self.turns[turn, None, None].conj(), self.centres[cluster, :, None])

    def best_guess(self, number: Array, chances: Array) -> Array:
        """The directions, [batch, layer, tx], of the highest mean SGCS over classes with these chances.

        chances: [batch, class]. It is found by power iteration, from the likeliest class's `number`.
        """
        guess = self.directions[:, number]
        for _ in range(2):
            guess = _unit(((guess @ self._filters) * chances) @ self.directions)
        return guess.swapaxes(0, 1)


def learn_classes(vectors: Array, turns: Array, clusters: int) -> Classes:
    """Lloyd's algorithm from one cluster. The commonest clusters split until there are enough."""
    rng, (_, layers, _, tx) = np.random.default_rng(0), vectors.shape
    classes = Classes(turns, np.ones((1, layers, tx), np.complex64))
    while True:
        for _ in range(ROUNDS_PER_SPLIT):
            cluster, members = classes.at_broadside(vectors, classes.nearest(vectors))
            sums = classes.centres.copy()  # which keeps a cluster that has no members
            np.add.at(sums, cluster, members.sum(2))
            classes = Classes(turns, sums)
        centres = classes.centres
        if len(centres) == clusters:
            return classes
        commonest = np.argsort(-np.bincount(cluster, minlength=len(centres)))[: clusters - len(centres)]
        examples = _unit(members[rng.integers(len(members), size=len(commonest))].sum(2))
        classes = Classes(turns, np.concatenate([centres, centres[commonest] + examples / 2]))


def _unit(x: Array) -> Array:
    scaled: Array = x / (np.linalg.norm(x, axis=-1, keepdims=True) + np.float32(1e-18))
    return scaled
