"""Turns any model's paths into H: a sum over each tap's rays, then a sum over the taps."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from feedback.arrays import Array
from feedback.link import Grid
from feedback.numerics.phasors import phasor
from feedback.numerics.threads import map_rows

LIGHT_M_PER_S = 299_792_458.0
CACHE_BYTES = 2**19
"""Work is done in pieces of about this size, as allocating large arrays takes as long as the sums."""
DIRECT_PATHS = 128
"""With more paths and tones than this, an FFT is faster than a product over the paths."""

Speed = TypeVar("Speed", float, Array)


def max_doppler_hz(speed_kmh: Speed, carrier_ghz: float) -> Speed:
    """v · f/c: the Doppler shift of a ray that arrives from straight ahead of the user."""
    return speed_kmh / 3.6 * carrier_ghz * 1e9 / LIGHT_M_PER_S


def phase_progression(first: Array, step: Array, count: int, out: Array | None = None) -> Array:
    """first · stepᵐ for m = 0 to count − 1, such as a linear array's steering vectors.

    first: [k, ...], complex64. step: [...], of magnitude 1. Returns [count · k, ...], complex64.
    Each pass doubles the terms done, so an entry costs one product instead of a sine and a cosine.
    The error grows as `count` times that of `step`, so a long progression needs a complex128 step.
    """
    done = len(first)
    result = np.empty((count * done, *first.shape[1:]), np.complex64) if out is None else out
    result[:done] = first
    while done < len(result):
        new = result[done : 2 * done]
        np.multiply(result[: len(new)], step.astype(np.complex64, copy=False), out=new)
        done *= 2
        if done < len(result):
            step = step * step
    return result


@dataclass(frozen=True)
class Tones:
    """Evenly spaced tones, with number `count // 2` on the carrier."""

    count: int = 1
    spacing_hz: float = 0.0

    def response(self, delay_s: Array) -> Array:
        """exp(−j2πfτ) at baseband: [..., tap] to [..., subcarrier, tap]."""
        turns = -self.spacing_hz * delay_s.astype(np.float64, copy=False)
        first = phasor(-(self.count // 2) * turns)
        return np.moveaxis(phase_progression(first[None], np.exp(2j * np.pi * turns), self.count), 0, -2)

    def sum_paths(self, gain: Array, delay_s: Array, row: Array, rows: int) -> Array:
        """H(f) = Σ gain · exp(−j2πfτ) for channels with any number of paths: [rows, subcarrier, antenna].

        gain: [antenna, path]. delay_s: [path]. row: [path], ascending, the channel that a path belongs to.
        """
        if len(row) > DIRECT_PATHS * rows and self.count > DIRECT_PATHS:
            from linksim.channels.gridding import sum_by_fft

            return sum_by_fft(gain, self.spacing_hz * delay_s.astype(np.float64), row, rows, self.count)
        h = np.empty((rows, self.count, len(gain)), np.complex64)
        for out, (start, stop) in zip(h, pairwise(np.searchsorted(row, np.arange(rows + 1))), strict=True):
            np.matmul(self.response(delay_s[start:stop]), gain[:, start:stop].T, out=out)
        return h


def pieces(has_tap: Array, links: int) -> list[tuple[slice, slice]]:
    """Runs of that many links, and where their taps lie in a list of all links' taps.

    has_tap: [link, tap], bool.
    """
    first_tap = [0, *np.cumsum(has_tap.sum(axis=1)).tolist()]
    edges = [*range(0, len(has_tap), links), len(has_tap)]
    return [(slice(start, stop), slice(first_tap[start], first_tap[stop])) for start, stop in pairwise(edges)]


@dataclass(frozen=True)
class Multipath:
    """A `Trajectory` of plane waves between evenly spaced antennas, in taps that share a delay τ.

    H(f, t) = Σ gain · uᵏ · vᶜ · wʳ · exp(j2πνt) · exp(−j2πfτ), summed over taps and rays, at the UE's
    position k and the panel's column c and row r. A link is one user of one drop. Links differ in their
    number of taps, so the rays are kept in one list of the taps that exist, link after link.
    """

    gain: Array
    """[rx polarisation, tx polarisation, listed tap, ray], complex64: at the first antenna of each end."""
    steps: Array
    """[u/v/w, listed tap, ray], complex64: the phase from one position, column or row to the next."""
    doppler_hz: Array
    """[listed tap, ray]: ν."""
    has_tap: Array
    """[link, tap], bool."""
    delay_s: Array
    """[link, tap], or [tap] if all share them."""
    grid: Grid
    tones: Tones
    users: int = 1

    @cached_property
    def _response(self) -> Array:
        shape = (len(self.has_tap), self.tones.count, self.has_tap.shape[1])
        return np.broadcast_to(self.tones.response(self.delay_s), shape)

    @cached_property
    def _pieces(self) -> list[tuple[slice, slice]]:
        rays_per_link = self.doppler_hz.size / max(1, len(self.has_tap))
        link_bytes = 8 * (rays_per_link * (self.grid.rx + self.grid.tx) / 2 + self.grid.rx * self.grid.tx)
        return pieces(self.has_tap, max(1, int(CACHE_BYTES / link_bytes)))

    def at(self, time_s: float) -> Array:
        h = np.empty((len(self.has_tap), self.tones.count, self.grid.rx * self.grid.tx), np.complex64)
        response, all_pieces = self._response, self._pieces

        def fill(numbers: Array) -> Array:
            for links, taps in (all_pieces[number] for number in numbers):
                by_tap = _by_link(self._sum_rays(taps, time_s), self.has_tap[links])
                np.matmul(response[links, :, : by_tap.shape[1]], by_tap, out=h[links])
            return numbers

        map_rows(fill, np.arange(len(all_pieces)))
        return h.reshape(-1, self.users, *self.grid.shape)

    def _sum_rays(self, taps: slice, time_s: float) -> Array:
        """Some taps' matrices: [listed tap, rx · tx]."""
        panel, gain = self.grid.panel, self.gain[:, :, taps]
        ue_step, column_step, row_step = self.steps[:, taps]
        doppler = phasor(self.doppler_hz[taps] * np.float64(time_s)) if time_s else np.ones_like(ue_step)
        # As in a panel, the UE's antennas are numbered by polarisation first.
        positions = self.grid.rx // len(gain)
        ue = np.empty((len(gain), positions * gain.shape[1], *ue_step.shape), np.complex64)
        for first, antennas in zip(gain, ue, strict=True):
            phase_progression(first, ue_step, positions, out=antennas)
        column = phase_progression(doppler[None], row_step, panel.rows)
        bs = phase_progression(column, column_step, panel.columns)
        matrices: Array = ue.reshape(-1, *ue_step.shape).transpose(1, 0, 2) @ bs.transpose(1, 2, 0)
        return matrices.reshape(len(matrices), -1)


def _by_link(listed: Array, has_tap: Array) -> Array:
    """[listed tap, entry] to [link, tap, entry], with zeros in the gaps, up to the last tap in use."""
    if has_tap.all():
        return listed.reshape(*has_tap.shape, -1)
    link, tap = has_tap.nonzero()
    padded = np.zeros((len(has_tap), tap.max() + 1, listed.shape[1]), np.complex64)
    padded[link, tap] = listed
    return padded
