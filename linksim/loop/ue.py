"""The UEs of a batch: they estimate their channels and make reports. The timeline tells them when."""

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from feedback.arrays import Array
from feedback.codec import Codec, tell_other_rank
from feedback.messages import Report
from feedback.numerics.eigen import sharing_eigenvectors
from linksim.downlink.csi import Csi, where_users
from linksim.downlink.ri_cqi import RankChoice
from linksim.downlink.snapshot import ChannelSnapshot, ReceivedSnr
from linksim.estimation import estimate_channel, without_noise_directions
from linksim.loop.csi_report import CsiReport, CsiReportConfig
from linksim.loop.experiment import Experiment, FeedbackLink
from linksim.loop.interference import Interference
from linksim.loop.specs import CodecSpec
from linksim.stopwatch import Stopwatch


class Ue:
    def __init__(
        self, experiment: Experiment, codec_for: Callable[[CodecSpec], Codec], stopwatch: Stopwatch
    ) -> None:
        self.experiment, self.stopwatch = experiment, stopwatch
        self.links = experiment.feedback_links
        sharing: dict[Hashable, list[FeedbackLink]] = {}
        for link in self.links:
            sharing.setdefault(link.encoding_key, []).append(link)
        self._reporters = [
            _Reporter([codec_for(spec) for spec in links[0].codecs], links) for links in sharing.values()
        ]

    def report(
        self, channel: ChannelSnapshot, interference: Mapping[FeedbackLink, Interference]
    ) -> dict[FeedbackLink, CsiReport]:
        """Every link's report on this slot's channel."""
        with self.stopwatch("estimate"):
            settings, covariance = self.experiment.scenario.estimation, self.experiment.covariance
            h = estimate_channel(channel.h, settings, covariance, channel.draws)
            h.setflags(write=False)  # every scheme gets this same array
            has_noisy_ri = settings.white_noise_var and any(link.report.ri_cqi for link in self.links)
            denoised = without_noise_directions(h, settings.white_noise_var) if has_noisy_ri else h
        reports: dict[FeedbackLink, CsiReport] = {}
        with self.stopwatch("encode"), sharing_eigenvectors(h):
            for reporter in self._reporters:
                reports |= reporter.report(h, denoised, channel.snr, interference)
        return {link: reports[link] for link in self.links}


class _Reporter:
    """Encodes once with a scheme's codecs, one for each rank or one for all, and serves several links."""

    def __init__(self, codecs: Sequence[Codec], links: Sequence[FeedbackLink]) -> None:
        self._codecs, self._links = codecs, links
        self._encoders = [codec.ue_side() for codec in codecs]
        self._distinct = list({link.content: link for link in links}.values())
        # RI and CQI describe the directions that the BS will use, so the UE decodes its own reports.
        self._own_decoders = {
            link.report.omissions: [codec.bs_side() for codec in codecs]
            for link in self._distinct
            if link.report.ri_cqi
        }

    def report(
        self,
        h: Array,
        denoised: Array,
        received_snr: ReceivedSnr,
        interference: Mapping[FeedbackLink, Interference],
    ) -> dict[FeedbackLink, CsiReport]:
        """The codecs get the estimate h. RI and CQI are for their prediction, or else for `denoised`."""
        encoded = [encoder.encode(h) for encoder in self._encoders]
        self._links[0].report.check(encoded)
        channel_at_use = getattr(self._encoders[-1], "predicted", denoised)
        candidates: dict[Hashable, list[Array]] = {}
        reports = {}
        for link in self._distinct:
            config, choice = link.report, None
            if ri_cqi := config.ri_cqi:
                if config.omissions not in candidates:
                    candidates[config.omissions] = self._directions_by_rank(encoded, config)
                directions = candidates[config.omissions]
                heard = interference[link].whitened(channel_at_use) if link.network else channel_at_use
                choice = ri_cqi.choose(heard, directions, received_snr(ri_cqi.snr_db))
                if len(self._codecs) > 1:
                    self._tell_ranks(choice, directions, config)
            reports[link.content] = config.assemble(encoded, choice)
        return {link: reports[link.content] for link in self._links}

    def _directions_by_rank(self, encoded: Sequence[Report], config: CsiReportConfig) -> list[Array]:
        """For each rank, what the BS would make of its report: [batch, subband, tx, layer]."""
        layers, directions = self._codecs[-1].link.layers, []
        for codec, decoder, report in zip(
            self._codecs, self._own_decoders[config.omissions], encoded, strict=True
        ):
            estimate = decoder.decode(config.if_intact(report, codec.link.layers))
            directions.append(Csi.of_estimate(estimate, codec.link).with_layers(layers).directions)
        one_report_for_all_ranks = len(self._codecs) == 1
        return [directions[0]] * layers if one_report_for_all_ranks else directions

    def _tell_ranks(self, choice: RankChoice, candidates: Sequence[Array], config: CsiReportConfig) -> None:
        """Tells each rank's encoder and decoder what was sent in place of its report."""
        sent = np.zeros_like(candidates[0])
        for rank, directions in enumerate(candidates, 1):
            sent = where_users(choice.rank == rank, directions, sent)
        sides = zip(self._encoders, self._own_decoders[config.omissions], strict=True)
        for rank, (encoder, decoder) in enumerate(sides, 1):
            for side in (encoder, decoder):
                tell_other_rank(side, choice.rank != rank, sent[..., :rank])
