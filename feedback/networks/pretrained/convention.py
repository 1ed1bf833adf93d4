"""CsiNet's convention (Wen, Shih and Jin, 2018), which most published CSI networks follow.

An image is [batch, re/im, angle, tap], float32, in [0, 1] and centred on 0.5. Its first tap is at zero delay.
"""

from dataclasses import replace

import numpy as np

from feedback.arrays import Array
from feedback.domain import AngularDelay
from feedback.link import Grid

OFFSET = 0.5


def csinet_domain(grid: Grid, taps: int | None = None) -> AngularDelay:
    """The transform of such images: by default the data's own number of taps, or else up to 32."""
    return AngularDelay(replace(grid, delay_taps=AngularDelay(grid, taps).taps))


def peak(g: Array) -> Array:
    """The largest magnitude of each sample. g: [batch, angle, tap], complex. Returns [batch]."""
    largest: Array = np.abs(g).max(axis=(1, 2))
    return largest


def sample_gains(g: Array, gain: float) -> Array:
    """The gain that `csinet_images` gives each sample, [batch]."""
    gains: Array = np.minimum(gain, OFFSET / np.maximum(peak(g), 1e-30)).astype(np.float32)
    return gains


def csinet_images(g: Array, gain: float = np.inf) -> Array:
    """0.5 + gain · g, with a lower gain for any sample whose largest magnitude would pass 0.5.

    g: [batch, angle, tap], complex64. By default every sample reaches 0.5, as in CsiNet's data.
    """
    images = np.stack([g.real, g.imag], axis=1, dtype=np.float32)
    images *= sample_gains(g, gain)[:, None, None, None]
    images += OFFSET
    return images


def without_offset(images: Array) -> Array:
    """Images as complex matrices, at the scale that they have: [batch, angle, tap], complex64."""
    g = np.empty((len(images), *images.shape[2:]), np.complex64)
    g.real, g.imag = images[:, 0] - OFFSET, images[:, 1] - OFFSET
    return g
