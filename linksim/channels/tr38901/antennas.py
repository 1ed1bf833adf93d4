"""Antenna panels and their response to a plane wave (TR 38.901, clauses 7.1 and 7.3)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedback.arrays import Array
from feedback.link import Panel

BEAMWIDTH_RAD = float(np.radians(65))
PEAK_GAIN_DBI = 8
FRONT_TO_BACK_DB = 30


class Response(NamedTuple):
    """A panel's response to each ray. Phases are [..., ray], in turns of 2π."""

    field: Array
    """[θ/φ, polarisation, ..., ray], float32: one port's field pattern, in the ground's frame."""
    first_turns: Array
    """The phase of the first column's top row, against the panel's centre."""
    column_turns: Array
    row_turns: Array
    """The phase from one column, or row, to the next."""


@dataclass(frozen=True)
class Antennas:
    """A panel that faces along its x axis. Its columns follow y, and its rows run down z."""

    panel: Panel
    column_spacing: float
    row_spacing: float
    """Both spacings are between ports, in wavelengths."""
    slants_deg: tuple[float, ...]
    """Each polarisation's angle from the vertical."""
    directional: bool
    """Whether the elements have the pattern of Table 7.3-1, or none."""
    elements_per_port: int = 1
    """A port feeds this many elements above each other, `row_spacing / elements_per_port` apart."""
    electrical_tilt_deg: float = 90.0
    """The zenith, in the panel's frame, at which a port's elements add up in phase."""

    def respond(self, azimuth: Array, zenith: Array, orientation: Array) -> Response:
        """The response towards directions given in radians, [..., ray], float32.

        orientation: [..., 3], the panel's bearing, downtilt and slant in radians.
        """
        bearing, tilt, slant = np.moveaxis(orientation.astype(np.float32)[..., None], -2, 0)
        cos_tilt, sin_tilt, cos_slant, sin_slant = np.cos(tilt), np.sin(tilt), np.cos(slant), np.sin(slant)
        azimuth = azimuth - bearing
        cos_azimuth, sin_azimuth = np.cos(azimuth), np.sin(azimuth)
        cos_zenith, sin_zenith = np.cos(zenith), np.sin(zenith)

        # The direction in the panel's own frame, (7.1-7) and (7.1-8).
        forward, side = sin_zenith * cos_azimuth, sin_zenith * sin_azimuth
        x, up = cos_tilt * forward - sin_tilt * cos_zenith, sin_tilt * forward + cos_tilt * cos_zenith
        y, z = cos_slant * side + sin_slant * up, cos_slant * up - sin_slant * side

        # The polarisation rotates by ψ between the two frames, (7.1-15). Slants follow model 2 of 7.3.2.
        rotation = np.arctan2(
            sin_slant * cos_azimuth + sin_tilt * cos_slant * sin_azimuth,
            sin_slant * cos_zenith * sin_azimuth
            + cos_slant * (cos_tilt * sin_zenith - sin_tilt * cos_zenith * cos_azimuth),
        )
        angle = np.add.outer(np.radians(self.slants_deg, dtype=np.float32), rotation)
        field = np.empty((2, *angle.shape), np.float32)
        np.cos(angle, out=field[0])
        np.sin(angle, out=field[1])
        if self.directional:
            field *= _element_amplitude(x, y, z)
        if self.elements_per_port > 1:
            field *= self._sub_array_amplitude(z)

        across, down = self.column_spacing * y, -self.row_spacing * z
        first = (1 - self.panel.columns) / 2 * across + (1 - self.panel.rows) / 2 * down
        return Response(field, first, across, down)

    def _sub_array_amplitude(self, cos_zenith: Array) -> Array:
        """Σ exp(j2π · height · (cos θ − cos tilt))/√M over a port's M elements, (7.3-1).

        Heights count from the port's centre, so the elements pair up and the sum is real.
        """
        count, cos_tilt = self.elements_per_port, float(np.cos(np.radians(self.electrical_tilt_deg)))
        step_rad = 2 * np.pi * self.row_spacing / count * (cos_zenith - cos_tilt)
        total = np.full_like(step_rad, count % 2)
        for element in range(count // 2):
            total += 2 * np.cos(((count - 1) / 2 - element) * step_rad)
        amplitude: Array = total * count**-0.5
        return amplitude


def _element_amplitude(x: Array, y: Array, z: Array) -> Array:
    """The square root of Table 7.3-1's gain, towards a unit vector in the panel's frame."""
    off_axis = np.arcsin(np.clip(z, -1, 1)) ** 2 + np.arctan2(y, x) ** 2
    gain_db = PEAK_GAIN_DBI - np.minimum(12 / BEAMWIDTH_RAD**2 * off_axis, FRONT_TO_BACK_DB)
    amplitude: Array = np.exp(gain_db * np.float32(np.log(10) / 20))
    return amplitude
