"""The radio channel and the BS's equaliser. Each takes the symbols sent, [batch, use], complex64."""

from typing import NamedTuple

import numpy as np

from feedback.arrays import Array
from linksim.sionna_tables import delay_line
from linksim.streams import Draws
from linksim.uplink.settings import UplinkSettings

_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Equalised(NamedTuple):
    """What the BS knows of each channel use: [batch, use]."""

    symbols: Array
    """complex64: unbiased estimates of the symbols sent."""
    noise_var: Array
    """float32: the variance of their errors, from noise and from the error of the channel estimate."""
    shared_var: Array | None = None
    """float32: the part of that variance which all uses share, so that repetition does not lower it."""

    def part(self, uses: slice) -> "Equalised":
        return self._at((slice(None), uses))

    def of_reports(self, rows: Array | slice) -> "Equalised":
        return self._at((rows, slice(None)))

    def _at(self, index: tuple[Array | slice, slice]) -> "Equalised":
        shared_var = None if self.shared_var is None else self.shared_var[index]
        return Equalised(self.symbols[index], self.noise_var[index], shared_var)


class Noise(NamedTuple):
    """The noise and interference on each report, per use and antenna, for a signal of energy 1: [batch, 1].

    A single row serves all reports.
    """

    variance: Array
    measured: Array
    """What the BS takes that variance to be."""

    @classmethod
    def known(cls, variance: float) -> "Noise":
        return cls(np.array([[variance]]), np.array([[variance]]))

    @property
    def deviation(self) -> Array:
        return np.sqrt(self.variance).astype(np.float32)


class Awgn:
    def __call__(self, sent: Array, draws: Draws, noise: Noise) -> Equalised:
        received = sent + noise.deviation * draws.complex_normal("uplink noise", sent.shape[1])
        return Equalised(received, np.full(sent.shape, noise.measured, np.float32))


class Fading:
    """Fading that is constant over a report, and independent between reports and between BS antennas."""

    def __init__(self, settings: UplinkSettings, uses: int) -> None:
        self._settings = settings
        response, self._line_of_sight = _tap_responses(settings)
        tones = response.shape[1]
        # Steps of the golden ratio scatter any run of uses, and a value's repeats, evenly over the band.
        order = np.argsort(np.argsort(np.arange(uses) * _GOLDEN_RATIO % 1))
        used, self._tone_of_use = np.unique(_evenly(uses, tones)[order], return_inverse=True)
        self._at_data, self._at_pilots = response[:, used], response[:, _evenly(settings.pilots, tones)]
        self._lmmse = _Lmmse(self._at_pilots, self._at_data) if settings.estimation == "lmmse" else None

    def __call__(self, sent: Array, draws: Draws, noise: Noise) -> Equalised:
        h, estimate = self.channel(draws, noise)
        error_var, shared_var = self._lmmse.errors(noise.measured) if self._lmmse else np.zeros(2)
        # MRC, ĥᴴy/‖ĥ‖². The antennas' noises combine into one Gaussian, so that one is drawn.
        power = np.maximum(np.sum(estimate.real**2 + estimate.imag**2, axis=1), 1e-24)
        gain = (np.sum(estimate.conj() * h, axis=1) / power).astype(np.complex64)
        thermal, total, shared = (
            (variance / power).astype(np.float32).take(self._tone_of_use, axis=1)
            for variance in (noise.variance, noise.measured + error_var, shared_var)
        )
        added = np.sqrt(thermal) * draws.complex_normal("uplink noise", sent.shape[1])
        return Equalised(gain.take(self._tone_of_use, axis=1) * sent + added, total, shared)

    def channel(self, draws: Draws, noise: Noise) -> tuple[Array, Array]:
        """The channel and the BS's estimate of it, on the tones that carry data: [batch, antenna, tone]."""
        settings = self._settings
        taps = draws.complex_normal("uplink fading", settings.antennas, len(self._at_data)).astype(complex)
        if self._line_of_sight:
            taps[..., 0] = np.exp(1j * np.angle(taps[..., 0]))
        h = np.tensordot(taps, self._at_data, 1)
        if self._lmmse is None:
            return h, h
        added = draws.complex_normal("uplink pilot noise", settings.antennas, settings.pilots)
        pilots = np.tensordot(taps, self._at_pilots, 1) + noise.deviation[..., None] * added
        return h, self._lmmse.estimate(pilots, noise.measured)


def _tap_responses(settings: UplinkSettings) -> tuple[Array, bool]:
    """[tap, tone], for taps of unit variance, and whether tap 0 is a line of sight."""
    if settings.profile == "rayleigh":
        return np.ones((1, 1)), False
    table = delay_line(settings.profile)
    powers = 10 ** (np.array(table["powers"]) / 10)
    delays_s = np.array(table["delays"]) * settings.delay_spread_ns * 1e-9
    tones_hz = np.arange(settings.subcarriers) * settings.subcarrier_spacing_khz * 1e3
    turned = np.exp(-2j * np.pi * np.outer(delays_s, tones_hz))
    return np.sqrt(powers / powers.sum())[:, None] * turned, bool(table["los"])


def _evenly(count: int, tones: int) -> Array:
    """The tones of `count` uses that are spread evenly over the band."""
    return (2 * np.arange(count) + 1) * tones // max(2 * count, 1)


class _Lmmse:
    """The BS's channel estimator. `noise_var` is [batch or 1, 1].

    It works on the independent modes that the pilots see, which keeps it accurate at any SNR.
    """

    def __init__(self, at_pilots: Array, at_data: Array) -> None:
        left, self._gains, right = np.linalg.svd(at_pilots)
        self._modes, self._to_modes = left.conj().T @ at_data, right[: len(self._gains)].conj().T
        self._overlap = abs(self._modes @ self._modes.conj().T) ** 2

    def estimate(self, pilots: Array, noise_var: Array) -> Array:
        """From [batch, antenna, pilot] to [batch, antenna, tone]."""
        wiener = self._gains / (self._gains**2 + noise_var)
        in_modes = np.tensordot(pilots, self._to_modes, 1) * wiener[:, None]
        return np.tensordot(in_modes, self._modes[: len(self._gains)], 1)

    def errors(self, noise_var: Array) -> tuple[Array, Array]:
        """The estimate's error variance, and the part of it which the tones share: [batch or 1, tone]."""
        snr = np.pad(self._gains**2, (0, len(self._modes) - len(self._gains))) / noise_var
        known, unknown = snr / (1 + snr), 1 / (1 + snr)
        known_var, error_var = (share @ abs(self._modes) ** 2 for share in (known, unknown))
        # The correlation of ĥᴴ(h − ĥ) between two tones, averaged over all pairs; 1 in flat fading.
        correlation = np.vecdot(unknown @ self._overlap, known) / np.sqrt(known_var * error_var).sum(1) ** 2
        return error_var, correlation[:, None] * error_var
