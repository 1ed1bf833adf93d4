"""The feedback loop in time. One SimPy timeline carries a whole batch of drops."""

from collections.abc import Generator, Mapping
from typing import TypeAlias

import simpy

from linksim.downlink.snapshot import ChannelSnapshot
from linksim.loop.base_station import BaseStation
from linksim.loop.csi_report import CsiReport
from linksim.loop.experiment import DownlinkConfig, FeedbackLink
from linksim.loop.interference import Interference
from linksim.loop.moving_channel import MovingChannel
from linksim.loop.recorder import Recorder
from linksim.loop.ue import Ue
from linksim.metrics.catalogue import PERFECT
from linksim.scenario.schema import Timing
from linksim.stopwatch import Stopwatch

Process: TypeAlias = Generator[simpy.Event, None, None]

# A slot has three ticks, so the order within it never depends on which event was scheduled first.
REPORT, ARRIVE, SERVE = TICKS = range(3)


class Timeline:
    """Three processes: the UE reports, the uplink delivers, and the BS serves."""

    def __init__(
        self,
        timing: Timing,
        channel: MovingChannel,
        ue: Ue,
        bs: BaseStation,
        interference: Mapping[FeedbackLink, Interference],
        recorder: Recorder,
        stopwatch: Stopwatch,
    ) -> None:
        self.timing, self.channel, self.ue, self.bs = timing, channel, ue, bs
        self.interference, self.recorder, self.stopwatch = interference, recorder, stopwatch
        self.env = simpy.Environment()

    def run(self) -> None:
        if self.ue.links:
            self.env.process(self.ue_process())
        self.env.process(self.bs_process())
        self.env.run()

    def ue_process(self) -> Process:
        """Reports once a period, for as long as a report can arrive in time."""
        too_late = self.timing.measured.stop - self.timing.delay_slots
        for slot in range(0, too_late, self.timing.period_slots):
            yield self.until(slot, REPORT)
            channel = self.channel.at(slot)
            for link, report in self.ue.report(channel, self.interference).items():
                self.recorder.report_sent(link, slot)
                self.env.process(self.uplink_process(link, report, channel))

    def uplink_process(self, link: FeedbackLink, report: CsiReport, channel: ChannelSnapshot) -> Process:
        """Carries one report, made of that channel, to the BS."""
        yield self.until(channel.slot + self.timing.delay_slots, ARRIVE)
        with self.stopwatch("uplink"):
            noise = self.interference[link].uplink_noise(channel) if link.network else None
            delivered = link.report.deliver(report, channel, noise)
        self.bs.receive(link, delivered, channel.slot, channel.snr)
        self.recorder.report_arrived(link, delivered, channel, noise)

    def bs_process(self) -> Process:
        """Serves the users with the newest CSI that it has."""
        for slot in range(self.timing.measured.stop):
            yield self.until(slot, SERVE)
            self.recorder.slot_began(slot)
            for config in self.bs.chains:
                # In the warm-up, only an outer loop has anything to learn.
                learning = config.settings.throughput and slot >= self.timing.delay_slots
                if learning or slot in self.timing.measured:
                    self.serve(config, self.channel.at(slot))

    def serve(self, config: DownlinkConfig, channel: ChannelSnapshot) -> None:
        """The BS precodes from its CSI, and the signal crosses the true channel."""
        chain = self.bs.chains[config]
        with self.stopwatch("precode"):
            perfect_csi = chain.perfect_csi(channel) if config.source == PERFECT else None
        csi = self.bs.precode(config, channel.slot, channel.snr, perfect_csi)
        with self.stopwatch("measure"):
            transmission = chain.transmit(channel)
        self.recorder.slot_served(config, channel, csi, transmission)

    def until(self, slot: int, tick: int) -> simpy.Event:
        return self.env.timeout(slot * len(TICKS) + tick - self.env.now)
