"""The angular-delay domain, in which channels are sparse."""

import math
import zlib
from functools import lru_cache
from typing import Any

import numpy as np

from feedback.arrays import Array
from feedback.link import Grid
from feedback.settings import InputError

DEFAULT_TAPS = 32
"""The taps of the papers' image."""
CYCLIC_PREFIX_US = 4.7
"""The normal cyclic prefix at 15 kHz, the longest in NR (TS 38.211, clause 5.3.1)."""
MOST_RESOURCE_BLOCKS = 275
"""A grid of no more tones than this may have one per resource block, and then any tap can hold a path."""
MARGIN = 1 / 16
"""Paths near a window's end leak most, so it ends this share later than the longest delay."""
SPARE_TAPS = 10
"""A window has this many more taps than it is long, which holds a path's leakage below −45 dB."""
MOST_MATRIX_TAPS = 128
"""For more DFT taps than this, an FFT is faster than a matrix."""


def _beams(antennas: int) -> Array:
    """The unitary DFT, [beam, antenna], with broadside in the middle row."""
    return np.fft.fftshift(np.fft.fft(np.eye(antennas), norm="ortho"), axes=0)


@lru_cache(maxsize=4)
def _delay_rows(grid: Grid, first_tap: int, taps: int, tap_step: float) -> Array:
    """The orthonormal rows nearest the matched filters of the taps' delays: [tap, subcarrier], complex64."""
    delays = first_tap + tap_step * np.arange(taps)
    filters = np.exp(2j * np.pi * np.outer(delays, grid.tone_places) / grid.band_tones)
    if tap_step == 1 and grid.tone_numbers is None:
        rows: Array = (filters / math.sqrt(grid.subcarriers)).astype(np.complex64)
        return rows
    return nearest_orthonormal(filters)


