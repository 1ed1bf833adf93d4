"""What the TR 38.901 models share: their settings, and the step from rays to paths (clause 7.5, step 11)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from feedback.arrays import Array, energy
from feedback.link import Grid, Panel
from feedback.phasors import phasor
from feedback.settings import AnyCase
from linksim.channels.antennas import Antennas
from linksim.channels.base import ChannelModel, ChannelSettings
from linksim.channels.synthesis import LIGHT_M_PER_S, Paths, Tones
from linksim.streams import Streams

RAYS_PER_CLUSTER = 20


class Tr38901Settings(ChannelSettings):
    """The carrier, the tones, both arrays and the users' speed."""

    carrier_ghz: float = Field(2.0, ge=0.5, le=100)
    """The carrier frequency."""
    subcarriers: int = Field(52, ge=1, le=8192)
    """Tones."""
    spacing_khz: float = Field(180.0, gt=0, le=100_000)
    """The distance between tones; one tone may stand for a resource block."""
    columns: int = Field(8, ge=1, le=256)
    """Columns of the BS's panel."""
    rows: int = Field(2, ge=1, le=64)
    """Rows of the BS's panel."""
    polarisations: int = Field(2, ge=1, le=2)
    """Ports at each position of the BS's panel: one vertical, or two at ±45°."""
    column_spacing: float = Field(0.5, gt=0, le=100)
    """The distance between the BS's columns, in wavelengths."""
    row_spacing: float = Field(0.5, gt=0, le=100)
    """The distance between the BS's rows, in wavelengths."""
    pattern: Annotated[Literal["38.901", "omni"], AnyCase] = "38.901"
    """The pattern of the BS's elements. The UE's have none."""
    rx: int = Field(4, ge=1, le=64)
    """UE antennas in a row, half a wavelength apart: vertical and horizontal pairs, or vertical if odd."""
    speed_kmh: float = Field(0.0, ge=0, le=1000)
    """The users' speed, in a random horizontal direction."""


@dataclass(frozen=True)
class Rays:
    """A block's rays in taps that share a delay. Angles are in radians, in the ground's frame."""

    angles: Array
    """[AoD/ZoD/AoA/ZoA, drop, user, tap, ray], float32."""
    coupling: Array
    """[drop, user, arriving θ/φ, departing θ/φ, tap, ray], complex64: amplitude times polarisation matrix."""
    delay_s: Array
    """[drop, user, tap], or [tap] if all share them."""
    bs_orientation: Array
    ue_orientation: Array
    """Both are [drop, user, bearing/downtilt/slant], or broadcast to it."""
    heading: Array
    """[drop, user], the azimuth in which the user moves."""


def scattered(power: Array, xpr: Array, turns: Array) -> Array:
    """`Rays.coupling` by (7.5-22). power, xpr: broadcast to [drop, user, tap, ray]. turns: as the result."""
    crossed = np.eye(2, dtype=bool)[::-1, :, None, None]
    both = np.broadcast_arrays(np.sqrt(power / xpr, dtype=np.float32), np.sqrt(power, dtype=np.float32))
    coupling: Array = phasor(turns) * np.where(crossed, *(part[..., None, None, :, :] for part in both))
    return coupling


def direct(amplitude: Array) -> Array:
    """`Rays.coupling` of a tap with the line of sight as its only ray, (7.5-29). amplitude: [drop, user]."""
    coupling = np.zeros((*amplitude.shape, 2, 2, 1, RAYS_PER_CLUSTER), np.complex64)
    coupling[..., 0, 0, 0, 0], coupling[..., 1, 1, 0, 0] = amplitude, -amplitude
    return coupling


class Tr38901(ChannelModel):
    """A model that gives rays."""

    settings: Tr38901Settings

    @property
    def grid(self) -> Grid:
        s = self.settings
        return Grid(s.subcarriers, s.rx, Panel(s.columns, s.rows, s.polarisations))

    @abstractmethod
    def rays(self, streams: Streams, block: int) -> Rays:
        """The rays behind `draw`. They do not depend on the speed."""

    def draw(self, streams: Streams, block: int) -> Paths:
        return self.paths(self.rays(streams, block))

    def paths(self, rays: Rays) -> Paths:
        """The rays as both arrays see them, with an expected power of 1 per entry."""
        s, (_, drops, users, taps, count) = self.settings, rays.angles.shape
        bs_slants, ue_slants = (-45, 45) if s.polarisations == 2 else (0,), (0,) if s.rx % 2 else (0, 90)
        bs = Antennas(self.grid.panel, s.column_spacing, s.row_spacing, bs_slants, s.pattern == "38.901")
        ue = Antennas(Panel(s.rx // len(ue_slants), 1, len(ue_slants)), 0.5, 0.5, ue_slants, False)
        aod, zod, aoa, zoa = rays.angles.reshape(4, drops, users, -1)
        bs_field, steering = bs.respond(aod, zod, rays.bs_orientation)
        ue_field, ue_steering = ue.respond(aoa, zoa, rays.ue_orientation)

        coupling = rays.coupling.reshape(drops, users, 2, 2, -1)
        arriving = np.einsum("duijn,dubjn->duibn", coupling, bs_field)
        gain = np.einsum("duain,duibn->duabn", ue_field, arriving)
        power = energy(gain.reshape(drops * users, -1)) / (len(ue_slants) * len(bs_slants))
        ue_steering *= power.reshape(drops, users, 1, 1) ** -0.5
        gain = gain[:, :, :, None] * ue_steering[:, :, None, :, None]

        closing = np.sin(zoa) * np.cos(aoa - rays.heading[..., None].astype(np.float32))
        doppler_hz = s.speed_kmh / 3.6 * s.carrier_ghz * 1e9 / LIGHT_M_PER_S * closing
        return Paths(
            gain.reshape(drops, users, s.rx, -1, taps, count),
            steering.reshape(drops, users, -1, taps, count),
            doppler_hz.reshape(drops, users, taps, count),
            rays.delay_s,
            Tones(s.subcarriers, s.spacing_khz * 1e3),
        )
