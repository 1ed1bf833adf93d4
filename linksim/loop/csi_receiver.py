"""The BS's end of one feedback link. It sees what the uplink delivers and nothing else."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feedback.arrays import Array
from feedback.codec import Codec, tell_other_rank
from feedback.messages import Estimate, Received
from feedback.settings import InputError
from linksim.downlink.csi import Csi, where_users
from linksim.downlink.ri_cqi import RiCqi
from linksim.loop.csi_report import DeliveredReport
from linksim.loop.specs import CodecSpec
from linksim.stopwatch import Stopwatch


class Decoded(NamedTuple):
    intervals: list[Csi]
    """The CSI of each successive interval. Most codecs have only one."""
    interval_slots: int
    channel: Array | None
    """Ĥ, [batch, subcarrier, rx, tx]. None for eigenvectors."""


class CsiDecoder:
    """One codec's BS side. If it is `shared` by several links, a payload that repeats is decoded once."""

    def __init__(self, spec: CodecSpec, codec: Codec, keep_channel: bool, shared: bool) -> None:
        self._spec, self.link, self._keep_channel, self._shared = spec, codec.link, keep_channel, shared
        self.side, self.domain = codec.bs_side(), codec.domain
        self._latest: tuple[list[bytes], Decoded] | None = None

    def decode(self, received: Received, stopwatch: Stopwatch) -> Decoded:
        with stopwatch("decode"):
            payload = _as_bytes(received) if self._shared else []
            if self._latest and self._latest[0] == payload:
                return self._latest[1]
            estimate = self.side.decode(received)
            self._check(estimate, len(received.lost))
            later = [Estimate(eigenvectors=each) for each in estimate.later_eigenvectors]
            for each in later:
                self._check(each, len(received.lost))
        with stopwatch("precode"):
            intervals = [Csi.of_estimate(each, self.link, self._keep_channel) for each in (estimate, *later)]
        decoded = Decoded(intervals, estimate.interval_slots, estimate.channel)
        self._latest = (payload, decoded) if self._shared else None
        return decoded

    def _check(self, estimate: Estimate, batch: int) -> None:
        """Broadcasting would turn a wrong shape into wrong numbers, and one NaN would empty a whole row."""
        link, decode_gave = self.link, f"schemes.{self._spec.name}: decode gave"
        if not isinstance(estimate, Estimate):
            raise InputError(f"{decode_gave} a {type(estimate).__name__}; return an Estimate")
        if estimate.channel is not None:
            found, shape = estimate.channel, (batch, *link.grid.shape)
        else:
            assert estimate.eigenvectors is not None
            found, shape = estimate.eigenvectors, (batch, link.subbands, link.grid.tx, link.layers)
        if found.shape != shape:
            raise InputError(f"{decode_gave} the shape {found.shape}; it should give {shape}")
        if not np.isfinite(found.sum()):
            raise InputError(f"{decode_gave} NaN or infinity; run feedback.contract.check_codec on it")


