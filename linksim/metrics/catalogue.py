"""Every metric, in the order of the columns.

The tally, the interval, the column of results.csv, its label and the manual's definition follow from here.
"""

from functools import partial

from linksim.downlink.chain import Transmission
from linksim.downlink.receiver import rate_bps_hz
from linksim.metrics import accuracy, intervals
from linksim.metrics.metric import Measurement, Metric
from linksim.metrics.observations import CsiInUse, ReportArrival

PERFECT, NO_CSI = REFERENCES = ("perfect", "no-csi")
"""The schemes that every result includes, and that send no report."""

_THROUGHPUT = Measurement("throughput_bps_hz", Transmission, lambda slot: slot.throughput_bps_hz)
_MBPS = Measurement("throughput_mbps", Transmission, lambda slot: slot.throughput_mbps)
_RATE = Measurement("rate_bps_hz", Transmission, lambda slot: rate_bps_hz(slot.sinr))

METRICS = [
    Metric(
        "nmse_db",
        "NMSE",
        Measurement("nmse", ReportArrival, lambda report: report.error),
        "The normalised mean squared error: the mean of ‖H − Ĥ‖² over unit-norm true channels, on all tones, "
        "at the report's own instant. Empty for codecs that send eigenvectors",
        intervals.mean_db,
        unit="dB",
        compared=True,
    ),
    Metric(
        "nmse_domain_db",
        "NMSE in the codec's domain",
        Measurement("nmse_domain", ReportArrival, accuracy.nmse_in_domain),
        "The papers' figure: the NMSE inside the delay taps that the codec keeps, over the energy there",
        intervals.mean_db,
        unit="dB",
        short_label="Domain NMSE",
        compared=True,
    ),
    Metric(
        "nmse_floor_db",
        "NMSE outside the kept taps",
        Measurement("nmse_floor", ReportArrival, accuracy.nmse_floor),
        "The part of the NMSE that lies outside those taps. Empty for a codec that keeps all taps",
        intervals.mean_db,
        unit="dB",
        short_label="Floor",
        plotted=False,
    ),
    Metric(
        "sgcs",
        "SGCS",
        Measurement("sgcs", CsiInUse, partial(accuracy.sgcs, layer=0)),
        "The squared generalised cosine similarity, as 3GPP defines it: the mean over subbands of "
        "\\|vᴴw\\|², where v is the first eigenvector of the subband's true Σ HᴴH at the time of use, and w "
        "the first direction that the BS reconstructed. It is the same for every precoder",
        decimals=3,
        compared=True,
        revision=2,
    ),
    *(
        Metric(
            f"sgcs_{layer}",
            f"SGCS of layer {layer}",
            Measurement(f"sgcs_{layer}", CsiInUse, partial(accuracy.sgcs, layer=layer - 1)),
            f"The same for layer {layer}, over the subbands whose true channel has that many directions. "
            "Where RI is reported, it counts only the users and slots in which that layer was reported",
            decimals=3,
            short_label=f"SGCS {layer}",
            compared=True,
            revision=2,
        )
        for layer in (2, 3, 4)
    ),
    Metric(
        "rate_bps_hz",
        "Rate",
        _RATE,
        "Σ log2(1 + SINR) over a user's layers, averaged over tones, with an LMMSE receiver on the true "
        "channel at the time of use",
        unit="bit/s/Hz",
        decimals=3,
        compared=True,
    ),
    Metric(
        "rate_fraction",
        "Rate over perfect CSI's",
        _RATE,
        "The rate over that of `perfect` with the same precoder. It can exceed 1",
        intervals.ratio,
        relative_to=PERFECT,
        decimals=3,
        short_label="Of perfect",
        plotted=False,
    ),
    Metric(
        "precoding_gain_db",
        "Precoding gain",
        Measurement("power", Transmission, lambda slot: slot.power),
        "The power received from a user's own layers, over `no-csi`'s. Empty in a network",
        intervals.ratio_db,
        relative_to=NO_CSI,
        unit="dB",
        short_label="Gain",
        plotted=False,
    ),
    Metric(
        "sum_rate_bps_hz",
        "Sum rate",
        _RATE,
        "The rate summed over a drop's users, if there are several",
        intervals.sum_over_users,
        unit="bit/s/Hz",
    ),
    Metric(
        "rate_p5_bps_hz",
        "Rate of the 5 % user",
        _RATE,
        "The rate that 95 % of users exceed",
        intervals.fifth_percentile,
        unit="bit/s/Hz",
        short_label="5 % user",
    ),
    Metric(
        "throughput_bps_hz",
        "Throughput",
        _THROUGHPUT,
        "Information bits delivered to a user per data symbol of the band, with an "
        "[outer loop](downlink.md#throughput). Under [file traffic](multi-cell.md#traffic), the "
        "user-perceived throughput",
        unit="bit/s/Hz",
        compared=True,
        revision=2,
    ),
    Metric(
        "throughput_p5_bps_hz",
        "Throughput of the 5 % user",
        _THROUGHPUT,
        "The throughput that 95 % of users exceed",
        intervals.fifth_percentile,
        unit="bit/s/Hz",
        decimals=3,
        short_label="5 % throughput",
    ),
    Metric(
        "throughput_mbps",
        "User throughput",
        _MBPS,
        "In a network: `throughput_bps_hz` times the band's data symbols a second, 0.8 for each hertz",
        unit="Mbit/s",
        short_label="User",
        plotted=False,
    ),
    Metric(
        "throughput_p5_mbps",
        "User throughput of the 5 % user",
        _MBPS,
        "The same for `throughput_p5_bps_hz`",
        intervals.fifth_percentile,
        unit="Mbit/s",
        short_label="5 % user throughput",
        plotted=False,
    ),
    Metric(
        "sector_throughput_mbps",
        "Throughput of a sector",
        Measurement("sector_throughput_mbps", Transmission, lambda slot: slot.sector_throughput_mbps),
        "In a network: the data that a sector delivers, on average",
        unit="Mbit/s",
        decimals=1,
        short_label="Sector",
        plotted=False,
    ),
    Metric(
        "resource_use",
        "Resource use",
        Measurement("resource_use", Transmission, lambda slot: slot.resource_use),
        "In a network: the share of the sectors' subbands and slots in which they transmit",
        short_label="Load",
        plotted=False,
    ),
    Metric(
        "bler",
        "Block error rate",
        Measurement("bler", Transmission, lambda slot: slot.block_lost),
        "The share of transport blocks that were lost at their first transmission",
        intervals.share,
        decimals=3,
        short_label="BLER",
        plotted=False,
        revision=2,
    ),
    Metric(
        "report_loss",
        "Share of reports lost",
        Measurement("report_loss", ReportArrival, lambda report: report.lost),
        "The share of reports that were erased or failed their CRC",
        intervals.share,
        decimals=3,
        short_label="Lost",
    ),
    Metric(
        "feedback_sinr_db",
        "Feedback SINR",
        Measurement("feedback_sinr_db", ReportArrival, lambda report: report.sinr_db),
        "In a network: the mean, in dB, of the SINR of a report per channel use and BS antenna",
        unit="dB",
        decimals=1,
        short_label="Uplink SINR",
        plotted=False,
    ),
    Metric(
        "csi_age_ms",
        "CSI age",
        Measurement("csi_age_ms", CsiInUse, lambda used: used.age_ms),
        "The age of the report in use, over the slots in which there is one",
        unit="ms",
        decimals=1,
        short_label="Age",
        plotted=False,
    ),
    Metric(
        "payload_bits",
        "Payload",
        Measurement("payload_bits", ReportArrival, lambda report: report.payload_bits),
        "The mean of the bits sent in a report before coding: both parts, RI and CQI included, dropped "
        "groups not",
        intervals.mean_unless_zero,
        has_interval=False,
        unit="bits",
        plotted=False,
        decimals=0,
    ),
    Metric(
        "channel_uses",
        "Uplink channel uses",
        Measurement("channel_uses", ReportArrival, lambda report: report.channel_uses),
        "The mean complex channel uses of a report, pilots included",
        has_interval=False,
        decimals=0,
        short_label="Uses",
        plotted=False,
    ),
    Metric(
        "papr_db",
        "Peak-to-average power ratio",
        Measurement("papr", ReportArrival, lambda report: report.papr),
        "The mean over reports of the peak power of the [waveform sent](uplink.md#peak-power) over its mean "
        "power. Empty on the `ideal` uplink and for `srs`",
        intervals.mean_db,
        unit="dB",
        decimals=1,
        short_label="PAPR",
        plotted=False,
    ),
]