def nearest_orthonormal(matrix: Array) -> Array:
    """The polar factor U Vᴴ of a matrix U S Vᴴ, complex64. It spans what the matrix spans."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    factor: Array = (left @ right).astype(np.complex64)
    return factor


def _longest_delay_taps(grid: Grid) -> int:
    """The latest delay at which a path is expected."""
    if grid.spacing_khz is not None:
        return math.ceil(CYCLIC_PREFIX_US * 1e-3 * grid.spacing_khz * grid.band_tones)
    if grid.band_tones <= MOST_RESOURCE_BLOCKS:
        return grid.band_tones
    return max(64, grid.band_tones // 8)


class AngularDelay:
    """Unitary DFTs over both arrays and over the tones, of which the first `taps` delay taps are kept.

    With one tone this is the beamspace, [rx beam, tx beam]. Otherwise it is [tx beam, rx beam · tap], which
    for one receive antenna is CsiNet's [angle, tap]. The rows of the transform are always orthonormal: where
    the tones have gaps, or `tap_step` puts the taps closer than a DFT's, they are made so.
    """

    def __init__(self, grid: Grid, taps: int | None = None, *, tap_step: float = 1.0) -> None:
        self.grid = grid
        self.taps = taps or grid.delay_taps or min(grid.subcarriers, DEFAULT_TAPS)
        if self.taps > grid.subcarriers:
            raise InputError(f"taps = {self.taps} exceeds the channel's {grid.subcarriers} tones; use fewer")
        self.tap_step = tap_step
        self.shape = (grid.rx, grid.tx) if grid.subcarriers == 1 else (grid.tx, grid.rx * self.taps)
        self.beam_axes = (0, 1) if grid.subcarriers == 1 else (0,)
        # The first path leaks into negative taps, so a few are kept unless the data's convention says no.
        self.first_tap = 0 if grid.delay_taps else -(self.taps // 8)
        self._is_dft = tap_step == 1 and grid.tone_numbers is None
        self._by_fft = self._is_dft and self.taps > MOST_MATRIX_TAPS
        panel = grid.panel
        tx = np.kron(np.eye(panel.polarisations), np.kron(_beams(panel.columns), _beams(panel.rows)))
        self.tx_rows = tx.astype(np.complex64)
        """The transform over the BS's ports: [beam, tx], unitary."""
        self._rx = _beams(grid.rx).astype(np.complex64)

    @classmethod
    def for_codec(cls, grid: Grid, taps: int | None = None) -> "AngularDelay":
        """The domain that a built-in codec works in, given its `taps` key.

        Unless that key or the grid fixes the taps, it drops nothing that matters. It has all taps, or, where
        that saves half of them, a window that holds the cyclic prefix. The window's taps are oversampled, so
        they span the Slepian sequences, and a path between two taps does not leak out as from a DFT's.
        """
        if taps or grid.delay_taps:
            return cls(grid, taps)
        # An eighth of the taps lies before zero delay, and a margin after the longest delay.
        length = _longest_delay_taps(grid) * (1 + MARGIN)
        taps = max(math.ceil((length + SPARE_TAPS) * 8 / 7), DEFAULT_TAPS)
        if 2 * taps >= grid.subcarriers:
            return cls(grid, grid.subcarriers)
        return cls(grid, taps, tap_step=(taps - SPARE_TAPS) / (taps - 1))

    @property
    def delay_rows(self) -> Array:
        """The transform over the tones: [tap, subcarrier], complex64, orthonormal rows."""
        return _delay_rows(self.grid, self.first_tap, self.taps, self.tap_step)

    def trained_for(self) -> dict[str, Any]:
        """What weights depend on: the number of taps and, unless they are a plain DFT's, their basis."""
        if self._is_dft:
            return {"taps": self.taps}
        gaps = zlib.crc32(repr(self.grid.tone_places.tolist()).encode())
        return {"taps": self.taps, "delay_basis": f"step {self.tap_step:.6f}, tones {gaps:08x}"}

    @property
    def reals(self) -> int:
        """The number of real values in one sample."""
        return 2 * self.shape[0] * self.shape[1]

    def forward(self, h: Array) -> Array:
        """h: [batch, subcarrier, rx, tx]. Returns [batch, *shape], complex64."""
        tones, rx, tx = self.grid.shape
        g = h if tones == 1 else self._to_taps(h.reshape(-1, tones, rx * tx))
        g = (g.reshape(-1, tx) @ self.tx_rows.T).reshape(-1, self.taps, rx, tx)
        g = np.tensordot(g, self._rx, (2, 1))  # [batch, tap, tx, rx]
        order = (0, 3, 2, 1) if tones == 1 else (0, 2, 3, 1)
        return np.ascontiguousarray(g.transpose(order)).reshape(-1, *self.shape)

    def inverse(self, g: Array) -> Array:
        """The adjoint of `forward`: the channel whose dropped taps are zero."""
        tones, rx, tx = self.grid.shape
        g = g.transpose(0, 2, 1) if tones == 1 else g
        h = np.tensordot(g.reshape(-1, tx, rx, self.taps), self._rx.conj(), (2, 0))  # [batch, tx, tap, rx]
        h = np.tensordot(h, self.tx_rows.conj(), (1, 0)).reshape(-1, self.taps, rx * tx)
        return (h if tones == 1 else self._to_tones(h)).reshape(-1, tones, rx, tx)

    def to_image(self, h: Array) -> Array:
        """`forward` as a real image, [batch, *shape, re/im], float32."""
        return self.forward(h).astype(np.complex64, copy=False)[..., None].view(np.float32)

    def from_image(self, image: Array) -> Array:
        """The channel of an image, which may be flat: [batch, reals]."""
        g = np.ascontiguousarray(image, np.float32).reshape(-1, *self.shape, 2).view(np.complex64)
        return self.inverse(g[..., 0])

    def _to_taps(self, h: Array) -> Array:
        """[batch, subcarrier, antenna] to [batch, tap, antenna]."""
        if self._by_fft:
            return np.fft.ifft(h, axis=1, norm="ortho")[:, self.first_tap + np.arange(self.taps)]
        taps: Array = self.delay_rows @ h
        return taps

    def _to_tones(self, g: Array) -> Array:
        """The adjoint of `_to_taps`."""
        if self._by_fft:
            all_taps = np.zeros((len(g), self.grid.subcarriers, g.shape[2]), g.dtype)
            all_taps[:, self.first_tap + np.arange(self.taps)] = g
            return np.fft.fft(all_taps, axis=1, norm="ortho")
        tones: Array = self.delay_rows.conj().T @ g
        return tones
