"""The formulas in which TR 38.901's urban macro, urban micro and rural macro environments differ.

Distances and heights are in metres, and arrays broadcast against each other.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feedback.arrays import Array
from linksim.channels.synthesis import LIGHT_M_PER_S
from linksim.channels.tr38901.parameters import LOS, Table, parameter_table

GROUND_HEIGHT_M = 1.5
FLOOR_HEIGHT_M = 3.0


@dataclass(frozen=True)
class Environment(ABC):
    """One environment at one carrier frequency, in one version of the standard."""

    carrier_ghz: float
    version: str

    NAME: ClassVar[str]
    BS_HEIGHT_M: ClassVar[float]
    MIN_DISTANCE_M: ClassVar[float]
    """No user is nearer to a BS along the ground."""
    URBAN: ClassVar[bool] = True
    """Towns have buildings of several floors. In the country, houses have one, and outdoor users drive."""

    @property
    def table(self) -> Table:
        return parameter_table(self.NAME, self.version, self.log_carrier)

    @property
    def wavelength_m(self) -> float:
        return LIGHT_M_PER_S / (self.carrier_ghz * 1e9)

    @property
    def log_carrier(self) -> float:
        """The logarithm of the carrier frequency that Table 7.5-6 depends on."""
        return float(np.log10(self.carrier_ghz))

    @abstractmethod
    def los_probability(self, outdoor_distance: Array, height: Array) -> Array:
        """Table 7.4.2-1, for the part of the ground distance that lies outdoors."""

    @abstractmethod
    def path_loss_db(self, distance: Array, height: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Table 7.4.1-1 at a ground distance: the formulas with and without a line of sight."""

    @abstractmethod
    def mean_log_zsd(self, distance: Array, height: Array, los: Array) -> Array:
        """The mean of lg(ZSD/1°), the zenith spread of departure: Tables 7.5-7 to 7.5-9."""

    @abstractmethod
    def nlos_zod_offset_deg(self, distance: Array, height: Array) -> Array:
        """How far the clusters leave from the direct path's zenith, without a line of sight."""

    def shadowing_std_db(self, distance: Array, height: Array, condition: Array) -> Array:
        std_db: Array = self.table["sigmaSF"][condition]
        return std_db

    def slant_distance(self, distance: Array, height: Array) -> Array:
        slant: Array = np.sqrt(distance**2 + (self.BS_HEIGHT_M - height) ** 2)
        return slant

    def _beyond_breakpoint(self, distance: Array, height: Array, clutter_height: Array | float) -> Array:
        """lg of how far an urban link reaches beyond its breakpoint, in slant distance; 0 before it."""
        breakpoint_m = 4 * (self.BS_HEIGHT_M - clutter_height) * (height - clutter_height) / self.wavelength_m
        ratio = self.slant_distance(distance, height) / self.slant_distance(breakpoint_m, height)
        beyond: Array = np.log10(np.maximum(ratio, 1))
        return beyond


def _urban_los_probability(outdoor_distance: Array, decay_m: float) -> Array:
    near = 18 / np.maximum(outdoor_distance, 18)
    probability: Array = near + (1 - near) * np.exp(-outdoor_distance / decay_m)
    return probability


