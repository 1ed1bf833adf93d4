"""The downlink from end to end: scheduler → precoder → receiver → link adaptation."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from feedback.arrays import Array
from feedback.link import Link
from linksim.downlink.csi import Csi
from linksim.downlink.link_adaptation import LinkAdaptation
from linksim.downlink.mcs import mcs_table
from linksim.downlink.precoders import PRECODERS
from linksim.downlink.receiver import receive
from linksim.downlink.ri_cqi import best_rank
from linksim.downlink.scheduler import Scheduler, serve_all
from linksim.downlink.settings import Downlink
from linksim.downlink.snapshot import ChannelSnapshot


@dataclass(frozen=True)
class Transmission:
    """What the users got in one slot. `batch` runs over drops and, within a drop, users."""

    sinr: Array
    """[batch, subcarrier, layer], linear."""
    power: Array | None = None
    """[batch], in a single cell: the power per tone received from a user's own layers, without path loss."""
    throughput_bps_hz: Array | None = None
    """[batch], with link adaptation."""
    block_lost: Array | None = None
    """[batch], 1 or 0, with link adaptation; NaN for a user who was sent no new block."""
    throughput_mbps: Array | None = None
    """[batch], in a network."""
    sector_throughput_mbps: Array | None = None
    resource_use: Array | None = None
    """Both are means over a network's sectors, repeated for each of its users: [batch]."""


class Chain(Protocol):
    """A downlink, of one cell or of a network."""

    def perfect_csi(self, channel: ChannelSnapshot) -> Csi: ...

    def precode(self, csi: Csi, snr: Array) -> None: ...

    def transmit(self, channel: ChannelSnapshot) -> Transmission: ...


class DownlinkChain:
    """Serves one batch of drops. `precode` takes new CSI, and `transmit` uses it in a slot."""

    w: Array
    """The precoder in use, [batch, subband, tx, layer], once `precode` has been called."""

    def __init__(
        self, precoder: str, settings: Downlink, link: Link, users: int, scheduler: Scheduler = serve_all
    ) -> None:
        self.settings, self.link, self.users = settings, link, users
        self.scheduler = scheduler
        self.precoder = PRECODERS[precoder](link, users)
        self.adaptation = None
        if settings.throughput:
            table = mcs_table(settings.layers, settings.block_symbols)
            self.adaptation = LinkAdaptation(table, settings.bler_target)

    def perfect_csi(self, channel: ChannelSnapshot) -> Csi:
        """The true CSI, with the rank that a UE would ask for if that matters."""
        csi = channel.true_csi(self.link)
        uses_ri = self.settings.throughput or (self.settings.needs_ri_cqi and not self.precoder.chooses_rank)
        if uses_ri and csi.layers > 1:
            snr = channel.snr(self.settings.snr_db)
            mcs = self.adaptation.table if self.adaptation else None
            choice = best_rank(channel.h, [csi.directions] * csi.layers, self.link, snr, mcs)
            return replace(csi, rank=choice.rank)
        return csi

    def precode(self, csi: Csi, snr: Array) -> None:
        """snr: [batch], linear, after path loss. The BS knows it, since path loss changes slowly."""
        allocation = self.scheduler(csi, self.users)
        self.w = self.precoder(csi, allocation, snr)
        if self.adaptation:
            expected_sinr, _ = receive(csi.equivalent_channel(), self.w, self.users, 1, snr)
            self.adaptation.expect(expected_sinr, _layers_in_use(self.w))

    def transmit(self, channel: ChannelSnapshot) -> Transmission:
        snr = channel.snr(self.settings.snr_db)
        sinr, power = receive(channel.h, self.w, self.users, self.link.subband_tones, snr)
        blocks = self.adaptation.transmit(sinr, channel.draws) if self.adaptation else None
        throughput_bps_hz, block_lost = blocks or (None, None)
        return Transmission(sinr, power, throughput_bps_hz, block_lost)


def _layers_in_use(w: Array) -> Array:
    """[batch]: the leading layers with power in every subband, as a transport block needs; at least 1."""
    has_power = (abs(w).max(axis=2) > 0).all(axis=1)
    layers: Array = np.maximum(has_power.cumprod(axis=1).sum(axis=1), 1)
    return layers
