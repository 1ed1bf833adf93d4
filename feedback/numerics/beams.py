"""The oversampled DFT beams of a panel (TS 38.214, clause 5.2.2.2.1)."""

import numpy as np

from feedback.arrays import Array
from feedback.link import Panel


def oversampling(panel: Panel) -> tuple[int, int]:
    """(O1, O2): four beams per element along each axis that has more than one."""
    return 4 if panel.columns > 1 else 1, 4 if panel.rows > 1 else 1


def dft_matrix(size: int, factor: int = 1) -> Array:
    """exp(j2π · row · column / rows), [factor · size, size], complex128: an oversampled inverse DFT."""
    steps = np.outer(np.arange(factor * size), np.arange(size))
    matrix: Array = np.exp(2j * np.pi * steps / (factor * size))
    return matrix


def dft_beams(panel: Panel) -> Array:
    """The beams of one polarisation, [O1 · columns, O2 · rows, columns · rows], complex64, unit norm."""
    along_columns, along_rows = map(dft_matrix, (panel.columns, panel.rows), oversampling(panel))
    beams = np.kron(along_columns, along_rows) / np.sqrt(panel.columns * panel.rows)
    shaped: Array = beams.reshape(len(along_columns), len(along_rows), -1).astype(np.complex64)
    return shaped


def turn_beams(panel: Panel) -> Array:
    """The beams that a precoder is turned by: [beam, port of one polarisation], of norm 1.

    Rows are few, so every other beam in elevation will do.
    """
    return dft_beams(panel)[:, ::2].reshape(-1, panel.columns * panel.rows)
