"""Turns a study's points into experiments and rows."""

from feedback.link import Link
from feedback.settings import InputError
from linksim.channels.base import ChannelModel
from linksim.downlink.precoders import PRECODERS
from linksim.loop.experiment import DownlinkConfig, Experiment, FeedbackLink, Row
from linksim.loop.settling import settles_on_measured_slots
from linksim.loop.specs import ChannelSpec, CodecSpec
from linksim.metrics.catalogue import REFERENCES
from linksim.network.sizes import check_network
from linksim.runner.feedback_links import feedback_link
from linksim.runner.parts import Parts
from linksim.runner.wildcards import scenario_of
from linksim.scenario.errors import located
from linksim.scenario.network import Network
from linksim.scenario.schema import PerUser, Scenario
from linksim.scenario.study import Point, Study

DEFAULT_DROPS = 1000
SHORT_CHANNEL_NOTE = (
    "The channel is too short for the outer loop to settle on other instants than the measured ones, which "
    "flatters the throughput of moving users. Use at most half of its instants, or give a longer warm-up."
)


class Plan:
    """Checks everything that can be checked without simulating.

    Without `run_own_code`, what depends on a user's own class is left out and named in `unchecked`.
    """

    def __init__(self, study: Study, *, run_own_code: bool = True) -> None:
        self.study, self._parts = study, Parts(run_own_code)
        self.unchecked = self._parts.unchecked
        self.rows: list[Row] = []
        with located(study.source):
            for index, point in enumerate(study.points):
                self._add(point, is_first=index == 0, is_middle=index == len(study.points) // 2)

    @property
    def experiments(self) -> list[Experiment]:
        return self._parts.of_kind(Experiment)

    @property
    def channels(self) -> list[ChannelSpec]:
        return self._parts.of_kind(ChannelSpec)

    @property
    def codecs(self) -> list[CodecSpec]:
        return self._parts.of_kind(CodecSpec)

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

    def _add(self, point: Point, *, is_first: bool, is_middle: bool) -> None:
        scenario, downlink = scenario_of(point, self.study.scenario, self._parts), point.scenario.downlink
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
            return self._parts.once(lambda: DownlinkConfig(source, precoder, downlink, link, network), *key)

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
            if (channel := self._parts.channel(scenario.channel)) is None:
                return None
            model = channel.model
        whole = ("seed", "drops", "batch_drops", "memory_gb", "timing", "estimation", "stop")
        same = scenario.model_dump_json(
            include=dict.fromkeys(whole, True) | {"network": Network.SHARED_BY_ROWS}
        )
        return self._parts.once(
            lambda: Experiment(scenario, channel, _drops(scenario, model)), "experiment", channel, same
        )

    def _sources(
        self, scenario: Scenario, link: Link, channel: ChannelSpec, precoder: str
    ) -> dict[str, tuple[FeedbackLink, ...] | str]:
        """Where each scheme's CSI comes from."""
        sources: dict[str, tuple[FeedbackLink, ...] | str] = {}
        for name, scheme in scenario.schemes.items():
            if self.study.only is None or name in self.study.only:
                members = scheme.per_user if isinstance(scheme, PerUser) else [name]
                links = [
                    feedback_link(self._parts, member, scenario, link, channel, precoder)
                    for member in members
                ]
                if None not in links:
                    sources[name] = tuple(filter(None, links))
        return sources | {name: name for name in REFERENCES}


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
            users = (
                scenario.network.paired_users_with(name, link) if scenario.network else scenario.channel.users
            )
            PRECODERS[name](link, users)
    return link
