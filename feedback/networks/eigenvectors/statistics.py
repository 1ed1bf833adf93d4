"""A Gaussian model of a network's codewords, by which the BS tells which signs they were scrambled with."""

from dataclasses import dataclass

import numpy as np

from feedback.arrays import Array, unit_norm

MOST_FACTORS = 32
LEAST_REST = 0.1
"""Codewords of a layer or a channel that the model was not fitted to must still find some room in it."""


@dataclass(frozen=True)
class CodewordStatistics:
    """A codeword of mean square 1 is mean + factors · x + white noise, for white Gaussian x."""

    mean: Array
    """[value]."""
    factors: Array
    """[value, factor]."""

    @staticmethod
    def shapes(values: int) -> dict[str, tuple[int, ...]]:
        """Of the stored arrays, in the order of the fields."""
        return {"codeword_mean": (values,), "codeword_factors": (values, min(MOST_FACTORS, values))}

    @classmethod
    def fit(cls, codewords: Array) -> "CodewordStatistics":
        """Probabilistic PCA (Tipping and Bishop, 1999) of [sample, value]."""
        x = unit_norm(codewords) * codewords.shape[1] ** 0.5
        centred = x - x.mean(0)
        powers, axes = np.linalg.eigh(centred.T @ centred / len(x))
        rest = powers[:-MOST_FACTORS].mean() if len(powers) > MOST_FACTORS else 0
        factors = axes[:, -MOST_FACTORS:] * np.sqrt(np.maximum(powers[-MOST_FACTORS:] - rest, 0))
        return cls(x.mean(0), factors)

    def log_likelihoods(self, values: Array, noise_var: Array, signs: Array) -> Array:
        """[batch, pattern], up to a constant for each sample: that of `values` times each pattern of signs.

        values, noise_var: [batch, value], which may be only the start of codewords. signs: [pattern, value].
        """
        mean, factors = self.mean[: values.shape[1]], self.factors[: values.shape[1]]
        rest = max(LEAST_REST, 1 - float(np.mean(mean**2 + np.square(factors).sum(1))))
        weight = 1 / (rest + noise_var)
        weighted = weight[..., None] * factors
        # Woodbury's identity leaves one small system for each sample, whatever the pattern.
        system = np.eye(factors.shape[1], dtype=np.float32) + factors.T @ weighted
        whitened = weighted @ np.linalg.inv(np.linalg.cholesky(system)).mT
        explained = signs @ (values[..., None] * whitened) - (mean @ whitened)[:, None]
        total: Array = (weight * values * mean) @ signs.T + np.vecdot(explained, explained) / 2
        return total