class CsiReceiver:
    """Decodes reports, and holds each user's newest CSI. After a loss it keeps what it had."""

    def __init__(
        self,
        decoders: Sequence[CsiDecoder],
        ri_cqi: RiCqi | None,
        random_csi: Csi,
        ageing_per_slot: float | None = None,
    ) -> None:
        """decoders: one for each rank, or one for all.

        With `ageing_per_slot`, a report's analog values must be less noisy than those in use, whose noise
        variance counts as growing by that much. Otherwise the report is passed over.
        """
        self._ageing_per_slot = ageing_per_slot
        self._noise_var: Array = np.full(len(random_csi.rank), np.inf)
        self._decoders, self.ri_cqi, self.domain = decoders, ri_cqi, decoders[-1].domain
        self._intervals, self._interval_slots = [random_csi], 1
        self.estimate: Array | None = None
        """Ĥ, [batch, subcarrier, rx, tx], zero where nothing has arrived. None for eigenvectors."""
        self.report_slot: Array = np.full(len(random_csi.rank), np.nan, np.float32)
        """[batch]: when the report in use was made; NaN while there is none."""

    def receive(self, report: DeliveredReport, report_slot: int, snr: Array, stopwatch: Stopwatch) -> None:
        """snr: [batch], linear: the downlink SNR after path loss, to which the CQI refers."""
        arrived = ~report.lost
        intervals, self._interval_slots, channel = self._decode(report, stopwatch)
        if self.ri_cqi:
            with stopwatch("precode"):
                bits = report.ri_cqi_bits, report.gain_bits
                intervals = [self.ri_cqi.decode(*bits, csi, snr) for csi in intervals]
        if len(self._decoders) > 1:
            csi = intervals[-1]
            for rank, decoder in enumerate(self._decoders, 1):
                tell_other_rank(decoder.side, arrived & (csi.rank != rank), csi.directions[..., :rank])
        if self._ageing_per_slot is not None:
            noise_var = _noise_var(report)
            aged = self._noise_var + self._ageing_per_slot * np.nan_to_num(report_slot - self.report_slot)
            arrived &= noise_var <= aged
            self._noise_var = np.where(arrived, noise_var, self._noise_var)
        self._intervals = _where(arrived, intervals, self._intervals)
        self.report_slot = np.where(arrived, np.float32(report_slot), self.report_slot)
        if channel is None or arrived.all():
            self.estimate = channel
        else:
            earlier = np.zeros_like(channel) if self.estimate is None else self.estimate
            self.estimate = where_users(arrived, channel, earlier)

    def _interval_at(self, slot: int) -> Array:
        """The interval of each user's newest report that serves this slot, [batch]. The last one goes on."""
        age = np.nan_to_num(slot - self.report_slot - self._decoders[-1].link.delay_slots).astype(int)
        interval: Array = np.minimum(age // self._interval_slots, len(self._intervals) - 1)
        return interval

    def changes_at(self, slot: int) -> bool:
        """Whether a new interval starts in this slot for some user."""
        return len(self._intervals) > 1 and bool(
            (self._interval_at(slot) != self._interval_at(slot - 1)).any()
        )

    def csi_at(self, slot: int) -> Csi:
        csi, interval = self._intervals[0], self._interval_at(slot)
        for index in np.unique(interval[interval > 0]):
            csi = self._intervals[index].where(interval == index, csi)
        return csi

    def _decode(self, report: DeliveredReport, stopwatch: Stopwatch) -> Decoded:
        """Each user's estimate from the decoder of its rank."""
        intervals, interval_slots, channel = self._decoders[-1].decode(report.codec_parts[-1], stopwatch)
        for decoder, received in zip(self._decoders[:-1], report.codec_parts, strict=False):
            lower, users = decoder.decode(received, stopwatch), ~received.lost
            widened = [csi.with_layers(intervals[0].layers) for csi in lower.intervals]
            intervals = _where(users, widened, intervals)
            if channel is not None:
                channel = None if lower.channel is None else where_users(users, lower.channel, channel)
        return Decoded(intervals, interval_slots, channel)


def _where(keep: Array, kept: list[Csi], other: list[Csi]) -> list[Csi]:
    """`Csi.where` for each interval. The shorter list repeats its last."""
    count = max(len(kept), len(other))
    kept, other = (each + each[-1:] * (count - len(each)) for each in (kept, other))
    return [csi.where(keep, instead) for csi, instead in zip(kept, other, strict=True)]


def _noise_var(report: DeliveredReport) -> Array:
    """[batch]: the mean variance that the BS measured on each report's analog values; 0 if it has none."""
    noise_var = np.zeros(len(report.lost))
    for part in report.codec_parts:
        if part.noise_var.size:
            noise_var = np.where(part.lost, noise_var, part.noise_var.mean(1))
    return noise_var


def _as_bytes(received: Received) -> list[bytes]:
    """A copy to compare with, since a decoder may overwrite what it is given."""
    return [np.asarray(part).tobytes() for part in vars(received).values() if part is not None]
