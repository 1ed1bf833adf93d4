"""An oversampled grid of beams and delays, on which a path between two DFT beams is still one peak."""

from dataclasses import dataclass

import numpy as np

from feedback.arrays import Array
from feedback.domain import AngularDelay, nearest_orthonormal


@dataclass(frozen=True, eq=False)
class FineGrid:
    """Interpolates complex images X to `rows` X `columns`ᵀ.

    Both matrices are [fine, coarse], complex64, with orthonormal columns, so the adjoint gives X back.
    None leaves an axis as it is. `columns` acts on each receive beam's taps where there are several tones.
    """

    coarse_shape: tuple[int, int]
    rows: Array | None = None
    columns: Array | None = None

    @classmethod
    def of(cls, domain: AngularDelay, factor: int) -> "FineGrid":
        """`factor` times finer in the BS's beams, and in the UE's beams or, with several tones, in delay."""
        if factor == 1:
            return cls(domain.shape)
        grid, panel = domain.grid, domain.grid.panel
        one_polarisation = np.kron(_finer_beams(panel.columns, factor), _finer_beams(panel.rows, factor))
        tx = np.kron(np.eye(panel.polarisations, dtype=np.complex64), one_polarisation)
        if grid.subcarriers == 1:
            return cls(domain.shape, _finer_beams(grid.rx, factor), tx)
        return cls(domain.shape, tx, _finer_taps(domain, factor))

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of a fine image."""
        rows, columns = (
            size if matrix is None else size // matrix.shape[1] * matrix.shape[0]
            for size, matrix in zip(self.coarse_shape, (self.rows, self.columns), strict=True)
        )
        return rows, columns

    @property
    def entries(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def redundancy(self) -> int:
        """The entries of a fine image over those of a coarse one."""
        return self.entries // (self.coarse_shape[0] * self.coarse_shape[1])

    def dense(self, axis: int) -> Array:
        """The interpolation along a whole axis of the image, [fine, coarse]."""
        size, matrix = self.coarse_shape[axis], (self.rows, self.columns)[axis]
        block = np.ones((1, 1), np.complex64) if matrix is None else matrix
        return np.kron(np.eye(size // block.shape[1], dtype=np.complex64), block)

    def along(self, axis: int, width: int) -> "FineGrid":
        """The grid of `width` vectors, side by side, that each run along this axis of the image."""
        size = self.coarse_shape[axis]
        return FineGrid((size, width), None if self.shape[axis] == size else self.dense(axis))

    def to_fine(self, images: Array) -> Array:
        """[batch, *`coarse_shape`] to [batch, *`shape`]."""
        if self.columns is not None:
            images = _along_columns(images, self.columns.T)
        return images if self.rows is None else self.rows @ images

    def to_coarse(self, images: Array) -> Array:
        """The adjoint of `to_fine`."""
        if self.rows is not None:
            images = self.rows.conj().T @ images
        return images if self.columns is None else _along_columns(images, self.columns.conj())

    def macc(self) -> int:
        """The real multiply-accumulates of either."""
        for_columns = 0 if self.columns is None else self.shape[1] * self.columns.shape[1]
        for_rows = 0 if self.rows is None else self.entries
        return 4 * self.coarse_shape[0] * (for_columns + for_rows)


def fine_entries(domain: AngularDelay, factor: int) -> int:
    """`FineGrid.of(domain, factor).entries`, without making the grid."""
    grid = domain.grid
    sizes = grid.panel.columns, grid.panel.rows, grid.rx if grid.subcarriers == 1 else domain.taps
    return int(domain.reals // 2 * factor ** sum(size > 1 for size in sizes))


def _along_columns(images: Array, matrix: Array) -> Array:
    product: Array = images.reshape(-1, len(matrix)) @ matrix
    return product.reshape(*images.shape[:2], -1)


def _finer_beams(antennas: int, factor: int) -> Array:
    """From the DFT's beams to `factor` times as many, with broadside in the middle of both.

    Phases are taken at the middle antenna, so that a path's peak has one phase over its whole width.
    """
    places = np.arange(antennas)
    beams = antennas * factor if antennas > 1 else 1
    on_antennas = np.fft.ifft(np.fft.ifftshift(np.eye(antennas), axes=0), axis=0, norm="ortho")
    padded = np.zeros((beams, antennas), complex)
    padded[places - antennas // 2] = on_antennas
    return np.fft.fftshift(np.fft.fft(padded, axis=0, norm="ortho"), axes=0).astype(np.complex64)


def _finer_taps(domain: AngularDelay, factor: int) -> Array:
    """From the domain's taps to `factor` times as many over the same delays, with phases at mid-band."""
    grid, factor = domain.grid, factor if domain.taps > 1 else 1
    delays = domain.first_tap + domain.tap_step * np.arange(domain.taps * factor) / factor
    filters = np.exp(2j * np.pi * np.outer(delays, grid.tone_places - grid.band_tones // 2) / grid.band_tones)
    return nearest_orthonormal(filters @ domain.delay_rows.conj().T)
