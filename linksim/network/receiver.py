"""The UE's MMSE-IRC receiver: it whitens the interference and noise, and then equalises as in one cell.

With R = L Lᴴ their covariance on a tone, the receiver works on the channel L⁻¹H.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg  # noqa: F401  # Numba multiplies with SciPy's BLAS, whose threads can be limited once loaded
from numba import njit

from feedback.arrays import Array
from feedback.numerics.threads import map_rows
from linksim.downlink.kernels import inverse_cholesky, lmmse_sinr
from linksim.network.cells import Cells
from linksim.network.scheduler import Schedule

NOBODY = -1
"""In place of a user's place: its own sector is silent."""


class Receivers:
    """All users' receivers in one slot.

    h: [user, link, subcarrier, rx, tx], the channels of `cells.linked`, each of mean power 1 per entry.
    w: [sector, subband, tx, stream], the precoders that the sectors use in this slot.
    """

    def __init__(self, cells: Cells, h: Array, w: Array, subband_tones: int) -> None:
        self._cells, self._h, self._w, self._subband_tones = cells, h, _as_real(w), subband_tones
        self._is_active = np.asarray(w.any((2, 3)))
        self._noise: Array = cells.noise[:, None] + cells.weak_gain @ self._is_active
        """[user, subband]: thermal noise and the weak sectors."""

    def sinr(self, schedule: Schedule, layers: int) -> Array:
        """[user, subcarrier, layer], linear; zero where the user is not served."""

        def equalise(user: Array, subband: Array, place: Array) -> Array:
            whitened = self._whitened(layers)(user, subband, place)
            return lmmse_sinr(whitened, np.zeros(len(user), np.int64), np.ones(len(user)), layers)[0]

        sinr = np.zeros((*self._noise.shape, self._subband_tones, layers), np.float32)
        sinr[schedule.user, schedule.subband] = map_rows(
            equalise, schedule.user, schedule.subband, schedule.place
        )
        return self._by_tone(sinr)

    def whitening(self) -> Array:
        """L⁻¹ for noise and other sectors alone, as measured on a CSI-IM: [user, subcarrier, rx, rx]."""
        rx, (user, subband) = self._h.shape[3], np.indices(self._noise.shape).reshape(2, -1)
        matrices = map_rows(self._whitened(rx), user, subband, np.full(len(user), NOBODY))
        return self._by_tone(matrices.reshape(*self._noise.shape, -1, rx, rx))

    def _whitened(self, columns: int) -> Callable[[Array, Array, Array], Array]:
        links = self._cells.linked, self._cells.link_gain
        return partial(
            _whiten, self._h, *links, self._w, self._is_active, self._noise, self._subband_tones, columns
        )

    def _by_tone(self, by_subband: Array) -> Array:
        """From [user, subband, tone, ...] to [user, subcarrier, ...]."""
        return by_subband.reshape(len(by_subband), -1, *by_subband.shape[3:])[:, : self._h.shape[2]]


def _as_real(w: Array) -> Array:
    """[..., 2 · tx, 2 · stream], float32: a row of H, viewed as reals, times this is [Re HW, Im HW].

    BLAS has faster kernels for small real matrices than for complex ones.
    """
    *batch, tx, streams = w.shape
    real = np.empty((*batch, tx, 2, 2, streams), np.float32)
    real[..., 0, 0, :] = real[..., 1, 1, :] = w.real
    real[..., 0, 1, :], real[..., 1, 0, :] = w.imag, -w.imag
    return real.reshape(*batch, 2 * tx, 2 * streams)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _whiten(
    h: Array,
    linked: Array,
    link_gain: Array,
    w: Array,
    is_active: Array,
    noise: Array,
    subband_tones: int,
    columns: int,
    users: Array,
    subbands: Array,
    places: Array,
) -> Array:
    """L⁻¹HW for the streams of each grant's place, or L⁻¹ for `NOBODY`: [grant, tone, rx, column]."""
    _, links, subcarriers, rx, tx = h.shape
    streams = w.shape[3] // 2
    result = np.zeros((len(users), subband_tones, rx, columns), np.complex64)
    product = np.empty((subband_tones * rx, 2 * streams), np.float32)
    # Each interfering stream as it arrives, [tone · rx, stream]. Double precision keeps the noise in R beside
    # interference that is many orders of magnitude stronger.
    real, imag = np.empty((2, subband_tones * rx, links * streams))
    own = np.zeros((subband_tones * rx, columns), np.complex128)
    covariance, inverse = np.empty((rx, rx), np.complex128), np.empty((rx, rx), np.complex128)
    for grant, (user, subband, place) in enumerate(zip(users, subbands, places)):  # noqa: B905
        first = subband * subband_tones
        tones = min(subband_tones, subcarriers - first)
        rows, heard = tones * rx, 0
        for link in range(1 if place == NOBODY else 0, links):
            if is_active[linked[user, link], subband]:
                channel = h[user, link, first : first + tones].view(np.float32).reshape(rows, 2 * tx)
                np.dot(channel, w[linked[user, link], subband], product[:rows])
                amplitude = np.sqrt(link_gain[user, link])
                for row in range(rows):
                    to_real, to_imag, given = real[row, heard:], imag[row, heard:], product[row]
                    for stream in range(streams):
                        to_real[stream] = amplitude * given[stream]
                        to_imag[stream] = amplitude * given[streams + stream]
                heard += streams
        for row in range(rows):
            for column in range(columns):
                if place == NOBODY:
                    own[row, column] = row % rx == column
                else:  # the user's own streams are no interference
                    stream = place * columns + column
                    own[row, column] = complex(real[row, stream], imag[row, stream])
                    real[row, stream] = imag[row, stream] = 0

        for tone in range(tones):
            row = tone * rx
            for i in range(rx):
                for j in range(i + 1):
                    covariance[i, j] = _correlation(real, imag, row + i, row + j, heard)
                covariance[i, i] += noise[user, subband]
            inverse_cholesky(covariance, rx, noise[user, subband], inverse, 0)
            for i in range(rx):
                for column in range(columns):
                    entry = 0j
                    for j in range(i + 1):
                        entry += inverse[i, j] * own[row + j, column]
                    result[grant, tone, i, column] = entry
    return result


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _correlation(real: Array, imag: Array, i: int, j: int, count: int) -> complex:
    """Σ x_i x_j* over the first `count` streams."""
    re = im = 0.0
    for stream in range(count):
        re += real[i, stream] * real[j, stream] + imag[i, stream] * imag[j, stream]
        im += imag[i, stream] * real[j, stream] - real[i, stream] * imag[j, stream]
    return complex(re, im)
