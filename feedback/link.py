"""What the UE and the BS both know before the first report."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from feedback.arrays import Array, ceil_div, energy, unit_norm


@dataclass(frozen=True)
class Panel:
    """The BS's ports. Port number = (polarisation · columns + column) · rows + row, as in TS 38.214."""

    columns: int
    rows: int = 1
    polarisations: int = 1

    @property
    def ports(self) -> int:
        return self.columns * self.rows * self.polarisations


@dataclass(frozen=True)
class Grid:
    """The axes of one user's channel, [subcarrier, rx, tx]. A path of delay τ turns as exp(−j2πfτ)."""

    subcarriers: int
    rx: int
    panel: Panel
    delay_taps: int | None = None
    """Set where the data's convention is to keep taps 0 to `delay_taps` − 1, as CsiNet's is."""
    spacing_khz: float | None = None
    """The distance between neighbouring tone numbers, where it is known."""
    tone_numbers: tuple[int, ...] | None = None
    """Each subcarrier's place in the band, rising from 0. Set only where guard tones leave gaps."""

    @property
    def tx(self) -> int:
        return self.panel.ports

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.subcarriers, self.rx, self.tx

    @property
    def entries(self) -> int:
        return self.subcarriers * self.rx * self.tx

    @property
    def tone_places(self) -> Array:
        """Each subcarrier's tone number, with or without gaps: [subcarrier]."""
        return np.arange(self.subcarriers) if self.tone_numbers is None else np.array(self.tone_numbers)

    @property
    def band_tones(self) -> int:
        """The width of the band in tones, gaps included. A delay tap is 1/(`band_tones` · spacing) long."""
        return self.subcarriers if self.tone_numbers is None else self.tone_numbers[-1] + 1


@dataclass(frozen=True)
class Link:
    """The configuration that a codec is built for."""

    grid: Grid
    layers: int = 1
    subband_tones: int = 1
    channel_uses: int | None = None
    """The uplink uses that a report may fill, if the scenario sets a budget."""
    period_ms: float = 1.0
    """The time from one report to the next."""
    time_to_use_ms: float = 0.0
    """The time from a report's instant to the middle of the slots that it serves."""
    max_layers: int | None = None
    """The highest rank that RI may ask for, where the codec is built once for each rank up to it."""
    estimate_noise_var: float = field(default=0.0, repr=False)  # the repr names what weights depend on
    """The variance of the white noise on each entry of the UE's estimate. Only the encoder may use it."""
    slot_ms: float = field(default=1.0, repr=False)
    """The length of a slot."""
    peak_limit_db: float | None = field(default=None, repr=False)
    """The uplink's limit on the peak-to-average power ratio of a report's waveform, if it has one."""

    @property
    def subbands(self) -> int:
        """The last subband is short when the tones do not divide evenly."""
        return ceil_div(self.grid.subcarriers, self.subband_tones)

    @property
    def subband_widths(self) -> Array:
        """The tones in each subband."""
        return np.bincount(np.arange(self.grid.subcarriers) // self.subband_tones)

    @property
    def period_slots(self) -> int:
        return max(1, round(self.period_ms / self.slot_ms))

    @property
    def delay_slots(self) -> int:
        """The slots from a report's instant to the first slot that it serves."""
        return max(0, round(self.time_to_use_ms / self.slot_ms - (self.period_slots - 1) / 2))

    def noiseless(self) -> "Link":
        """This link with an exact estimate at the UE, which is what training sees."""
        return replace(self, estimate_noise_var=0.0)

    def direction(self, h: Array) -> Array:
        """An encoder's estimate of H/‖H‖, from h = H + noise: [batch, subcarrier, rx, tx].

        It divides h by the norm that H is estimated to have. Dividing by ‖h‖ would count the noise, and so
        shrink the channel. Without noise this is `unit_norm(h)`.
        """
        if not self.estimate_noise_var:
            return unit_norm(h)
        direction: Array = h * (self._channel_energy(h) ** -0.5).astype(np.float32).reshape(-1, 1, 1, 1)
        return direction

    def direction_noise_var(self, h: Array) -> Array:
        """The variance of the white noise on each entry of `direction(h)`: [batch], float32."""
        if not self.estimate_noise_var:
            return np.zeros(len(h), np.float32)
        return (self.estimate_noise_var / self._channel_energy(h)).astype(np.float32)

    def _channel_energy(self, h: Array) -> Array:
        """The linear MMSE estimate of ‖H‖², whose mean and deviation are both taken as 1 per entry."""
        entries = self.grid.entries
        measured = energy(h).astype(np.float64) - entries * self.estimate_noise_var
        noise_deviation = math.sqrt(entries) * self.estimate_noise_var
        weight = entries**2 / (entries**2 + noise_deviation**2)
        estimate = weight * measured + (1 - weight) * entries
        least_measurable = math.sqrt(weight) * noise_deviation
        floored: Array = np.maximum(estimate, least_measurable)
        return floored
