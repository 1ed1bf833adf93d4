"""What a class leaves open, as analog coefficients. Vectors are [batch, layer, subband, tx], at broadside.

A sample less its cluster's mean is taken to delay taps, and to the cluster's principal directions. These
components are sparse, each sample in its own way, so they are modelled as a mixture of Gaussians: each of a
cluster's profiles gives every component a variance.

There are more components than coefficients, so several share one. The UE picks its likeliest profile, and
puts into each coefficient the component that is strongest there. The BS weighs the profiles by the
coefficients' powers and by a weak tag, and averages their linear MMSE estimates.
"""

from dataclasses import dataclass

import numpy as np

from feedback.arrays import Array

MOST_PROFILES, SAMPLES_PER_PROFILE, ROUNDS = 256, 32, 8
PRIOR_SAMPLES = 4
"""A profile leans towards its cluster's mean variances as if they were this many more samples."""
VARIANCE_FLOOR = 0.35
"""Variances far below this share of their mean hardly matter to the choice of a profile."""
LEAST_VARIANCE = 1e-7
TAG_USES, TAG_SHARE = 4, 0.04
"""The last coefficients are a random pattern that names the profile, with this share of the energy."""


@dataclass(frozen=True)
class Cluster:
    """What is learned of one cluster."""

    mean: Array
    """[layer, subband, tx]."""
    basis: Array
    """Orthonormal rows, [direction, tx]. Rows as long as a whole sample take the place of the taps too."""
    variances: Array
    """[profile, component]."""

    def components(self, vectors: Array) -> Array:
        """[batch, component]."""
        rest = vectors - self.mean
        if self._has_taps:
            rest = np.fft.fft(rest, axis=2, norm="ortho")
        components: Array = rest.reshape(-1, self.basis.shape[1]) @ self.basis.conj().T
        return components.reshape(len(vectors), -1)

    def vectors(self, components: Array) -> Array:
        rest = (components.reshape(-1, len(self.basis)) @ self.basis).reshape(-1, *self.mean.shape)
        vectors: Array = self.mean + (np.fft.ifft(rest, axis=2, norm="ortho") if self._has_taps else rest)
        return vectors

    @property
    def _has_taps(self) -> bool:
        return bool(self.basis.shape[1] == self.mean.shape[-1])


class AnalogCode:
    """One cluster's samples as `uses` coefficients, with an expected energy of 1."""

    def __init__(self, cluster: Cluster, uses: int) -> None:
        self._cluster, variances = cluster, cluster.variances
        self._places = places = uses - TAG_USES
        # The strongest components have a coefficient each, and the others take turns at the rest.
        rank, own = np.argsort(np.argsort(-variances.mean(0))), places // 4
        self._place = np.where(rank < own, rank, own + (rank - own) % (places - own))
        strongest = np.zeros((places, len(variances)), np.float32)
        np.maximum.at(strongest, self._place, variances.T)
        self._sent_variances = np.where(variances == strongest.T[:, self._place], variances, 0)
        self._scales = np.sqrt((1 - TAG_SHARE) / self._sent_variances.sum(1, keepdims=True))
        self._powers = self._fold(self._sent_variances * self._scales**2)
        turns = np.random.default_rng(0).random((len(variances), TAG_USES))
        self._tags = (np.sqrt(TAG_SHARE / TAG_USES) * np.exp(2j * np.pi * turns)).astype(np.complex64)

    @property
    def mean_powers(self) -> Array:
        """[use]."""
        return np.append(self._powers.mean(0), np.square(np.abs(self._tags[0])))

    def encode(self, vectors: Array) -> Array:
        """[batch, use]."""
        components = self._cluster.components(vectors)
        profile = _likeliest(np.square(np.abs(components)), self._cluster.variances)
        sent = np.where(self._sent_variances[profile] > 0, components, 0) * self._scales[profile]
        return np.hstack([self._fold(sent), self._tags[profile]])

    def decode(self, coefficients: Array, noise_var: Array) -> Array:
        """The vectors. noise_var: [batch], which is rounded to whole dB so that reports share their sums."""
        components = np.empty((len(coefficients), len(self._place)), np.complex64)
        noise_db = np.rint(10 * np.log10(noise_var))
        for level_db in np.unique(noise_db):
            rows = noise_db == level_db
            components[rows] = self._posterior_mean(coefficients[rows], 10 ** (level_db / 10))
        return self._cluster.vectors(components)

    def _posterior_mean(self, coefficients: Array, noise_var: float) -> Array:
        values, tag = np.hsplit(coefficients, [self._places])
        precisions = 1 / (self._powers + noise_var)
        misfits = np.square(np.abs(values)) @ precisions.T - np.log(precisions).sum(1)
        chances = chances_of(2 * (tag @ self._tags.conj().T).real / noise_var - misfits)
        gains = self._sent_variances * self._scales * precisions[:, self._place]
        components: Array = (chances @ gains) * values[:, self._place]
        return components

    def _fold(self, components: Array) -> Array:
        """Sums [batch, component] by coefficient: [batch, place]."""
        folded = np.zeros((self._places, len(components)), components.dtype)
        np.add.at(folded, self._place, components.T)
        return folded.T


def chances_of(log_weights: Array) -> Array:
    """The probabilities along the last axis. A floor keeps them clear of slow subnormal numbers."""
    weights = np.exp(np.maximum(log_weights - log_weights.max(-1, keepdims=True), -30))
    chances: Array = weights / weights.sum(-1, keepdims=True)
    return chances


def learn_cluster(members: Array, usual_members: float) -> Cluster:
    """The profiles are fitted by Lloyd's algorithm, from random members. All clusters get equally many."""
    mean = members.mean(0)
    rest = (members - mean).reshape(-1, members.shape[-1])
    basis = np.linalg.eigh(rest.T @ rest.conj()).eigenvectors.T[::-1]
    powers = np.square(np.abs(Cluster(mean, basis, np.empty(0)).components(members)))
    usual = powers.mean(0) + LEAST_VARIANCE
    profiles = min(MOST_PROFILES, max(1, int(usual_members / SAMPLES_PER_PROFILE)))
    variances = usual + np.random.default_rng(0).choice(powers, profiles) / 3
    for _ in range(ROUNDS):
        belongs = np.eye(profiles, dtype=np.float32)[_likeliest(powers, variances)].T
        variances = (belongs @ powers + PRIOR_SAMPLES * usual) / (
            belongs.sum(1, keepdims=True) + PRIOR_SAMPLES
        )
    return Cluster(mean, basis, variances)


def _likeliest(powers: Array, variances: Array) -> Array:
    """The profile, [batch], under which components of these powers, [batch, component], are likeliest."""
    floored = variances + VARIANCE_FLOOR * variances.mean()
    profile: Array = (powers @ (1 / floored).T + np.log(floored).sum(1)).argmin(1)
    return profile
