"""A sounding as it crosses the uplink: pilots through the reciprocal channel, beside any RI and CQI."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedback.codecs.srs.pilots import Pilots, Sounding
from feedback.messages import Report, ReportFormat
from feedback.settings import InputError
from linksim.downlink.ri_cqi import RankChoice, RiCqi
from linksim.downlink.snapshot import ChannelSnapshot
from linksim.loop.csi_report import CodecSizes, CsiReport, CsiReportConfig, DeliveredReport
from linksim.uplink import UplinkSettings
from linksim.uplink.radio import Noise


@dataclass(frozen=True)
class SoundingReport(CsiReport):
    pilots: Pilots


class SoundingConfig(CsiReportConfig):
    """The pilots take the uses of an analog report's values, so RI, CQI, costs and losses are as for one."""

    def __init__(self, uses: int, ri_cqi: RiCqi | None, uplink: UplinkSettings) -> None:
        self._reserved = ReportFormat(values=2 * uses)
        # The standard's sounding sequences have lower peaks than QPSK. Their waveform is not simulated.
        uplink = uplink.model_copy(update={"peak_limit_db": None})
        super().__init__([CodecSizes(self._reserved, group_ends=np.zeros((1, 1), int))], ri_cqi, uplink)

    @staticmethod
    def uplink_for(uplink: UplinkSettings, ri_cqi: RiCqi | None) -> UplinkSettings:
        """Without RI and CQI nothing crosses the `fading` uplink, so its pilots' uses go to the sounding."""
        if uplink.model == "fading" and ri_cqi is None:
            return uplink.model_copy(update={"model": "awgn"})
        return uplink

    def check(self, reports: Sequence[Report]) -> None:
        (report,) = reports
        if not isinstance(report, Sounding) or 2 * report.pilots.uses != self._reserved.values:
            raise InputError("a sounding codec's encode must give a Sounding that fills the codec's uses")

    def assemble(self, reports: Sequence[Report], choice: RankChoice | None) -> SoundingReport:
        (sounding,) = reports
        assert isinstance(sounding, Sounding)
        blank = Report(values=np.zeros((len(sounding.values), self._reserved.values), np.float32))
        report = super().assemble([blank], choice)
        return SoundingReport(report.part1, report.part2, sounding.pilots)

    def deliver(
        self, report: CsiReport, channel: ChannelSnapshot, noise: Noise | None = None
    ) -> DeliveredReport:
        """Every BS antenna receives the pilots through the true channel, and adds noise of its own."""
        assert isinstance(report, SoundingReport)
        delivered, settings = super().deliver(report, channel, noise), self.uplink.settings
        noise = Noise.known(0) if settings.model == "ideal" else noise or Noise.known(settings.noise_var)
        values, energy = report.pilots.response(channel.h), float(report.pilots.energy)
        added = channel.draws.complex_normal("sounding noise", values.shape[1] // 2).view(np.float32)
        values += noise.deviation * energy**-0.5 * added
        values[delivered.lost] = 0
        per_value = np.full_like(values, noise.measured / energy / 2)
        received = replace(delivered.codec_parts[0], values=values, noise_var=per_value, scaled=False)
        return replace(delivered, codec_parts=[received], papr=np.full(len(values), np.nan))
