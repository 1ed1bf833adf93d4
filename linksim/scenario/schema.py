"""The keys of a scenario file, as typed objects."""

from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PlainSerializer,
    SerializeAsAny,
    model_validator,
)

from feedback.codec import CodecSettings
from feedback.settings import Label, Settings, suggestion
from linksim.channels.base import ChannelSettings
from linksim.downlink.settings import Downlink
from linksim.estimation import Estimation
from linksim.metrics.catalogue import REFERENCES
from linksim.plugins.catalogue import CHANNEL_CATALOGUE, CODEC_CATALOGUE, Catalogue
from linksim.scenario.network import Network, network_defaults
from linksim.scenario.published import Published
from linksim.scenario.report import ReportSettings
from linksim.uplink import UplinkSettings

MOST_SNR_DB = 100
"""The downlink SNR's limit either way, on a channel without path loss."""

ClassOrName = Annotated[
    Any,
    PlainSerializer(lambda it: getattr(it, "__qualname__", it), when_used="json"),
]


class Timing(Settings):
    """The time axis. Without it there is one instant."""

    slots: int | None = Field(None, ge=1, le=1_000_000)
    """Slots per drop, warm-up included; by default the warm-up and one report period."""
    period_slots: int = Field(1, ge=1, le=100_000)
    """Slots from one report to the next."""
    delay_slots: int = Field(0, ge=0, le=100_000)
    """Slots from a report's instant to the first slot that it serves."""
    warmup_slots: int | None = Field(None, ge=0, le=1_000_000)
    """Slots left out of every average; by default, and at least, `delay_slots`."""
    slot_ms: float = Field(1.0, gt=0)
    """The length of a slot."""
    trace: bool = False
    """Records the first drop's events in trace.csv, and draws them as a timeline."""

    @model_validator(mode="after")
    def _something_is_measured(self) -> Self:
        if not self.measured:
            first = self.measured.start
            raise ValueError(f"slots = {self.slots} ends within the warm-up; make it more than {first}")
        return self

    @property
    def measured(self) -> range:
        """The slots that count."""
        first = max(self.warmup_slots or 0, self.delay_slots)
        return range(first, self.slots or first + self.period_slots)

    @property
    def time_to_use_ms(self) -> float:
        return (self.delay_slots + (self.period_slots - 1) / 2) * self.slot_ms


class Stop(Settings):
    """Ends a row before `drops`, once all the named 95 % intervals that apply to it are narrow enough."""

    nmse_db: float | None = Field(None, gt=0)
    """The half-width to reach in NMSE."""
    sgcs: float | None = Field(None, gt=0)
    """The half-width to reach in SGCS."""
    rate_bps_hz: float | None = Field(None, gt=0)
    """The half-width to reach in rate."""
    min_drops: int = Field(256, ge=2)
    """No row stops sooner, since a few drops can miss the rare bad ones."""


class PerUser(Settings):
    """A scheme in which the users report in different ways."""

    per_user: list[str] = Field(min_length=1)
    """One other scheme's name for each user."""
    label: Label = None
    """What legends, tables and the finding call the scheme."""


class OwnCodec(CodecSettings):
    """A codec that is not built in. Its keys are checked when it runs."""

    model_config = ConfigDict(extra="allow")
    codec: ClassOrName


class OwnChannel(ChannelSettings):
    """A channel model that is not built in. Its keys are checked when it runs."""

    model_config = ConfigDict(extra="allow")
    model: ClassOrName


def _typed(table: Any, catalogue: Catalogue, own: type[Settings]) -> Any:
    """A table as the settings of the class that it names."""
    if not isinstance(table, dict):
        return table
    name = table.get(catalogue.key)
    if isinstance(name, type):
        return own.model_validate(table)
    if not isinstance(name, str):
        raise ValueError(f'needs {catalogue.key} = "NAME"; {suggestion("", catalogue.built_in)}')
    name = catalogue.canonical(name)
    settings = catalogue.load(name).Settings if name in catalogue.built_in else own
    return settings.model_validate({**table, catalogue.key: name})


def _scheme(table: Any) -> Any:
    if isinstance(table, dict) and "per_user" in table:
        return PerUser.model_validate(table)
    return _typed(table, CODEC_CATALOGUE, OwnCodec)


