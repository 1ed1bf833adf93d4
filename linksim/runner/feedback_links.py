"""Turns a scheme into a feedback link: its codec for each rank, and the layout of its reports."""

from dataclasses import replace
from functools import partial
from typing import Any

from feedback.codecs.srs.codec import Srs
from feedback.link import Link
from linksim.downlink.ri_cqi import RiCqi
from linksim.downlink.settings import Downlink
from linksim.loop.csi_report import CodecSizes, CsiReportConfig
from linksim.loop.experiment import FeedbackLink
from linksim.loop.sounding import SoundingConfig
from linksim.loop.specs import ChannelSpec, CodecSpec, MixtureSpec
from linksim.plugins.catalogue import CODEC_CATALOGUE
from linksim.runner.named_weights import with_keys_of_weights
from linksim.runner.parts import Parts
from linksim.scenario.errors import located
from linksim.scenario.schema import Scenario
from linksim.uplink import UplinkSettings


def feedback_link(
    parts: Parts, name: str, scenario: Scenario, link: Link, channel: ChannelSpec, precoder: str
) -> FeedbackLink | None:
    """The link of the scheme with that name; None if it needs code that must not run yet."""
    with located(table=f"schemes.{name}"):
        if (found := parts.class_of(scenario.schemes[name], CODEC_CATALOGUE)) is None:
            return None
        cls, settings = found
        if (trained_on := _training_channel(parts, settings, channel, scenario.seed)) is None:
            return None
        ri_cqi, is_sounding = _ri_cqi(scenario.downlink, link), issubclass(cls, Srs)
        uplink = SoundingConfig.uplink_for(scenario.uplink, ri_cqi) if is_sounding else scenario.uplink
        link = replace(link, channel_uses=CsiReportConfig.codec_budget(uplink, ri_cqi, link.layers))
        spec = CodecSpec(name, cls, with_keys_of_weights(settings, link.grid), link, trained_on)
        codecs = _codecs_by_rank(parts, spec, ri_cqi, uplink)

        def report_config() -> CsiReportConfig:
            if is_sounding:
                return SoundingConfig(Srs.uses_on(link), ri_cqi, uplink)
            sizes = [parts.once(partial(_sizes, codec), "sizes", codec) for codec in codecs]
            return CsiReportConfig(sizes, ri_cqi, uplink)

        report = parts.once(report_config, "report", codecs, uplink, ri_cqi)
        interferers = (scenario.network, scenario.downlink, precoder) if scenario.network else ()
        return parts.once(lambda: FeedbackLink(codecs, report, scenario.network), report, *interferers)


def _codecs_by_rank(
    parts: Parts, spec: CodecSpec, ri_cqi: RiCqi | None, uplink: UplinkSettings
) -> tuple[CodecSpec, ...]:
    """A codec for each rank from 1 if it adapts to the rank and RI is reported; otherwise just one."""
    key = (spec.cls, spec.settings, spec.link)
    if not (ri_cqi and parts.once(lambda: _adapts_to_rank(spec), "adapts", *key)):
        return (_shared_codec(parts, spec),)
    # The highest rank is registered first, so that `linksim train` gives its file the scheme's name.
    ranks = range(spec.link.layers, 0, -1)
    highest_first = [_shared_codec(parts, _at_rank(spec, rank, ri_cqi, uplink)) for rank in ranks]
    return tuple(reversed(highest_first))


def _shared_codec(parts: Parts, spec: CodecSpec) -> CodecSpec:
    return parts.once(lambda: spec, spec.cls, spec.settings, spec.link, spec.channel)


def _training_channel(parts: Parts, settings: Any, tested: ChannelSpec, seed: int) -> ChannelSpec | None:
    """What a scheme with these settings learns from."""
    if not settings.train_on:
        return tested
    from linksim.runner.train_on import training_channels

    shares = training_channels(settings.train_on, tested, seed, parts)
    if shares and len(shares) > 1:
        return parts.once(lambda: MixtureSpec(shares), "mixture", *shares.items())
    return next(iter(shares)) if shares else None


def _ri_cqi(downlink: Downlink, link: Link) -> RiCqi | None:
    if not downlink.needs_ri_cqi:
        return None
    return RiCqi(
        link,
        downlink.snr_db,
        downlink.block_symbols,
        subband_cqi=downlink.cqi == "subband",
        layer_gains=downlink.needs_layer_gains,
        for_throughput=downlink.throughput,
    )


def _adapts_to_rank(spec: CodecSpec) -> bool:
    """A weights file holds the weights of one rank, so a scheme that names one cannot adapt."""
    return spec.link.layers > 1 and not spec.settings.weights and spec.build().adapts_to_rank


def _at_rank(spec: CodecSpec, rank: int, ri_cqi: RiCqi, uplink: UplinkSettings) -> CodecSpec:
    budget = CsiReportConfig.codec_budget(uplink, ri_cqi, rank)
    return replace(
        spec, link=replace(spec.link, layers=rank, max_layers=spec.link.layers, channel_uses=budget)
    )


def _sizes(spec: CodecSpec) -> CodecSizes:
    return CodecSizes.of(spec.build())
