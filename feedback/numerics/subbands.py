"""What the codecs that send each subband's eigenvectors share. Here they are [batch, layer, subband, tx]."""

import math

import numpy as np

from feedback.arrays import Array
from feedback.domain import DEFAULT_TAPS, AngularDelay, nearest_orthonormal
from feedback.link import Link
from feedback.messages import Estimate
from feedback.numerics.eigen import orthonormal, subband_eigenvectors


def by_layer(h: Array, link: Link) -> Array:
    """The eigenvectors of h, [batch, subcarrier, rx, tx], scaled to a norm of 1 per layer."""
    eigenvectors, _ = subband_eigenvectors(h, link.subband_tones, link.layers)
    scaled: Array = np.multiply(eigenvectors.transpose(0, 3, 1, 2), link.subbands**-0.5, order="C")
    return scaled


def as_estimate(vectors: Array) -> Estimate:
    """Vectors of any size, zero too, as each subband's orthonormal eigenvectors."""
    return Estimate(eigenvectors=orthonormal(vectors.swapaxes(1, 2)).swapaxes(2, 3))


def aligned(vectors: Array, reference: Array) -> Array:
    """Each vector rotated to the phase nearest its reference, which leaves it as good a precoder."""
    product = np.vecdot(vectors, reference)[..., None] + np.float32(1e-18)
    rotated: Array = vectors * (product / np.abs(product))
    return rotated


def wideband(vectors: Array) -> Array:
    """Roughly the direction that a layer's subbands share, [..., 1, tx], by power iteration."""
    direction = vectors[..., vectors.shape[-2] // 2, None, :]
    for _ in range(3):
        direction = np.vecdot(vectors, direction)[..., None, :] @ vectors
        direction /= np.linalg.norm(direction, axis=-1, keepdims=True)
    return direction


def delay_span(link: Link) -> int:
    """The delay taps, centred on 0, that hold eigenvectors once they are aligned to their strongest path."""
    taps = link.grid.delay_taps or max(AngularDelay.for_codec(link.grid).taps, DEFAULT_TAPS)
    return min(link.subbands, 2 * taps)


def subband_places(link: Link) -> Array:
    """Each subband's place in the band, in subbands: its number, plus the gaps that come before its tones."""
    skipped = link.grid.tone_places - np.arange(link.grid.subcarriers)
    subband = np.arange(link.grid.subcarriers) // link.subband_tones
    mean_skipped = np.bincount(subband, skipped) / np.bincount(subband)
    places: Array = np.arange(link.subbands) + mean_skipped / link.subband_tones
    return places


def delay_basis(link: Link, taps: int) -> Array:
    """The delay taps around 0, as orthonormal columns: [subband, tap], complex64."""
    places = subband_places(link)
    turns = np.outer(places, np.arange(taps) - taps // 2) / (places[-1] - places[0] + 1)
    waves = np.exp(2j * np.pi * turns) / math.sqrt(link.subbands)
    return waves.astype(np.complex64) if link.grid.tone_numbers is None else nearest_orthonormal(waves)


def eigenvector_macc(link: Link) -> int:
    """Real multiply-accumulates of each subband's smaller Gram matrix, and of its n³ eigendecomposition."""
    small, large = sorted((min(link.subband_tones, link.grid.subcarriers) * link.grid.rx, link.grid.tx))
    return 4 * link.subbands * (small**2 * large + small**3)