Channel = Annotated[
    SerializeAsAny[ChannelSettings], BeforeValidator(lambda t: _typed(t, CHANNEL_CATALOGUE, OwnChannel))
]
Scheme = Annotated[SerializeAsAny[Settings], BeforeValidator(_scheme)]


class Scenario(Settings):
    """Everything that decides a run's numbers."""

    description: str = ""
    """The question that the scenario answers, shown by `linksim list`."""
    seed: int = Field(1, ge=0, lt=2**63)
    """Chooses the test draws. Training does not depend on it."""
    drops: int | None = Field(None, ge=1, le=100_000_000)
    """Independent draws per point; by default 1,000, all of a file, or 4 of a network."""
    batch_drops: int | None = Field(None, ge=1)
    """Drops simulated at once, rounded up to whole blocks. It changes results only by rounding."""
    memory_gb: float = Field(8.0, gt=0)
    """A run whose estimated memory per process is larger is refused."""
    channel: Channel
    uplink: UplinkSettings = Field(default_factory=UplinkSettings)
    downlink: Downlink = Field(default_factory=Downlink)
    timing: Timing = Field(default_factory=Timing)
    estimation: Estimation = Field(default_factory=Estimation)
    network: Network | None = None
    stop: Stop = Field(default_factory=Stop)
    schemes: dict[str, Scheme] = Field(default_factory=dict)
    """The schemes, by the names shown in results. `perfect` and `no-csi` are always added."""
    published: Published | None = None
    report: ReportSettings = Field(default_factory=ReportSettings)
    sweep: dict[str, str | list[ClassOrName]] = Field(default_factory=dict)
    """Dotted keys and their values, as lists or "start:stop:step". Every combination is one point."""

    @model_validator(mode="wrap")
    @classmethod
    def _with_network_defaults(cls, tables: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """The keys that are added do not count as set, so that they follow later changes of the others."""
        tables, added = network_defaults(tables) if isinstance(tables, dict) else (tables, [])
        scenario = validate(tables)
        for name, _, key in (dotted.rpartition(".") for dotted in added):
            (getattr(scenario, name) if name else scenario).model_fields_set.discard(key)
        return scenario

    @model_validator(mode="after")
    def _keys_suit_the_network(self) -> Self:
        """A key that a network would ignore must not seem to have an effect."""
        if self.network is None:
            return self
        if self.uplink.snr_db != UplinkSettings().snr_db:
            raise ValueError(
                "uplink.snr_db: in a network, power control gives each user its own; "
                "set or sweep network.p0_dbm or uplink.channel_uses"
            )
        if self.downlink.snr_db != Downlink().snr_db:
            raise ValueError("downlink.snr_db: in a network, each user has its own; set network.power_dbm")
        if self.channel.users != 1:
            raise ValueError("channel.users: in a network, set network.users_per_sector and paired_users")
        if not self.downlink.throughput:
            raise ValueError("downlink.throughput: a network always adapts its links; leave the key out")
        return self

    @model_validator(mode="after")
    def _snr_suits_the_channel(self) -> Self:
        keeps_path_loss = getattr(self.channel, "normalise", None) is False
        if abs(self.downlink.snr_db) > MOST_SNR_DB and not keeps_path_loss:
            raise ValueError(
                f"downlink.snr_db: should be within ±{MOST_SNR_DB}, not {self.downlink.snr_db:g}, "
                "unless a file keeps its path loss with channel.normalise = false"
            )
        return self

    @model_validator(mode="after")
    def _schemes_are_usable(self) -> Self:
        plain = [name for name, scheme in self.schemes.items() if not isinstance(scheme, PerUser)]
        for name, scheme in self.schemes.items():
            if name in REFERENCES:
                raise ValueError(f"schemes.{name}: every result has that scheme already; choose another name")
            if not (name.strip() and name.isprintable()):
                raise ValueError(f"schemes: {name!r} cannot be shown; give the scheme a printable name")
            if not isinstance(scheme, PerUser):
                continue
            if len(scheme.per_user) != self.channel.users:
                raise ValueError(f"schemes.{name}.per_user: list {self.channel.users} schemes, one per user")
            for member in scheme.per_user:
                if member not in plain:
                    raise ValueError(
                        f"schemes.{name}.per_user: no scheme {member}; {suggestion(member, plain)}"
                    )
        return self