class UrbanMacro(Environment):
    NAME, BS_HEIGHT_M, MIN_DISTANCE_M = "UMa", 25, 35

    @property
    def log_carrier(self) -> float:
        return float(np.log10(max(self.carrier_ghz, 6)))

    def los_probability(self, outdoor_distance: Array, height: Array) -> Array:
        on_high_floors = 1 + self._high_floor_term(outdoor_distance, height)
        probability: Array = _urban_los_probability(outdoor_distance, 63) * on_high_floors
        return probability

    def path_loss_db(self, distance: Array, height: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        # Note 1 of the table: for a user on a high floor, the clutter may be 12, 15, ... or h − 1.5 m high.
        term = self._high_floor_term(distance, height)
        choices = np.round((height - GROUND_HEIGHT_M - 12) / FLOOR_HEIGHT_M) + 1
        is_high, choice = rng.random((2, *distance.shape))
        clutter = np.where(is_high < term / (1 + term), 12 + FLOOR_HEIGHT_M * np.floor(choice * choices), 1)

        log_distance = np.log10(self.slant_distance(distance, height))
        carrier_db = 20 * np.log10(self.carrier_ghz)
        los = 28 + 22 * log_distance + carrier_db + 18 * self._beyond_breakpoint(distance, height, clutter)
        return los, 13.54 + 39.08 * log_distance + carrier_db - 0.6 * (height - GROUND_HEIGHT_M)

    def mean_log_zsd(self, distance: Array, height: Array, los: Array) -> Array:
        mean = -2.1 * distance / 1000 - 0.01 * (height - GROUND_HEIGHT_M) + np.where(los, 0.75, 0.9)
        return np.asarray(np.maximum(mean, -0.5))

    def nlos_zod_offset_deg(self, distance: Array, height: Array) -> Array:
        log_carrier = self.log_carrier
        exponent = (0.208 * log_carrier - 0.782) * np.log10(np.maximum(distance, 25))
        exponent += 2.03 - 0.13 * log_carrier - 0.07 * (height - GROUND_HEIGHT_M)
        offset: Array = 7.66 * log_carrier - 5.96 - 10**exponent
        return offset

    @staticmethod
    def _high_floor_term(distance: Array, height: Array) -> Array:
        """C(d, h) of Tables 7.4.1-1 and 7.4.2-1."""
        of_distance = np.where(distance > 18, 1.25 * (distance / 100) ** 3 * np.exp(-distance / 150), 0)
        term: Array = of_distance * (np.maximum(height - 13, 0) / 10) ** 1.5
        return term


class UrbanMicro(Environment):
    NAME, BS_HEIGHT_M, MIN_DISTANCE_M = "UMi", 10, 10

    @property
    def log_carrier(self) -> float:
        return float(np.log10(1 + max(self.carrier_ghz, 2)))

    def los_probability(self, outdoor_distance: Array, height: Array) -> Array:
        return _urban_los_probability(outdoor_distance, 36)

    def path_loss_db(self, distance: Array, height: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        log_distance, log_ghz = np.log10(self.slant_distance(distance, height)), np.log10(self.carrier_ghz)
        los = 32.4 + 21 * log_distance + 20 * log_ghz + 19 * self._beyond_breakpoint(distance, height, 1)
        return los, 22.4 + 35.3 * log_distance + 21.3 * log_ghz - 0.3 * (height - GROUND_HEIGHT_M)

    def mean_log_zsd(self, distance: Array, height: Array, los: Array) -> Array:
        above_bs = height - self.BS_HEIGHT_M
        with_los = np.maximum(-14.8 * distance / 1000 + 0.01 * np.abs(above_bs) + 0.83, -0.21)
        without = np.maximum(-3.1 * distance / 1000 + 0.01 * np.maximum(above_bs, 0) + 0.2, -0.5)
        return np.asarray(np.where(los, with_los, without))

    def nlos_zod_offset_deg(self, distance: Array, height: Array) -> Array:
        offset: Array = -(10 ** (3.3 - 1.5 * np.log10(np.maximum(distance, 10))))
        return offset


class RuralMacro(Environment):
    NAME, BS_HEIGHT_M, MIN_DISTANCE_M, URBAN = "RMa", 35, 35, False
    STREET_WIDTH_M, BUILDING_HEIGHT_M = 20, 5

    def los_probability(self, outdoor_distance: Array, height: Array) -> Array:
        probability: Array = np.exp(-np.maximum(outdoor_distance - 10, 0) / 1000)
        return probability

    def path_loss_db(self, distance: Array, height: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        bs, building, slant = self.BS_HEIGHT_M, self.BUILDING_HEIGHT_M, self.slant_distance(distance, height)
        breakpoint_m = self._breakpoint_m(height)
        near = np.where(distance < breakpoint_m, slant, breakpoint_m)
        los = (
            20 * np.log10(40 * np.pi * near * self.carrier_ghz / 3)
            + min(0.03 * building**1.72, 10) * np.log10(near)
            - min(0.044 * building**1.72, 14.77)
            + 0.002 * np.log10(building) * near
            + 40 * np.log10(slant / near)
        )
        nlos = (
            161.04
            - 7.1 * np.log10(self.STREET_WIDTH_M)
            + 7.5 * np.log10(building)
            - (24.37 - 3.7 * (building / bs) ** 2) * np.log10(bs)
            + (43.42 - 3.1 * np.log10(bs)) * (np.log10(slant) - 3)
            + 20 * np.log10(self.carrier_ghz)
            - (3.2 * np.log10(11.75 * height) ** 2 - 4.97)
        )
        return los, nlos

    def mean_log_zsd(self, distance: Array, height: Array, los: Array) -> Array:
        mean = np.where(los, 0.22 - 0.17 * distance / 1000, 0.28 - 0.19 * distance / 1000)
        return np.asarray(np.maximum(mean - 0.01 * (height - GROUND_HEIGHT_M), -1))

    def nlos_zod_offset_deg(self, distance: Array, height: Array) -> Array:
        offset: Array = np.degrees(np.arctan(31.5 / distance) - np.arctan(33.5 / distance))
        return offset

    def shadowing_std_db(self, distance: Array, height: Array, condition: Array) -> Array:
        with_los = np.where(distance < self._breakpoint_m(height), 4, 6)
        return np.where(condition == LOS, with_los, super().shadowing_std_db(distance, height, condition))

    def _breakpoint_m(self, height: Array) -> Array:
        return 2 * np.pi * self.BS_HEIGHT_M * height / self.wavelength_m
