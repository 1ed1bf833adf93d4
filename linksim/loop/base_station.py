"""The BS of a batch: it receives reports and serves the users. The timeline tells it when."""

from collections.abc import Callable, Hashable, Mapping

from feedback.codec import Codec
from linksim.downlink.chain import Chain
from linksim.downlink.csi import Csi, csi_by_user
from linksim.downlink.precoders import PRECODERS
from linksim.downlink.snapshot import ReceivedSnr
from linksim.loop.csi_receiver import CsiDecoder, CsiReceiver
from linksim.loop.csi_report import DeliveredReport
from linksim.loop.experiment import DownlinkConfig, FeedbackLink
from linksim.loop.specs import CodecSpec
from linksim.metrics.catalogue import NO_CSI
from linksim.stopwatch import Stopwatch
from linksim.streams import Draws


class BaseStation:
    """It has a receiver for each feedback link, and a downlink chain for each precoder on each source.

    It is never given the channel: only reports, and each user's SNR after path loss.
    """

    def __init__(
        self,
        chains: Mapping[DownlinkConfig, Chain],
        codec_for: Callable[[CodecSpec], Codec],
        draws: Draws,
        stopwatch: Stopwatch,
    ) -> None:
        self.chains, self._stopwatch = chains, stopwatch
        self._random_csi = {shape: Csi.random(shape, draws) for shape in {config.link for config in chains}}

        self._fed_by: dict[FeedbackLink, list[DownlinkConfig]] = {}
        for config in chains:
            for link in config.feedback:
                self._fed_by.setdefault(link, []).append(config)
        self.receivers = {}
        decoders: dict[Hashable, list[CsiDecoder]] = {}
        for link, fed in self._fed_by.items():
            keep_channel = any(PRECODERS[config.precoder].needs_channel for config in fed)
            shared = link.can_share_decoding
            uplink = link.report.uplink.settings.model_dump_json()
            key = (link.codecs, keep_channel, uplink) if shared else link
            if key not in decoders:
                decoders[key] = [
                    CsiDecoder(spec, codec_for(spec), keep_channel, shared) for spec in link.codecs
                ]
            ageing = link.network.report_ageing_per_ms * fed[0].link.slot_ms if link.network else None
            self.receivers[link] = CsiReceiver(
                decoders[key], link.report.ri_cqi, self._random_csi[fed[0].link], ageing
            )

        self._csi_in_use: dict[DownlinkConfig, Csi] = {}
        """The CSI that each chain has precoded for. New CSI removes the entry."""

    def receive(
        self, link: FeedbackLink, report: DeliveredReport, report_slot: int, snr: ReceivedSnr
    ) -> None:
        snr_db = self._fed_by[link][0].settings.snr_db
        self.receivers[link].receive(report, report_slot, snr(snr_db), self._stopwatch)
        for config in self._fed_by[link]:
            self._csi_in_use.pop(config, None)

    def precode(self, config: DownlinkConfig, slot: int, snr: ReceivedSnr, perfect_csi: Csi | None) -> Csi:
        """Readies a chain for a slot, precoding anew if its CSI is new. Returns the CSI in use.

        `perfect_csi` is given only to the chain of `perfect`.
        """
        new_interval = any(self.receivers[link].changes_at(slot) for link in config.feedback)
        if perfect_csi or new_interval or config not in self._csi_in_use:
            with self._stopwatch("precode"):
                self._csi_in_use[config] = csi = perfect_csi or self._reported_csi(config, slot)
                self.chains[config].precode(csi, snr(config.settings.snr_db))
        return self._csi_in_use[config]

    def _reported_csi(self, config: DownlinkConfig, slot: int) -> Csi:
        if config.source == NO_CSI:
            return self._random_csi[config.link]
        return csi_by_user([self.receivers[link].csi_at(slot) for link in config.feedback])
