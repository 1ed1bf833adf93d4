"""TR 38.901's urban macro, urban micro and rural macro cells, alone or in a network."""

from pydantic import Field

from linksim.channels.tr38901.deployment import Deployment
from linksim.channels.tr38901.environments import RuralMacro, UrbanMacro, UrbanMicro
from linksim.channels.tr38901.sector import CellularSettings, Sector
from linksim.streams import Streams


class UmaSettings(CellularSettings):
    """Urban macro: the BS is 25 m high."""

    model: str = "uma"

    ENVIRONMENT = UrbanMacro


class UmiSettings(CellularSettings):
    """Urban micro, street canyon: the BS is 10 m high."""

    model: str = "umi"

    ENVIRONMENT = UrbanMicro


class RmaSettings(CellularSettings):
    """Rural macro: the BS is 35 m high."""

    model: str = "rma"
    carrier_ghz: float = Field(2.0, ge=0.5, le=7)
    """The carrier frequency."""
    site_distance_m: float = Field(1732.0, gt=0, le=20_000)
    """The distance between neighbouring sites, which sets the sector's size."""
    indoor_share: float = Field(0.5, ge=0, le=1)
    """The probability that a user is indoors."""

    ENVIRONMENT = RuralMacro


class Cellular(Sector):
    """A sector that can also be repeated over a grid of sites."""

    def deploy(self, streams: Streams, drop: int, sites: int, users_per_sector: int) -> Deployment:
        """One drop of 1, 7 or 19 sites with wrap-around, and 3 · sites · users_per_sector uniform users."""
        return Deployment(self, streams, drop, sites, users_per_sector)


class Uma(Cellular):
    Settings = UmaSettings


class Umi(Cellular):
    Settings = UmiSettings


class Rma(Cellular):
    Settings = RmaSettings
