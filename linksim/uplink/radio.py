"""The radio channel and the BS's equaliser.

Each is called with the symbols sent, [batch, use], complex64. It returns unbiased estimates of them, and the
variance that the BS believes their errors to have, [batch, use], float32.
"""

import numpy as np

from feedback.arrays import Array
from linksim.streams import Draws
from linksim.uplink.settings import UplinkSettings
from linksim.uplink.tables import tdl_taps

_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Awgn:
    def __init__(self, settings: UplinkSettings) -> None:
        self._noise_var = settings.noise_var

    def __call__(self, sent: Array, draws: Draws) -> tuple[Array, Array]:
        noise = draws.complex_normal("uplink noise", sent.shape[1])
        return sent + self._noise_var**0.5 * noise, np.full(sent.shape, self._noise_var, np.float32)


class Fading:
    """Fading that is constant over a report, and independent between reports and between BS antennas."""

    def __init__(self, settings: UplinkSettings, uses: int) -> None:
        self._settings = settings
        if settings.profile == "rayleigh":
            tones, delays, powers, self._line_of_sight = 1, np.zeros(1), np.ones(1), False
        else:
            tones = settings.subcarriers
            delays, powers, self._line_of_sight = tdl_taps(settings.profile)
        turns_per_tone = delays * settings.delay_spread_ns * settings.subcarrier_spacing_khz * 1e-6
        response = np.sqrt(powers)[:, None] * np.exp(-2j * np.pi * np.outer(turns_per_tone, np.arange(tones)))

        # Steps of the golden ratio scatter any run of uses, and a value's repeats, evenly over the band.
        order = np.argsort(np.argsort(np.arange(uses) * _GOLDEN_RATIO % 1))
        used, self._tone_of_use = np.unique(_evenly(uses, tones)[order], return_inverse=True)
        at_data, at_pilots = response[:, used], response[:, _evenly(settings.pilots, tones)]

        # LMMSE on the taps, which have unit variance. Through the SVD it stays accurate at any SNR.
        left, gains, right = np.linalg.svd(at_pilots)
        modes, rank = left.conj().T @ at_data, len(gains)
        wiener = gains / (gains**2 + settings.noise_var)
        unknown = np.pad(
            settings.noise_var / (gains**2 + settings.noise_var), (0, len(powers) - rank), constant_values=1
        )
        self._at_data, self._at_pilots = at_data, at_pilots
        self._estimator = right[:rank].conj().T * wiener @ modes[:rank]
        self._error_var = unknown @ np.abs(modes) ** 2 if settings.estimation == "lmmse" else 0.0

    def __call__(self, sent: Array, draws: Draws) -> tuple[Array, Array]:
        noise_var = self._settings.noise_var
        h, estimate = self.channel(draws)
        # MRC, ĥᴴy/‖ĥ‖². The antennas' noises combine into one Gaussian, so that one is drawn.
        power = np.maximum(np.vecdot(estimate, estimate, axis=1).real, 1e-24)
        gain = (np.vecdot(estimate, h, axis=1) / power).astype(np.complex64)
        spread = np.sqrt(noise_var / power).astype(np.float32)
        variance = ((noise_var + self._error_var) / power).astype(np.float32)
        gain, spread, variance = (x.take(self._tone_of_use, axis=1) for x in (gain, spread, variance))
        return gain * sent + spread * draws.complex_normal("uplink noise", sent.shape[1]), variance

    def channel(self, draws: Draws) -> tuple[Array, Array]:
        """The channel and the BS's estimate of it, on the tones that carry data: [batch, antenna, tone]."""
        settings = self._settings
        taps = draws.complex_normal("uplink fading", settings.antennas, len(self._at_data)).astype(complex)
        if self._line_of_sight:
            taps[..., 0] = np.exp(1j * np.angle(taps[..., 0]))
        h = np.tensordot(taps, self._at_data, 1)
        if settings.estimation == "perfect":
            return h, h
        noise = draws.complex_normal("uplink pilot noise", settings.antennas, settings.pilots)
        pilots = np.tensordot(taps, self._at_pilots, 1) + settings.noise_var**0.5 * noise
        return h, np.tensordot(pilots, self._estimator, 1)


def _evenly(count: int, tones: int) -> Array:
    """The tones of `count` uses that are spread evenly over the band."""
    return (2 * np.arange(count) + 1) * tones // max(2 * count, 1)
