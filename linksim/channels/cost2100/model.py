"""The COST 2100 channel, as in CsiNet's benchmark: a linear array and single-antenna users."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from feedback.arrays import Array
from feedback.link import Grid, Panel
from feedback.numerics.phasors import phasor
from feedback.settings import AnyCase, InputError
from linksim.channels.base import ChannelModel, ChannelSettings, Trajectory
from linksim.channels.cost2100.tables import ENVIRONMENTS
from linksim.channels.cost2100.walk import Walk
from linksim.channels.synthesis import Tones, phase_progression
from linksim.streams import Streams

COMPONENT_BYTES = 2**12
"""The memory that a user needs for each multipath component of a cluster, over all clusters that it sees."""


class Cost2100Settings(ChannelSettings):
    """Clusters of scatterers that come and go as a user moves. Each drop is a new environment."""

    model: str = "cost2100"
    environment: Annotated[Literal["indoor", "semi-urban-los", "semi-urban-nlos"], AnyCase] = "indoor"
    """A hall at 5.3 GHz with users in a 20 m square, or a town at 300 MHz with users in a 400 m square."""
    tx: int = Field(32, ge=1, le=1024)
    """BS antennas, half a wavelength apart along the y axis."""
    subcarriers: int = Field(1024, ge=1, le=8192)
    """Tones."""
    bandwidth_mhz: float = Field(20.0, gt=0, le=400)
    """The band that the tones fill."""
    delay_taps: int = Field(32, ge=1, le=8192)
    """The delay taps that the angular-delay domain keeps, or all if there are fewer tones."""
    speed_kmh: float = Field(0.0, ge=0, le=500)
    """The users' speed, along a straight line in a random horizontal direction."""
    min_distance_m: float = Field(0.0, ge=0)
    """Users start at least this far from the BS."""
    min_coordinate_m: float = Field(0.0, ge=0)
    """Users start at least this far from both axes, that is, in the square's corners."""
    k_factor_db: float = Field(-4.7, ge=-60, le=60)
    """The mean Rician K factor of `semi-urban-los`."""
    k_factor_std_db: float = Field(2.0, ge=0, le=20)
    """Its standard deviation across environments."""

    @model_validator(mode="after")
    def _suit_the_environment(self) -> Self:
        env = ENVIRONMENTS[self.environment]
        # Beyond these shares of the square's side, too little room is left to find a far cluster in.
        for key, share in (("min_distance_m", 1 / 2), ("min_coordinate_m", 3 / 8)):
            if getattr(self, key) > share * env.user_square_m:
                raise InputError(
                    f"{key} must be at most {share * env.user_square_m:g}: "
                    f"{self.environment} users are in a {env.user_square_m:g} m square around the BS"
                )
        for key in ("k_factor_db", "k_factor_std_db"):
            if not env.los_radius_m and getattr(self, key) != type(self).model_fields[key].default:
                raise InputError(
                    f'{self.environment} has no direct path; remove {key} or use "semi-urban-los"'
                )
        return self


class Cost2100(ChannelModel):
    Settings = Cost2100Settings
    settings: Cost2100Settings

    @property
    def grid(self) -> Grid:
        s = self.settings
        spacing_khz = s.bandwidth_mhz * 1e3 / s.subcarriers
        return Grid(s.subcarriers, 1, Panel(s.tx), min(s.delay_taps, s.subcarriers), spacing_khz)

    @property
    def user_bytes(self) -> int:
        return COMPONENT_BYTES * ENVIRONMENTS[self.settings.environment].components

    def check_times(self, slots: int, slot_s: float) -> None:
        s = self.settings
        walk_m, most_m = (
            s.speed_kmh / 3.6 * (slots - 1) * slot_s,
            ENVIRONMENTS[s.environment].longest_walk_m,
        )
        if walk_m > most_m:
            raise InputError(
                f"users would go {walk_m:.1f} m, and may leave the {s.environment} cell after "
                f"{most_m:.1f} m; lower channel.speed_kmh or timing.slots"
            )

    def walk(self, streams: Streams, block: int) -> Walk:
        """The users, clusters and paths that `draw` turns into H."""
        s, rng = self.settings, streams.get("channel", block)
        k_factor = 10 ** (rng.normal(s.k_factor_db, s.k_factor_std_db, self.block_drops) / 10)
        return Walk(ENVIRONMENTS[s.environment], rng, s.users, self._draw_positions, k_factor)

    def draw(self, streams: Streams, block: int) -> Trajectory:
        return _WalkTrajectory(self.settings, self.walk(streams, block))

    def _draw_positions(self, rng: np.random.Generator, users: int) -> Array:
        """Where the users start, as x + jy in metres: [user]."""
        s = self.settings
        span_m = ENVIRONMENTS[s.environment].user_square_m / 2 - s.min_coordinate_m
        places = np.empty(0, complex)
        while len(places) < users:
            xy = rng.uniform(-span_m, span_m, 2 * users)
            drawn = (xy + np.copysign(s.min_coordinate_m, xy)).view(complex)
            places = np.append(places, drawn[np.abs(drawn) >= s.min_distance_m])
        return places[:users]


class _WalkTrajectory:
    """A walk's channels. The Doppler shift comes from the carrier's phase over the changing delays."""

    def __init__(self, settings: Cost2100Settings, walk: Walk) -> None:
        self._settings, self._walk, self._first = settings, walk, walk.paths(0)
        self._scale = np.bincount(self._first.row, np.abs(self._first.amplitude) ** 2) ** -0.5

    def at(self, time_s: float) -> Array:
        s, travelled_m = self._settings, self._settings.speed_kmh / 3.6 * time_s
        row, amplitude, delay_s, direction = self._walk.paths(travelled_m) if travelled_m else self._first
        gain = amplitude * self._scale[row] * phasor(-ENVIRONMENTS[s.environment].carrier_hz * delay_s)
        tones = Tones(s.subcarriers, s.bandwidth_mhz * 1e6 / s.subcarriers)
        h = tones.sum_paths(
            phase_progression(gain[None], phasor(-direction.imag / 2), s.tx), delay_s, row, len(self._scale)
        )
        return h.reshape(-1, s.users, s.subcarriers, 1, s.tx)
