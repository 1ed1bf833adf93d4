"""One scheme's downlink in all sectors: scheduler → precoder → receiver → HARQ."""

from dataclasses import replace

import numpy as np

from feedback.arrays import Array
from linksim.downlink.chain import Transmission
from linksim.downlink.csi import Csi
from linksim.downlink.mcs import mcs_table
from linksim.downlink.precoders import PRECODERS
from linksim.downlink.ri_cqi import best_rank
from linksim.downlink.snapshot import ChannelSnapshot
from linksim.loop.experiment import DownlinkConfig
from linksim.network.cells import Cells, from_db
from linksim.network.channels import LinkedChannels
from linksim.network.harq import Blocks, Harq
from linksim.network.precoding import precode
from linksim.network.receiver import Receivers
from linksim.network.scheduler import ProportionalFair, Schedule
from linksim.network.sizes import tone_symbols
from linksim.network.traffic import traffic_for
from linksim.network.uplink import uplink_noise
from linksim.scenario.network import Network
from linksim.uplink.radio import Noise


class NetworkChain:
    """`precode` takes new CSI, and `transmit` serves a slot with it."""

    def __init__(
        self, config: DownlinkConfig, network: Network, cells: Cells, channels: LinkedChannels
    ) -> None:
        self._link, self._network, self._cells, self._channels = config.link, network, cells, channels
        self._block_symbols = config.settings.block_symbols
        self._tone_symbols = tone_symbols(config.link)
        self._places = network.paired_users_with(config.precoder, config.link)
        self._scheduler = ProportionalFair(cells, self._places, network.fairness_slots)
        self._precoder = PRECODERS[config.precoder](config.link, self._places)
        self._harq = Harq(config.link, network, cells.users, config.settings.bler_target)
        self.traffic = traffic_for(network, cells.users, config.link.slot_ms)
        self.slot_symbols = self._tone_symbols * config.link.grid.subcarriers
        """The data symbols of one layer over the whole band."""
        self._whitening: Array | None = None

    def whitened(self, h: Array) -> Array:
        """The UEs' channels as they would be if the interference last measured were white, at its mean power.

        h: [user, subcarrier, rx, tx]. Before the first measurement, the interference is taken to be just so.
        """
        return h if self._whitening is None else self._whitening @ h

    def uplink_noise(self, channel: ChannelSnapshot) -> Noise:
        """What the reports of that slot meet, whatever their scheme."""
        return channel.once(self._network, lambda: uplink_noise(self._cells, self._network, channel.draws))

    def perfect_csi(self, channel: ChannelSnapshot) -> Csi:
        """The true directions of this slot, with the exact rank and gains for the interference measured."""
        link, csi, h = self._link, channel.true_csi(self._link), self.whitened(channel.h)
        mcs, snr = mcs_table(link.layers, self._block_symbols), channel.path_gain
        rank, sinr = best_rank(h, [csi.directions] * csi.layers, link, snr, mcs)
        # Whitened, the directions interfere with each other. So the gains are those of an exact subband CQI.
        first_tones = np.arange(link.subbands) * link.subband_tones
        mean_rate = np.add.reduceat(np.log1p(sinr), first_tones, axis=1) / link.subband_widths[:, None]
        gains = (np.expm1(mean_rate) * (rank / snr)[:, None, None]).astype(np.float32)
        return replace(
            csi, gains=gains, rank=rank, channel=csi.channel if self._precoder.needs_channel else None
        )

    def precode(self, csi: Csi, snr: Array) -> None:
        """Keeps the CSI, since the precoders change with each slot's schedule. snr: the users' geometry."""
        self._csi, self._snr = csi, snr

    def transmit(self, channel: ChannelSnapshot) -> Transmission:
        link, traffic, slot = self._link, self.traffic, channel.slot
        traffic.arrive(channel.draws)
        schedule, blocks, w = self._plan(slot)

        receivers = Receivers(self._cells, self._channels.h, w, link.subband_tones)
        sinr = receivers.sinr(schedule, link.layers)
        if (slot + 1) % link.period_slots == 0:  # the UEs report in the next slot
            self._whitening = (
                receivers.whitening() * self._snr.astype(np.float32)[:, None, None, None] ** -0.5
            )
        decoded = self._harq.decode(blocks, sinr, channel.draws)

        traffic.unsent_bits += decoded.given_up_bits  # the layer above sends them again
        traffic.deliver(decoded.delivered_bits, slot)
        throughput_bps_hz = decoded.delivered_bits / self.slot_symbols
        self._scheduler.update(throughput_bps_hz)
        mbps = decoded.delivered_bits / link.slot_ms / 1e3
        return Transmission(
            sinr,
            throughput_bps_hz=throughput_bps_hz,
            block_lost=decoded.first_attempt_lost,
            throughput_mbps=mbps,
            sector_throughput_mbps=np.full(len(sinr), mbps.sum() / self._cells.sectors),
            resource_use=np.full(len(sinr), w.any((2, 3)).mean()),
        )

    def _plan(self, slot: int) -> tuple[Schedule, Blocks, Array]:
        """All that the sectors decide. They have the CSI, the queues and the ACKs, but never the channel."""
        csi, due, unsent_bits = self._csi, self._harq.due(slot), self.traffic.unsent_bits
        reserved = np.zeros(csi.directions.shape[:2], bool)
        if due is not None:
            csi, reserved = due.with_ranks_in(csi), due.served
        outer_loop = self._harq.outer_loop
        corrected_snr = self._snr / from_db(outer_loop.offset_db)
        queue = unsent_bits / (self._tone_symbols * self._link.subband_tones)
        schedule = self._scheduler.schedule(csi, corrected_snr, queue, reserved, outer_loop.pairing_db)
        w, expected_sinr = precode(self._precoder, csi, self._snr, schedule, self._cells, self._places)
        blocks = self._harq.blocks(schedule, csi, expected_sinr, unsent_bits, due)
        unsent_bits -= np.where(blocks.transmissions == 0, blocks.data_bits, 0)
        return schedule, blocks, w
