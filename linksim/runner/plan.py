"""Turns a study's points into experiments and rows. Equal parts become one object, which is computed once."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from feedback.codecs.srs.codec import Srs
from feedback.link import Link
from feedback.settings import InputError, Settings
from linksim.channels.base import ChannelModel, ChannelSettings
from linksim.downlink.precoders import PRECODERS
from linksim.downlink.ri_cqi import RiCqi
from linksim.downlink.settings import Downlink
from linksim.loop.csi_report import CodecSizes, CsiReportConfig
from linksim.loop.experiment import DownlinkConfig, Experiment, FeedbackLink, Row
from linksim.loop.settling import settles_on_measured_slots
from linksim.loop.sounding import SoundingConfig
from linksim.loop.specs import ChannelSpec, CodecSpec, MixtureSpec
from linksim.metrics.catalogue import REFERENCES
from linksim.network.sizes import check_network
from linksim.plugins.catalogue import CHANNEL_CATALOGUE, CODEC_CATALOGUE, Catalogue
from linksim.runner.named_weights import with_keys_of_weights
from linksim.scenario.errors import located
from linksim.scenario.network import Network
from linksim.scenario.schema import OwnChannel, OwnCodec, PerUser, Scenario
from linksim.scenario.study import Point, Study
from linksim.uplink import UplinkSettings

DEFAULT_DROPS = 1000
SHORT_CHANNEL_NOTE = (
    "The channel is too short for the outer loop to settle on other instants than the measured ones, which "
    "flatters the throughput of moving users. Use at most half of its instants, or give a longer warm-up."
)
T = TypeVar("T")


class Plan:
    """Checks everything that can be checked without simulating.

    Without `run_own_code`, what depends on a user's own class is left out and named in `unchecked`.
    """

    def __init__(self, study: Study, *, run_own_code: bool = True) -> None:
        self.study, self.run_own_code = study, run_own_code
        self.unchecked: set[str] = set()
        self.rows: list[Row] = []
        self._shared: dict[tuple[Hashable, ...], Any] = {}
        with located(study.source):
            for index, point in enumerate(study.points):
                self._add(point, is_first=index == 0, is_middle=index == len(study.points) // 2)

    @property
    def experiments(self) -> list[Experiment]:
        return self._all(Experiment)

    @property
    def channels(self) -> list[ChannelSpec]:
        return self._all(ChannelSpec)

    @property
    def codecs(self) -> list[CodecSpec]:
        return self._all(CodecSpec)

    @property
    def specs(self) -> list[ChannelSpec | CodecSpec]:
        return [*self.channels, *self.codecs]

    def size(self) -> str:
        """Such as "4 points, 48 rows"."""
        points = len(self.study.points)
        return f"{points:,} point{'s' * (points > 1)}, {len(self.rows):,} rows"

    def channel_notes(self) -> list[str]:
        """What the channel models have to tell the user, such as the sizes read from a file."""
        notes = [line for channel in self.channels for line in channel.model.describe()]
        if any(map(settles_on_measured_slots, self.experiments)):
            notes.append(SHORT_CHANNEL_NOTE)
        return list(dict.fromkeys(notes))

    def channel(self, settings: ChannelSettings, cls: type[ChannelModel] | None = None) -> ChannelSpec | None:
        """The one spec for these settings, of the class that they name; None if its code must not run yet."""
        found = (cls, settings) if cls else self._class_of(settings, CHANNEL_CATALOGUE)
        return self._once(lambda: ChannelSpec(*found), "channel", *found) if found else None

    def _all(self, kind: type[T]) -> list[T]:
        return [part for part in self._shared.values() if isinstance(part, kind)]

    def _once(self, make: Callable[[], T], *key: Hashable) -> T:
        """The object for this key, which `make` builds when the key is first seen."""
        key = tuple(part.model_dump_json() if isinstance(part, Settings) else part for part in key)
        if key not in self._shared:
            self._shared[key] = make()
        shared: T = self._shared[key]
        return shared

    def _add(self, point: Point, *, is_first: bool, is_middle: bool) -> None:
        scenario, downlink = point.scenario, point.scenario.downlink
        if (experiment := self._experiment(scenario)) is None:
            return
        link = _link(scenario, experiment.channel.model)

        if scenario.network:
            check_network(experiment.channel.cls, link)

        def config(source: tuple[FeedbackLink, ...] | str, precoder: str) -> DownlinkConfig:
            network = scenario.network
            if network and source in REFERENCES:  # they send no reports, so a sweep of the uplink shares them
                network = network.with_default_uplink()
            key = (experiment, source, precoder, downlink, network)
            return self._once(lambda: DownlinkConfig(source, precoder, downlink, link, network), *key)

        sources = {
            name: self._sources(scenario, link, experiment.channel, name) for name in downlink.precoders
        }
        for scheme in sources[downlink.precoders[0]]:
            for precoder in sources:
                first_precoder = precoder == downlink.precoders[0]
                row = Row(
                    number=len(self.rows),
                    swept=point.swept,
                    scheme=scheme,
                    downlink=config(sources[precoder][scheme], precoder),
                    references={name: config(name, precoder) for name in REFERENCES},
                    keeps_example=is_middle and first_precoder,
                    keeps_trace=is_first and first_precoder and scenario.timing.trace,
                    published=_published(scenario, scheme),
                )
                self.rows.append(row)
                experiment.rows.append(row)

    def _experiment(self, scenario: Scenario) -> Experiment | None:
        with located(table="channel"):
            if (channel := self.channel(scenario.channel)) is None:
                return None
            model = channel.model
        whole = ("seed", "drops", "batch_drops", "memory_gb", "timing", "estimation", "stop")
        same = scenario.model_dump_json(
            include=dict.fromkeys(whole, True) | {"network": Network.SHARED_BY_ROWS}
        )
        return self._once(
            lambda: Experiment(scenario, channel, _drops(scenario, model)), "experiment", channel, same
        )

    def _training_channel(self, settings: Any, tested: ChannelSpec, seed: int) -> ChannelSpec | None:
        """What a scheme with these settings learns from."""
        if not settings.train_on:
            return tested
        from linksim.runner.train_on import training_channels

        shares = training_channels(settings.train_on, tested, seed, self)
        if shares and len(shares) > 1:
            return self._once(lambda: MixtureSpec(shares), "mixture", *shares.items())
        return next(iter(shares)) if shares else None

    def _sources(
        self, scenario: Scenario, link: Link, channel: ChannelSpec, precoder: str
    ) -> dict[str, tuple[FeedbackLink, ...] | str]:
        """Where each scheme's CSI comes from."""
        sources: dict[str, tuple[FeedbackLink, ...] | str] = {}
        for name, scheme in scenario.schemes.items():
            if self.study.only is None or name in self.study.only:
                members = scheme.per_user if isinstance(scheme, PerUser) else [name]
                links = [self._feedback_link(member, scenario, link, channel, precoder) for member in members]
                if None not in links:
                    sources[name] = tuple(filter(None, links))
        return sources | {name: name for name in REFERENCES}

    def _feedback_link(
        self, name: str, scenario: Scenario, link: Link, channel: ChannelSpec, precoder: str
    ) -> FeedbackLink | None:
        with located(table=f"schemes.{name}"):
            if (found := self._class_of(scenario.schemes[name], CODEC_CATALOGUE)) is None:
                return None
            cls, settings = found
            if (trained_on := self._training_channel(settings, channel, scenario.seed)) is None:
                return None
            ri_cqi, is_sounding = _ri_cqi(scenario.downlink, link), issubclass(cls, Srs)
            uplink = SoundingConfig.uplink_for(scenario.uplink, ri_cqi) if is_sounding else scenario.uplink
            link = replace(link, channel_uses=CsiReportConfig.codec_budget(uplink, ri_cqi, link.layers))
            spec = CodecSpec(name, cls, with_keys_of_weights(settings, link.grid), link, trained_on)
            codecs = self._codecs_by_rank(spec, ri_cqi, uplink)

            def report_config() -> CsiReportConfig:
                if is_sounding:
                    return SoundingConfig(Srs.uses_on(link), ri_cqi, uplink)
                sizes = [self._once(partial(_sizes, codec), "sizes", codec) for codec in codecs]
                return CsiReportConfig(sizes, ri_cqi, uplink)

            report = self._once(report_config, "report", codecs, uplink, ri_cqi)
            interferers = (scenario.network, scenario.downlink, precoder) if scenario.network else ()
            return self._once(lambda: FeedbackLink(codecs, report, bool(interferers)), report, *interferers)

    def _codecs_by_rank(
        self, spec: CodecSpec, ri_cqi: RiCqi | None, uplink: UplinkSettings
    ) -> tuple[CodecSpec, ...]:
        """A codec for each rank from 1 if it adapts to the rank and RI is reported; otherwise just one."""
        key = (spec.cls, spec.settings, spec.link)
        if not (ri_cqi and self._once(lambda: _adapts_to_rank(spec), "adapts", *key)):
            return (self._shared_codec(spec),)
        # The highest rank is registered first, so that `linksim train` gives its file the scheme's name.
        ranks = range(spec.link.layers, 0, -1)
        highest_first = [self._shared_codec(_at_rank(spec, rank, ri_cqi, uplink)) for rank in ranks]
        return tuple(reversed(highest_first))

    def _shared_codec(self, spec: CodecSpec) -> CodecSpec:
        return self._once(lambda: spec, spec.cls, spec.settings, spec.link, spec.channel)

    def _class_of(self, settings: Any, catalogue: Catalogue) -> tuple[Any, Any] | None:
        """The class that the settings name, and those settings as that class wants them."""
        name = getattr(settings, catalogue.key)
        if not isinstance(settings, OwnCodec | OwnChannel):
            built_in = self._once(lambda: catalogue.load(catalogue.canonical(name)), catalogue.key, name)
            return built_in, settings
        if not self.run_own_code:
            self.unchecked.add(str(name))
            return None
        cls = self._once(lambda: catalogue.load(name), catalogue.key, name)
        keys = settings.model_dump(exclude_defaults=True)
        return cls, cls.Settings.model_validate(keys | {catalogue.key: getattr(name, "__qualname__", name)})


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


