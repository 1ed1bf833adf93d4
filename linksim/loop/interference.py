"""What the loop needs to know of other cells. A single cell has none."""

from typing import Protocol

from feedback.arrays import Array
from linksim.downlink.snapshot import ChannelSnapshot
from linksim.uplink.radio import Noise


class Interference(Protocol):
    """The other cells, as the users of one feedback link meet them."""

    def whitened(self, h: Array) -> Array:
        """The channel on which white noise would do what the interference last measured does on h.

        Both are [batch, subcarrier, rx, tx].
        """

    def uplink_noise(self, channel: ChannelSnapshot) -> Noise:
        """What the reports of that slot meet."""
