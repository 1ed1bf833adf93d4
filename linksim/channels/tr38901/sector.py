"""One sector of a TR 38.901 site with its users: the keys and the draws that all cell models share."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from feedback.arrays import Array
from feedback.settings import InputError
from linksim.channels.tr38901.antennas import Antennas
from linksim.channels.tr38901.clusters import draw_rays
from linksim.channels.tr38901.environments import Environment
from linksim.channels.tr38901.large_scale import draw_large_scale
from linksim.channels.tr38901.layout import SECTOR_BEARINGS_DEG, Layout
from linksim.channels.tr38901.model import Tr38901, Tr38901Settings
from linksim.channels.tr38901.rays import Ends, Rays
from linksim.channels.tr38901.users import Users, drop_users
from linksim.streams import Streams

REVISION = 2
"""Raised when the same keys come to give other channels, so that stored weights no longer match."""


def _version_text(value: Any) -> Any:
    """19.2 and "V19.2" both mean "19.2"."""
    return str(value).lower().removeprefix("v") if isinstance(value, float | str) else value


Version = Annotated[
    Literal["16.1", "19.2"], BeforeValidator(_version_text, json_schema_input_type=str | float)
]


class CellularSettings(Tr38901Settings):
    """The site and its users."""

    version: Version = "16.1"
    """The version of TR 38.901: "16.1", which 3GPP's Release 18 study of CSI feedback used, or "19.2"."""
    row_spacing: float = Field(3.2, gt=0, le=100)
    """The distance between the BS's rows of ports, in wavelengths."""
    elements_per_port: int = Field(1, ge=1, le=64)
    """Elements above each other that form one port, `row_spacing / elements_per_port` apart."""
    electrical_tilt_deg: float | None = None
    """The zenith at which a port's elements point: 90 is the horizon, and 102 is 12° below it."""
    downtilt_deg: float | None = Field(None, ge=-90, le=90)
    """The panel's mechanical tilt below the horizon. By default it is upright if `electrical_tilt_deg` is
    set, and otherwise points at the middle of the sector."""
    site_distance_m: float = Field(200.0, gt=0, le=20_000)
    """The distance between neighbouring sites, which sets the sector's size."""
    indoor_share: float = Field(0.8, ge=0, le=1)
    """The probability that a user is indoors."""
    floors: bool = True
    """Whether indoor users in `uma` and `umi` are spread over 4 to 8 floors. Other users are 1.5 m high."""
    outdoor_speed_kmh: float | None = Field(None, ge=0, le=1000)
    """The speed of outdoor users; by default `speed_kmh`."""

    ENVIRONMENT: ClassVar[type[Environment]]
    NOT_TRAINED_ON: ClassVar[set[str]] = Tr38901Settings.NOT_TRAINED_ON | {"outdoor_speed_kmh"}

    @field_validator("electrical_tilt_deg")
    @classmethod
    def _is_a_zenith(cls, tilt: float | None) -> float | None:
        if tilt is not None and not 45 < tilt <= 180:
            cure = f"for {tilt:g}° below it, write {90 + tilt:g}" if abs(tilt) <= 45 else "102 is usual"
            raise ValueError(f"{tilt:g} is no zenith above 45 and up to 180, where 90 is the horizon; {cure}")
        return tilt

    @model_validator(mode="after")
    def _leave_room_for_users(self) -> Self:
        least_m = self.ENVIRONMENT.MIN_DISTANCE_M
        if self.site_distance_m <= 2 * least_m:
            raise InputError(
                f"site_distance_m must exceed {2 * least_m:g}, since users stay {least_m:g} m from the BS"
            )
        return self


class Sector(Tr38901):
    """Each drop has new users in the sector that faces 30°, without cell selection or path loss."""

    settings: CellularSettings

    @property
    def environment(self) -> Environment:
        return self.settings.ENVIRONMENT(self.settings.carrier_ghz, self.settings.version)

    @property
    def bs_antennas(self) -> Antennas:
        s = self.settings
        tilt_deg = s.electrical_tilt_deg or 90
        return replace(
            super().bs_antennas, elements_per_port=s.elements_per_port, electrical_tilt_deg=tilt_deg
        )

    @property
    def downtilt_rad(self) -> float:
        s = self.settings
        if s.downtilt_deg is not None or s.electrical_tilt_deg is not None:
            return float(np.radians(s.downtilt_deg or 0))
        middle_m = (s.ENVIRONMENT.MIN_DISTANCE_M + s.site_distance_m / 2) / 2
        return float(np.arctan(s.ENVIRONMENT.BS_HEIGHT_M / middle_m))

    def trained_for(self) -> dict[str, Any]:
        return super().trained_for() | {"revision": REVISION}

    def rays(self, streams: Streams, block: int) -> tuple[Rays, Ends]:
        s, rng = self.settings, streams.get("channel", block)
        count = self.block_drops * s.users
        users = self.drop_users(rng, Layout(1, s.site_distance_m), sectors=1, count=count)
        large_scale = draw_large_scale(rng, self.environment, users, site=0, users_per_drop=s.users)
        rays = draw_rays(rng, self.environment, large_scale)
        return rays, self.ends(users, np.arange(count), np.zeros(count, int))

    def drop_users(self, rng: np.random.Generator, layout: Layout, sectors: int, count: int) -> Users:
        s = self.settings
        return drop_users(rng, self.environment, layout, sectors, count, s.indoor_share, s.floors)

    def bs_orientation(self, sector: Array) -> Array:
        """[link, bearing/downtilt/slant] of the panels of sectors 0, 1 or 2 of a site."""
        panels = np.array([(bearing, self.downtilt_rad, 0) for bearing in np.radians(SECTOR_BEARINGS_DEG)])
        return panels.take(sector, axis=0)

    def ends(self, users: Users, user: Array, sector: Array) -> Ends:
        """The ends of the links between those users and sectors 0, 1 or 2 of a site. Both are [link]."""
        s = self.settings
        outdoor_kmh = s.speed_kmh if s.outdoor_speed_kmh is None else s.outdoor_speed_kmh
        speed_kmh = np.where(users.indoor[user], s.speed_kmh, outdoor_kmh)
        return Ends(self.bs_orientation(sector), users.orientation[user], users.heading[user], speed_kmh)
