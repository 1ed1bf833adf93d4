"""A CSI report as it crosses the uplink: its two parts, their sizes, and what is dropped or lost.

Part 1: RI | CQI | the codec's `part1_bits`
Part 2: the layers' relative gains | the codec's priority groups, in order | its analog values
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedback.arrays import Array
from feedback.bits import pack, unpack
from feedback.codec import Codec
from feedback.messages import Received, Report, ReportFormat
from feedback.settings import InputError
from linksim.downlink.ri_cqi import RankChoice, RiCqi
from linksim.downlink.snapshot import ChannelSnapshot
from linksim.streams import Draws
from linksim.uplink import UplinkSettings
from linksim.uplink.grant import Grant, grant_for
from linksim.uplink.layout import QPSK, fewest_uses, uses_beside_values
from linksim.uplink.link import TwoPartUplink, check_report
from linksim.uplink.radio import Noise

MOST_PART1_BITS = 16
"""Of a codec's own, since the size of Part 2 is tabulated for each of their values."""
RI_CQI_SHARE = 1 / 8
"""The share of a small budget that is set aside to give RI and CQI a code rate below 1/2."""


@dataclass(frozen=True)
class CsiReport:
    """What a batch of UEs has to send in one slot."""

    part1: Array
    """[batch, bit]."""
    part2: Report
    """As wide as the largest. Part 1 tells how much of each row is sent."""


@dataclass(frozen=True)
class DeliveredReport:
    """What the BS gets of those reports, and what each of them cost. Arrays start with [batch]."""

    codec_parts: list[Received]
    """One for each of the link's codecs. A report of another codec's rank counts as lost there."""
    ri_cqi_bits: Array
    gain_bits: Array
    lost: Array
    payload_bits: Array
    channel_uses: Array
    papr: Array
    """The waveform's peak-to-average power ratio, linear. NaN where no waveform is simulated."""


@dataclass(frozen=True, eq=False)
class CodecSizes:
    """The sizes that one codec's reports can have."""

    format: ReportFormat
    group_ends: Array
    """[value of the codec's Part 1 bits, group]: its bits in Part 2, up to the end of each priority group."""

    @classmethod
    def of(cls, codec: Codec) -> "CodecSizes":
        format, width = codec.format, codec.format.part1_bits
        if not 0 <= width <= (most := min(format.bits, MOST_PART1_BITS)):
            raise InputError(f"the codec's format has part1_bits = {width}; use 0 to {most}")
        every_part1 = pack([np.arange(2**width)], [width])
        groups, room = np.asarray(codec.group_bits(every_part1), np.int64), format.bits - width
        has_shape = groups.ndim == 2 and len(groups) == len(every_part1) and groups.size
        if not has_shape or groups.min() < 0 or groups.sum(1).max() > room:
            raise InputError(
                f"group_bits must give [batch, group] sizes that add up to at most {room} bits, "
                "whatever the bits of Part 1 are"
            )
        return cls(format, groups.cumsum(1))


