"""The turn that brings a precoder's strongest beam to broadside, and the code that sends that turn.

A turn multiplies each port by a phase, which shifts all beams alike. A network then always finds the
strongest beam in the same place, on its grid, and need not spend its values on it.
"""

from functools import cached_property

import numpy as np

from feedback.arrays import Array
from feedback.bits import ceil_log2
from feedback.link import Panel
from feedback.numerics.beams import turn_beams
from feedback.numerics.threads import map_chunks

CHUNK = 64
DESIGN_ENERGY = 16.0
"""The energy of a turn's codeword over N0 that the code is chosen for."""
LEAST_NOISE = np.float32(1e-2)
"""Allows for a peak limit's distortion, and keeps the likelihoods finite on an ideal uplink."""


class Turns:
    """A turn for each of the panel's DFT beams, oversampled four times in azimuth and twice in elevation."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.counts = (4 * panel.columns if panel.columns > 1 else 1, 2 * panel.rows if panel.rows > 1 else 1)
        self.count = self.counts[0] * self.counts[1]
        self.bits = ceil_log2(self.count)
        self.uses = self.bits + 1
        """The channel uses of a turn's codeword."""

    @cached_property
    def _beams(self) -> Array:
        """[turn, port of one polarisation], of norm 1."""
        return turn_beams(self._panel)

    def strongest(self, vectors: Array, count: int) -> Array:
        """The beams of most energy, the strongest first: [batch, count]. vectors: [batch, subband, tx]."""
        return np.argsort(-map_chunks(self._energy, CHUNK, vectors), axis=1, kind="stable")[:, :count]

    def _energy(self, vectors: Array) -> Array:
        """[batch, beam], over all subbands and polarisations."""
        rows = vectors.reshape(-1, self._beams.shape[1])
        squares = np.square((rows @ self._beams.conj().T).view(np.float32))
        by_part = squares.reshape(len(vectors), -1, 2 * self.count).sum(1)
        energy: Array = by_part[:, ::2] + by_part[:, 1::2]
        return energy

    def steering(self, turn: Array) -> Array:
        """Each port's phase factor, which takes broadside to the beam: [batch, tx]. Numbers wrap around."""
        beams = self._beams[turn % self.count]
        return np.tile(beams / np.abs(beams), self._panel.polarisations)

    @cached_property
    def codewords(self) -> Array:
        """[turn, 2 · use], float32, of mean square 1.

        Each use is exp(j2π(m k1/K1 + n k2/K2)) for the turn (k1, k2) of K1 by K2. Its (m, n) is the one that
        most lowers a union bound on the probability of error.
        """
        steps = np.indices(self.counts).reshape(2, -1).T
        phases = 2 * np.pi * (steps / self.counts) @ steps.T  # [(m, n), turn]
        closeness = np.exp(-DESIGN_ENERGY / self.uses * (1 - np.cos(phases)) / 2)
        risk, chosen = np.minimum(np.arange(self.count), 1.0), []
        for _ in range(self.uses):
            chosen.append(np.argmin((closeness @ risk).round(8)))  # rounding settles ties alike everywhere
            risk = risk * closeness[chosen[-1]]
        symbols = np.sqrt(2) * np.exp(1j * (phases[chosen].T + np.pi / 4))
        return np.ascontiguousarray(symbols, np.complex64).view(np.float32)

    def log_likelihoods(self, values: Array, noise_var: Array) -> Array:
        """[batch, turn], from a noisy codeword and that noise's variance, both [batch, 2 · use]."""
        weight = 1 / (noise_var + LEAST_NOISE)
        total: Array = (weight * values) @ self.codewords.T - weight @ np.square(self.codewords).T / 2
        return total
