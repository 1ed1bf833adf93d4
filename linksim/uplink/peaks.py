"""The UE's last step before the air, which is the same for bits and values: the peak limit."""

import numpy as np

from feedback.arrays import Array, ceil_div
from feedback.numerics.waveform import limit_peaks, papr

CHUNK_USES = 2**14
"""The oversampled waveform of this many uses stays in the cache."""


def within_limit(symbols: Array, limit_db: float | None) -> tuple[Array, Array]:
    """The symbols as they are sent, [batch, use], complex64, and their waveform's linear PAPR, [batch]."""
    reports, ratios = symbols.copy().view(np.float32), np.full(len(symbols), np.nan, np.float32)
    rows = ceil_div(CHUNK_USES, max(symbols.shape[1], 1))
    for first in range(0, len(reports) if reports.size else 0, rows):
        chunk, ratio = reports[first : first + rows], ratios[first : first + rows]
        ratio[:] = papr(chunk)
        if limit_db is not None and (too_high := ratio > 10 ** (limit_db / 10)).any():
            chunk[too_high] = limit_peaks(chunk[too_high], limit_db)
            ratio[too_high] = papr(chunk[too_high])
    return reports.view(np.complex64), ratios