class CsiReportConfig:
    """The one place that knows how a report's parts are laid out on the uplink.

    codecs: one for each rank, or one for all. Raises `InputError` if a report would not fit the uplink's
    budget even with only its first priority group.
    """

    def __init__(self, codecs: Sequence[CodecSizes], ri_cqi: RiCqi | None, uplink: UplinkSettings) -> None:
        self.ri_cqi, self._codecs = ri_cqi, codecs
        self._ranks = range(1, ri_cqi.link.layers + 1 if ri_cqi else 2)  # without RI, one stands for any
        self._ri_cqi_bits = ri_cqi.bits if ri_cqi else 0
        self._codec_part1_bits = codecs[0].format.part1_bits
        if any(codec.format.part1_bits != self._codec_part1_bits for codec in codecs):
            raise InputError("the codec's part1_bits differ between ranks; size them by link.max_layers")
        part1 = ReportFormat(self._ri_cqi_bits + self._codec_part1_bits)
        self._keeps_bit_uses = True
        grant = self._grant(part1.bits, uplink)

        self._groups, self._codec_bits = np.stack([self._sent(rank, grant) for rank in self._ranks], axis=1)
        """[rank − 1, value of the codec's Part 1 bits]: the groups sent, and the codec's bits in them."""
        formats, self._size_index = self._part2_formats()
        """The same axes: the index into the uplink's sizes."""
        sizes = [(format, layout) for format in formats if (layout := grant.part2(format))]
        self.uplink = TwoPartUplink(uplink, (part1, grant.part1), sizes)
        self._payload_bits = np.array([part1.bits + format.bits for format, _ in sizes])
        self._uses = np.array([uplink.pilot_uses + grant.part1.uses + layout.uses for _, layout in sizes])

    @staticmethod
    def codec_budget(uplink: UplinkSettings, ri_cqi: RiCqi | None, rank: int) -> int | None:
        """The channel uses that pilots, RI, CQI and that rank's gains leave a codec, if there is a budget."""
        budget = uplink.data_uses
        if budget is None or ri_cqi is None:
            return budget
        well_protected = min(uses_beside_values(ri_cqi.bits), int(RI_CQI_SHARE * budget))
        # QPSK at rate 1/2 carries one bit in a channel use.
        return budget - max(fewest_uses(ri_cqi.bits, QPSK, 1 / 2), well_protected) - ri_cqi.gain_bits(rank)

    @property
    def omissions(self) -> bytes:
        """Equal for two links of a codec if they drop the same groups."""
        return bytes(self._groups.tobytes())

    @property
    def content(self) -> Hashable:
        """Equal for two links of a codec if the UE has the same to send on both."""
        return self.ri_cqi, self.omissions

    def check(self, reports: Sequence[Report]) -> None:
        """Raises `InputError` unless each codec's report has the size that is counted."""
        for report, codec in zip(reports, self._codecs, strict=True):
            if not isinstance(report, Report):
                raise InputError(f"encode gave a {type(report).__name__}; return Report(values=...) or bits")
            check_report(report, codec.format)

    def if_intact(self, report: Report, rank: int) -> Received:
        """What a codec's decoder gets of its report at that rank if nothing but dropped groups is missing."""
        intact, own_part1 = report.intact(), self._own_part1(report.bits[:, : self._codec_part1_bits])
        sent_bits = self._codec_part1_bits + self._codec_bits[rank - 1, own_part1]
        intact.bits[np.arange(intact.bits.shape[1]) >= sent_bits[:, None]] = 0
        return replace(intact, groups=self._groups_sent(rank, own_part1))

    def assemble(self, reports: Sequence[Report], choice: RankChoice | None) -> CsiReport:
        """Each user's report of its chosen rank. reports: one for each codec."""
        batch, split = len(reports[0].bits), self._codec_part1_bits
        if self.ri_cqi is None or choice is None:
            part1, part2_bits = np.hsplit(reports[0].bits, [split])
            return CsiReport(part1, Report(bits=part2_bits, values=reports[0].values))
        ri_cqi_bits, gain_bits = self.ri_cqi.encode(choice)
        own_part1 = np.zeros((batch, split), np.uint8)
        widest_bits = max(report.bits.shape[1] for report in reports) - split + gain_bits.shape[1]
        part2 = Report(
            bits=np.zeros((batch, widest_bits), np.uint8),
            values=np.zeros((batch, max(report.values.shape[1] for report in reports)), np.float32),
        )
        for rank in self._ranks:
            users, report = choice.rank == rank, reports[self._codec_index(rank)]
            own_part1[users] = report.bits[users, :split]
            bits = np.hstack([gain_bits[users, : self._gain_bits(rank)], report.bits[users, split:]])
            part2.bits[users, : bits.shape[1]] = bits
            part2.values[users, : report.values.shape[1]] = report.values[users]
        return CsiReport(np.hstack([ri_cqi_bits, own_part1]), part2)

    def deliver(
        self, report: CsiReport, channel: ChannelSnapshot, noise: Noise | None = None
    ) -> DeliveredReport:
        """Sends the report in that channel's slot. `noise` stands in for the uplink's own SNR."""
        return self.send(report, channel.draws, noise)

    def send(self, report: CsiReport, draws: Draws, noise: Noise | None = None) -> DeliveredReport:
        """A report is lost if either part is. The BS takes Part 2 apart by the Part 1 that it read."""
        part1, part2, papr = self.uplink.send(report.part1, report.part2, self._size_of, draws, noise)
        rank = self._rank(part1)
        gain_bits = part2.bits[:, : self._gain_bits(self._ranks[-1])]
        size_sent = self._size_of(report.part1)
        return DeliveredReport(
            codec_parts=[self._codec_part(index, part1, part2, rank) for index in range(len(self._codecs))],
            ri_cqi_bits=part1[:, : self._ri_cqi_bits],
            gain_bits=gain_bits.copy(),
            lost=part2.lost,
            payload_bits=self._payload_bits[size_sent],
            channel_uses=self._uses[size_sent],
            papr=papr,
        )

    def _codec_part(self, index: int, part1: Array, part2: Received, rank: Array) -> Received:
        """The reports as one of the codecs made them."""
        format, split = self._codecs[index].format, self._codec_part1_bits
        is_only_codec = len(self._codecs) == 1
        lost = part2.lost if is_only_codec else part2.lost | (rank != index + 1)
        bits = np.zeros((len(lost), format.bits), np.uint8)
        for each in np.unique(rank[~lost]):
            users, start = ~lost & (rank == each), self._gain_bits(each)
            bits[users, :split] = part1[users, self._ri_cqi_bits :]
            bits[users, split:] = part2.bits[users, start : start + format.bits - split]
        values = np.where(lost[:, None], 0, part2.values[:, : format.values])
        noise_var = np.ascontiguousarray(part2.noise_var[:, : format.values])
        own_rank = rank if is_only_codec else index + 1
        groups = self._groups_sent(own_rank, self._own_part1(bits[:, :split]))
        return Received(bits, values, noise_var, part2.scaled, lost.copy(), groups)

    def _grant(self, part1_bits: int, uplink: UplinkSettings) -> Grant:
        """The ideal uplink delivers every report whole, and counts one that is too long as if unlimited."""
        if uplink.model != "ideal":
            return grant_for(part1_bits, self._largest(group=-1), self._all_sizes(group=0), uplink)
        try:
            return grant_for(part1_bits, self._largest(group=-1), self._all_sizes(group=-1), uplink)
        except InputError:
            self._keeps_bit_uses = False
            return grant_for(part1_bits, [], [], uplink.model_copy(update={"channel_uses": None}))

    def _largest(self, group: int) -> list[ReportFormat]:
        """Each rank's largest Part 2, up to the end of that group."""
        return [self._part2(rank, int(self._group_ends(rank)[:, group].max())) for rank in self._ranks]

    def _all_sizes(self, group: int) -> list[ReportFormat]:
        """Every size of Part 2 up to the end of that group."""
        return [
            self._part2(rank, bits)
            for rank in self._ranks
            for bits in np.unique(self._group_ends(rank)[:, group]).tolist()
        ]

    def _part2_formats(self) -> tuple[list[ReportFormat], Array]:
        """The distinct formats of Part 2, and the index into them for each rank and value of Part 1."""
        by_rank = [
            [self._part2(rank, bits) for bits in codec_bits.tolist()]
            for rank, codec_bits in zip(self._ranks, self._codec_bits, strict=True)
        ]
        distinct = list(dict.fromkeys(format for formats in by_rank for format in formats))
        index_of = {format: index for index, format in enumerate(distinct)}
        return distinct, np.array([[index_of[format] for format in formats] for formats in by_rank])

    def _sent(self, rank: int, grant: Grant) -> Array:
        """The most groups that fit, and their bits: [2, value of the codec's Part 1 bits]."""
        ends = self._group_ends(rank)
        fitting = [bits for bits in np.unique(ends).tolist() if grant.part2(self._part2(rank, bits))]
        group_number = np.arange(1, ends.shape[1] + 1)
        groups = np.where(np.isin(ends, fitting), group_number, 0).max(1)
        return np.stack([groups, ends[np.arange(len(ends)), groups - 1]])

    def _part2(self, rank: int, codec_bits: int) -> ReportFormat:
        format, gain_bits = self._codecs[self._codec_index(rank)].format, self._gain_bits(rank)
        bit_uses = format.bit_uses if self._keeps_bit_uses else None
        # QPSK at rate 1/2 carries one bit in a channel use.
        return ReportFormat(gain_bits + codec_bits, format.values, bit_uses and bit_uses + gain_bits)

    def _groups_sent(self, rank: Array | int, own_part1: Array) -> Array | None:
        """[batch]; None on a link that never drops a group."""
        all_groups = [self._group_ends(each).shape[1] for each in self._ranks]
        return None if (all_groups == self._groups.T).all() else self._groups[rank - 1, own_part1]

    def _size_of(self, part1: Array) -> Array:
        size: Array = self._size_index[self._rank(part1) - 1, self._own_part1(part1[:, self._ri_cqi_bits :])]
        return size

    def _rank(self, part1: Array) -> Array:
        return self.ri_cqi.rank(part1[:, : self._ri_cqi_bits]) if self.ri_cqi else np.ones(len(part1), int)

    def _own_part1(self, bits: Array) -> Array:
        """The codec's bits of Part 1, [batch, bit], as a number."""
        return unpack(bits, [self._codec_part1_bits])[0]

    def _codec_index(self, rank: int) -> int:
        return min(rank, len(self._codecs)) - 1

    def _group_ends(self, rank: int) -> Array:
        return self._codecs[self._codec_index(rank)].group_ends

    def _gain_bits(self, rank: int) -> int:
        return self.ri_cqi.gain_bits(rank) if self.ri_cqi else 0
