"""Superposition coding: a class's signature and the analog coefficients share all of the channel uses.

A signature has constant magnitude. Those of similar directions are alike, so the mistakes that noise causes
are mostly mild ones. The coefficients are spread evenly over the uses, which keeps the peaks low.
"""

import numpy as np

from feedback.arrays import Array, unit_norm
from feedback.numerics.power import equalise

TERMS = 4
OWN_SHARE = 0.07
"""The weight of a signature's random part, which keeps classes of nearly the same direction apart."""
GAIN_PRECISION = 150.0
"""1/variance of the factor by which a report is scaled, since its coefficients' energy varies."""


class Signatures:
    """Reports of whose energy the signature takes `share` on average.

    directions: the classes', [layer, class, tx]. powers: [use], the coefficients' mean energies, of sum 1.
    """

    def __init__(self, directions: Array, powers: Array, share: float) -> None:
        rng, (layers, classes, tx), uses = np.random.default_rng(38_211), directions.shape, len(powers)

        def gaussian(*shape: int) -> Array:
            parts = rng.standard_normal((*shape, 2), np.float32) * np.float32(0.5**0.5)
            return parts.view(np.complex64).reshape(shape)

        # For random a and b, conj(aᴴw) · bᴴw of two directions w correlate by exactly their SGCS.
        sums = (OWN_SHARE * TERMS * layers) ** 0.5 * gaussian(classes, uses)
        for _ in range(TERMS):
            first, second = directions @ gaussian(2, layers, tx, uses)
            sums += (first.conj() * second).sum(0)
        self._spreading = np.linalg.qr(gaussian(uses, uses)).Q
        # Everything is kept as it is before the spreading, where coefficient k has place k.
        self._signatures = share**0.5 * np.sign(sums) @ self._spreading.conj().T
        self._signature_powers = np.square(np.abs(self._signatures))
        self._amplitude = ((1 - share) * uses) ** 0.5
        self._interference = self._amplitude**2 * powers

    def modulate(self, number: Array, coefficients: Array) -> Array:
        """The reports of class numbers, [batch], and coefficients: [batch, 2 · use], of mean square 1."""
        symbols = self._signatures[number] + self._amplitude * coefficients
        values = unit_norm(symbols @ self._spreading).view(np.float32)
        return values * float(values.shape[1] ** 0.5)

    def despread(self, values: Array, noise_var: Array) -> tuple[Array, Array]:
        """The symbols, [batch, use], and their noise variance, [batch, 1], after an MMSE equaliser."""
        equalised, noise_var = equalise(values, noise_var)
        symbols = np.ascontiguousarray(equalised * 0.5**0.5, np.float32).view(np.complex64)
        return symbols @ self._spreading.conj().T, noise_var

    def log_likelihoods(self, symbols: Array, noise_var: Array) -> Array:
        """[batch, class], up to a constant per report. The coefficients count as Gaussian noise."""
        precision = 1 / (self._interference + noise_var)
        matches = (symbols * precision).view(np.float32) @ self._signatures.view(np.float32).T
        total: Array = 2 * matches - precision @ self._signature_powers.T
        return total

    def coefficients(self, symbols: Array, noise_var: Array, number: Array) -> tuple[Array, Array]:
        """What is left without these classes' signatures, and its noise variance.

        The signature also serves as a pilot for the factor by which the report was scaled.
        """
        precision, signature = 1 / (self._interference + noise_var), self._signatures[number]
        match = np.vecdot(signature, symbols * precision).real
        expected = np.vecdot(self._signature_powers[number], precision)
        gain = np.maximum((2 * match + GAIN_PRECISION) / (2 * expected + GAIN_PRECISION), 0.1)
        rest = symbols / gain[:, None] - signature
        return rest / self._amplitude, noise_var / self._amplitude**2
