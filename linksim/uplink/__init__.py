"""The feedback link from the UE to the BS, for analog values and for bits coded as 5G UCI."""

from linksim.uplink.link import Uplink
from linksim.uplink.settings import UplinkSettings

__all__ = ["Uplink", "UplinkSettings"]
