"""What the TR 38.901 models share: their settings, and the step from rays to paths (clause 7.5, step 11)."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from feedback.arrays import Array
from feedback.link import Grid, Panel
from feedback.numerics.phasors import phasor
from feedback.settings import AnyCase
from linksim.channels.base import ChannelModel, ChannelSettings
from linksim.channels.synthesis import Multipath, Tones, max_doppler_hz, pieces
from linksim.channels.tr38901.antennas import Antennas, Response
from linksim.channels.tr38901.rays import RAYS_PER_CLUSTER, Ends, Rays
from linksim.streams import Streams

MOST_TAPS = 25
LINKS_IN_CACHE = 32
"""Rays are worked on for this many links at a time, so that the temporary arrays stay small."""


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


class Tr38901(ChannelModel):
    """The base of the CDL and cell models. A subclass draws the rays, and this class turns them into H."""

    settings: Tr38901Settings

    @property
    def grid(self) -> Grid:
        s = self.settings
        return Grid(s.subcarriers, s.rx, Panel(s.columns, s.rows, s.polarisations), spacing_khz=s.spacing_khz)

    @property
    def user_bytes(self) -> int:
        return 8 * MOST_TAPS * (RAYS_PER_CLUSTER * 6 + self.settings.subcarriers)

    @property
    def bs_antennas(self) -> Antennas:
        s = self.settings
        slants_deg = (-45, 45) if s.polarisations == 2 else (0,)
        return Antennas(self.grid.panel, s.column_spacing, s.row_spacing, slants_deg, s.pattern == "38.901")

    @property
    def ue_antennas(self) -> Antennas:
        slants_deg = (0,) if self.settings.rx % 2 else (0, 90)
        panel = Panel(self.settings.rx // len(slants_deg), 1, len(slants_deg))
        return Antennas(panel, 0.5, 0.5, slants_deg, directional=False)

    @abstractmethod
    def rays(self, streams: Streams, block: int) -> tuple[Rays, Ends]:
        """What `draw` turns into H, with one link for each drop and user."""

    def draw(self, streams: Streams, block: int) -> Multipath:
        return self.paths(*self.rays(streams, block), self.settings.users)

    def paths(self, rays: Rays, ends: Ends, users: int = 1) -> Multipath:
        """Applies both arrays' responses to the rays, and scales to an expected power of 1 per entry."""
        s, bs, ue = self.settings, self.bs_antennas, self.ue_antennas
        shape = rays.angles.shape[1:]
        gain = np.empty((len(ue.slants_deg), len(bs.slants_deg), *shape), np.complex64)
        steps, doppler_hz = np.empty((3, *shape), np.complex64), np.empty(shape, np.float32)
        for taps, some, their_ends in _in_pieces(rays, ends):
            link = some.link_of_tap
            unscaled, at_bs, at_ue = self._through_antennas(some, their_ends)
            scale = (_power_per_entry(unscaled, link) ** -0.5).astype(np.float32)
            first_antennas = phasor(at_bs.first_turns + at_ue.first_turns)
            np.multiply(unscaled, first_antennas * scale[link, None], out=gain[:, :, taps])
            steps[:, taps] = phasor(np.stack([at_ue.column_turns, at_bs.column_turns, at_bs.row_turns]))

            _, _, aoa, zoa = some.angles
            heading = their_ends.heading.astype(np.float32)[link, None]
            most_hz = max_doppler_hz(their_ends.speed_kmh, s.carrier_ghz).astype(np.float32)[link, None]
            doppler_hz[taps] = most_hz * np.sin(zoa) * np.cos(aoa - heading)
        tones = Tones(s.subcarriers, s.spacing_khz * 1e3)
        return Multipath(gain, steps, doppler_hz, rays.has_tap, rays.delay_s, self.grid, tones, users)

    def antenna_gain(self, rays: Rays, ends: Ends) -> Array:
        """The mean power from a BS port to a UE antenna, which `paths` divides out: [link]."""
        return np.concatenate(
            [
                _power_per_entry(self._through_antennas(some, their_ends)[0], some.link_of_tap)
                for _, some, their_ends in _in_pieces(rays, ends)
            ]
        )

    def _through_antennas(self, rays: Rays, ends: Ends) -> tuple[Array, Response, Response]:
        """The gains between the arrays' centres, [rx polarisation, tx polarisation, listed tap, ray]."""
        aod, zod, aoa, zoa = rays.angles
        at_bs = self.bs_antennas.respond(aod, zod, ends.bs_orientation[rays.link_of_tap])
        at_ue = self.ue_antennas.respond(aoa, zoa, ends.ue_orientation[rays.link_of_tap])
        bs_theta, bs_phi = at_bs.field.astype(np.complex64)
        ue_theta, ue_phi = at_ue.field.astype(np.complex64)[:, :, None]
        theta, phi = (row[0] * bs_theta + row[1] * bs_phi for row in rays.coupling)
        return ue_theta * theta + ue_phi * phi, at_bs, at_ue


def _in_pieces(rays: Rays, ends: Ends) -> Iterator[tuple[slice, Rays, Ends]]:
    """A few links at a time, and where their taps lie in the list."""
    for links, taps in pieces(rays.has_tap, LINKS_IN_CACHE):
        yield taps, rays.part(links, taps), ends.select(links)


def _power_per_entry(gain: Array, link_of_tap: Array) -> Array:
    """Each link's power, summed over rays and averaged over polarisations: [link]."""
    parts = gain.view(np.float32)
    by_tap = np.einsum("abtr,abtr->t", parts, parts) / (len(gain) * gain.shape[1])
    return np.bincount(link_of_tap, by_tap)