def _published(scenario: Scenario, scheme: str) -> dict[str, float]:
    if scenario.published is None:
        return {}
    value = scenario.published.value_of(scheme, scenario.model_dump())
    return {} if value is None else {scenario.published.column: value}


def _drops(scenario: Scenario, model: ChannelModel) -> int:
    with located(table="channel"):
        model.check_times(scenario.timing.measured.stop, scenario.timing.slot_ms / 1000)
        available = model.drops("test")
        if scenario.estimation.model == "lmmse":
            model.drops("train")
    drops = scenario.drops or available or DEFAULT_DROPS
    if available is not None and drops > available:
        raise InputError(f"drops = {drops}, but the channel has {available} test drops; ask for no more")
    return drops


def _link(scenario: Scenario, model: ChannelModel) -> Link:
    grid, downlink, timing = model.grid, scenario.downlink, scenario.timing
    if downlink.layers > (most := min(grid.rx, grid.tx)):
        raise InputError(f"downlink.layers: {grid.rx} by {grid.tx} antennas carry {most} at most; use fewer")
    link = Link(
        grid,
        downlink.layers,
        subband_tones=min(downlink.subband_tones, grid.subcarriers),
        channel_uses=scenario.uplink.data_uses,
        period_ms=timing.period_slots * timing.slot_ms,
        time_to_use_ms=timing.time_to_use_ms,
        slot_ms=timing.slot_ms,
        peak_limit_db=None if scenario.uplink.model == "ideal" else scenario.uplink.peak_limit_db,
    )
    with located(table="downlink.precoders"):
        for name in downlink.precoders:
            PRECODERS[name](
                link,
                scenario.network.paired_users_with(name, link)
                if scenario.network
                else scenario.channel.users,
            )
    return link
