"""Watches a timeline: it measures and tallies, and keeps the first drop's trace and example images."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from feedback.arrays import Array
from feedback.domain import AngularDelay
from linksim.downlink.chain import Transmission
from linksim.downlink.csi import Csi
from linksim.downlink.snapshot import ChannelSnapshot
from linksim.loop.csi_receiver import CsiReceiver
from linksim.loop.csi_report import DeliveredReport
from linksim.loop.experiment import DownlinkConfig, Experiment, FeedbackLink, Row
from linksim.loop.tally import Tally
from linksim.metrics.catalogue import METRICS, PERFECT
from linksim.metrics.evaluation import measure
from linksim.metrics.observations import CsiInUse, ReportArrival
from linksim.scenario.schema import Timing
from linksim.stopwatch import Stopwatch
from linksim.uplink.radio import Noise

TRACE = np.dtype([("slot", np.int64), ("event", "U6"), ("report_slot", np.float64)])


class Recorder:
    """It alone sees both the truth and what the BS made of it, and nothing that it sees flows back."""

    def __init__(
        self,
        experiment: Experiment,
        timing: Timing,
        receivers: Mapping[FeedbackLink, CsiReceiver],
        stopwatch: Stopwatch,
        has_first_drop: bool,
    ) -> None:
        self._experiment, self._receivers, self._stopwatch = experiment, receivers, stopwatch
        self._timing = timing
        self._tallies: dict[DownlinkConfig, Tally] = defaultdict(Tally)
        self._given: dict[DownlinkConfig, dict[str, Array]] = defaultdict(dict)
        self._latest_report: dict[FeedbackLink, dict[str, Array]] = {}

        rows = [row for row in experiment.rows if has_first_drop and row.downlink.feedback]
        self._traced = {row: row.downlink.feedback[0] for row in rows if row.keeps_trace}
        self._events: dict[FeedbackLink, list[tuple[int, str, float]]] = {
            link: [] for link in self._traced.values()
        }
        single_codec = [row for row in rows if len(row.downlink.feedback) == 1]
        self._shown = {row: row.downlink.feedback[0] for row in single_codec if row.keeps_example}
        self._examples: dict[FeedbackLink, Array] = {}

    def report_sent(self, link: FeedbackLink, slot: int) -> None:
        self._trace(link, slot, "report", slot)

    def report_arrived(
        self, link: FeedbackLink, report: DeliveredReport, channel: ChannelSnapshot, noise: Noise | None
    ) -> None:
        """Scores what the BS now holds against the channel that the report was made of."""
        slot, receiver = channel.slot + self._timing.delay_slots, self._receivers[link]
        self._trace(link, slot, "lost" if report.lost[0] else "arrive", channel.slot)
        if slot + self._timing.period_slots <= self._timing.measured.start:
            return  # another is due before the warm-up ends
        with self._stopwatch("measure"):
            arrival = ReportArrival(
                channel,
                receiver.estimate,
                receiver.domain,
                report.lost,
                report.payload_bits,
                report.channel_uses,
                report.papr,
                None if noise is None else -10 * np.log10(noise.variance[:, 0]),
            )
            self._latest_report[link] = measure(arrival)
            if receiver.estimate is not None and link in self._shown.values():
                pair = np.concatenate([channel.unit_norm_h[:1], receiver.estimate[:1]])
                self._examples[link] = abs(AngularDelay(link.codec.link.grid).forward(pair))

    def slot_began(self, slot: int) -> None:
        for link in self._events:
            self._trace(link, slot, "serve", self._receivers[link].report_slot[0])

    def slot_served(
        self, config: DownlinkConfig, channel: ChannelSnapshot, csi: Csi, transmission: Transmission
    ) -> None:
        if channel.slot not in self._timing.measured:
            return
        with self._stopwatch("measure"):
            # All precoders and SNRs on one source of CSI share these.
            key = (config.source, config.link.layers, config.link.subband_tones)
            of_feedback = channel.once(key, lambda: self._measure_feedback(config, channel, csi))
            self._tallies[config].add(of_feedback | measure(transmission))

    def set_values(self, config: DownlinkConfig, values: Mapping[str, Array]) -> None:
        """Adds or replaces fields that are no means over the slots, each [batch]."""
        self._given[config] |= values

    def arrays(self) -> dict[str, Array]:
        """By row number: `values{row}`, structured [drop, user], and any `image{row}` and `trace{row}`."""
        arrays = {f"values{row.number}": self._values(row) for row in self._experiment.rows}
        for row, link in self._traced.items():
            arrays[f"trace{row.number}"] = np.array(self._events[link], TRACE)
        for row, link in self._shown.items():
            if link in self._examples:
                arrays[f"image{row.number}"] = self._examples[link]
        return arrays

    def _measure_feedback(
        self, config: DownlinkConfig, channel: ChannelSnapshot, csi: Csi
    ) -> dict[str, Array]:
        """The measurements of the CSI in use and of the latest report, each from the user's own link."""
        true_csi, links = channel.true_csi(config.link), config.feedback
        if not links:
            age_ms = np.zeros(len(csi.rank)) if config.source == PERFECT else None
            return measure(CsiInUse(csi, true_csi, age_ms, true_csi.rank))
        report_slot = _by_user([self._receivers[link].report_slot for link in links])
        age_ms = (channel.slot - report_slot) * self._timing.slot_ms
        layers = np.where(csi.reported, csi.rank, 1) if config.settings.needs_ri_cqi else csi.rank
        values = measure(CsiInUse(csi, true_csi, age_ms, layers))
        reports = [self._latest_report[link] for link in links]
        shared_fields = [field for field in reports[0] if all(field in report for report in reports)]
        return values | {field: _by_user([report[field] for report in reports]) for field in shared_fields}

    def _values(self, row: Row) -> Array:
        means = self._tallies[row.downlink].means() | self._given[row.downlink]
        for metric in METRICS:
            if metric.relative_to and metric.reference_field and metric.measurement.field in means:
                reference = self._tallies[row.references[metric.relative_to]]
                means[metric.reference_field] = reference.mean(metric.measurement.field)
        by_drop = [values.reshape(-1, self._experiment.users) for values in means.values()]
        return np.asarray(np.rec.fromarrays(by_drop, dtype=[(field, np.float32) for field in means]))

    def _trace(self, link: FeedbackLink, slot: int, event: str, report_slot: float) -> None:
        if link in self._events:
            self._events[link].append((slot, event, report_slot))


def _by_user(values: Sequence[Array]) -> Array:
    """Each drop's user u from `values[u]`, all [batch]. A single array serves all users."""
    rows = np.arange(len(values[0]))
    chosen: Array = np.stack(values)[rows % len(values), rows]
    return chosen
