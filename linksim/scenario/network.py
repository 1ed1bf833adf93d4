"""The `[network]` table of a scenario, and what it asks of the other tables."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from feedback.link import Link
from feedback.settings import AnyCase, Settings
from linksim.downlink.precoders import PRECODERS

SECTORS_PER_SITE = 3
MOST_STREAMS = 12
"""NR has twelve orthogonal ports for demodulation reference signals."""
DROPS = 4
WARMUP_AND_MEASURED_SLOTS = {"full-buffer": (40, 100), "files": (500, 2000)}
"""Files need longer, since their queues start empty and one file takes a hundred slots or more."""
SNR_KEYS = ("uplink.snr_db", "downlink.snr_db")


class Network(Settings):
    """Many cells that interfere with each other. Powers in dBm take the place of both SNRs."""

    sites: Literal[1, 7, 19] = 7
    """Sites of three sectors each, on a hexagonal grid that wraps around."""
    users_per_sector: int = Field(10, ge=1, le=200)
    """On average: users are spread evenly, and each is served by the sector that it hears best."""
    power_dbm: float = Field(41.0, ge=-50, le=100)
    """A sector's transmit power over the whole band."""
    ue_noise_figure_db: float = Field(9.0, ge=0, le=50)
    """The noise figure of a UE."""
    interferers: int = Field(9, ge=0)
    """How many of each user's strongest other sectors get a channel. The weaker ones count as white noise."""

    paired_users: int | None = Field(None, ge=1, le=16)
    """The most users in one subband of a sector. By default as many as fit in 12 layers under `zf` and
    `rzf`, and otherwise 1."""
    fairness_slots: float = Field(50.0, ge=1)
    """The time over which the proportional-fair scheduler averages a user's throughput."""
    transmissions: int = Field(4, ge=1, le=16)
    """The most HARQ transmissions of one transport block."""
    harq_slots: int = Field(8, ge=1, le=64)
    """Slots from one transmission of a block to the next."""

    traffic: Annotated[Literal["full-buffer", "files"], AnyCase] = "full-buffer"
    """Whether users always have data, or get files at random times."""
    file_mb: float = Field(0.5, ge=0.001, le=1000)
    """For `files`: the size of a file, in megabytes."""
    load_mbps: float = Field(10.0, gt=0, le=100_000)
    """For `files`: the traffic offered to a sector on average, in Mbit/s."""

    p0_dbm: float = Field(-80.0, ge=-202, le=24)
    """Uplink power control: the power that a UE aims for at the BS, per 180 kHz."""
    alpha: float = Field(0.8, ge=0, le=1)
    """Uplink power control: the share of the coupling loss, in dB, that a UE makes up for."""
    ue_power_dbm: float = Field(23.0, ge=-50, le=60)
    """The most that a UE can transmit."""
    uplink_prbs: int = Field(4, ge=1, le=1000)
    """The width of a UE's uplink transmission, in resource blocks of 180 kHz."""
    uplink_load: float = Field(0.3, ge=0, le=1)
    """The probability that another sector has one of its users transmit on a report's resource blocks."""
    bs_noise_figure_db: float = Field(5.0, ge=0, le=50)
    """The noise figure of a BS."""
    report_ageing_per_ms: float = Field(0.04, ge=0)
    """An analog report has no CRC, so a sector keeps its last one while a new one is noisier. The last one's
    noise variance counts as growing by this much a millisecond."""

    SHARED_BY_ROWS: ClassVar[set[str]] = {
        "sites",
        "users_per_sector",
        "power_dbm",
        "ue_noise_figure_db",
        "interferers",
    }
    """Rows that agree in these keys share their drops' channels."""

    @property
    def sectors(self) -> int:
        return SECTORS_PER_SITE * self.sites

    @property
    def users(self) -> int:
        return self.sectors * self.users_per_sector

    def paired_users_with(self, precoder: str, link: Link) -> int:
        most_that_fit = min(MOST_STREAMS, link.grid.tx) // link.layers
        return self.paired_users or (most_that_fit if PRECODERS[precoder].separates_users else 1)

    def with_default_uplink(self) -> Self:
        uplink = {"p0_dbm", "alpha", "ue_power_dbm", "uplink_prbs", "uplink_load", "bs_noise_figure_db"}
        return type(self)(**self.model_dump(exclude={*uplink, "report_ageing_per_ms"}))


def network_defaults(tables: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """A scenario's raw tables with the defaults that suit its network, and the dotted keys added."""
    network, timing, downlink = (_given(tables.get(name, {})) for name in ("network", "timing", "downlink"))
    if "network" not in tables or network is None or timing is None or downlink is None:
        return tables, []  # validation says what is wrong with them, if anything
    has_files = str(network.get("traffic")).lower() == "files"
    warmup, measured = WARMUP_AND_MEASURED_SLOTS["files" if has_files else "full-buffer"]
    own_timing = {"period_slots": 5, "delay_slots": 4, "warmup_slots": warmup}
    unmeasured = [(own_timing | timing)[key] for key in ("warmup_slots", "delay_slots")]
    if all(isinstance(slots, int) for slots in unmeasured):
        own_timing["slots"] = max(unmeasured) + measured
    own_downlink = {"throughput": True, "precoders": ["rzf"], "subband_tones": 4}
    added = [f"timing.{key}" for key in own_timing if key not in timing]
    added += [f"downlink.{key}" for key in own_downlink if key not in downlink]
    filled: dict[str, Any] = {"timing": own_timing | timing, "downlink": own_downlink | downlink}
    if tables.get("drops") is None:
        filled, added = {**filled, "drops": DROPS}, [*added, "drops"]
    return tables | filled, added


def without_single_cell_keys(tables: dict[str, Any]) -> dict[str, Any]:
    """What a network takes from a single cell's scenario that it extends: not the drops, and no SNR."""
    kept = {key: value for key, value in tables.items() if key != "drops"}
    for name, key in (dotted.split(".") for dotted in SNR_KEYS):
        if isinstance(table := kept.get(name), dict):
            kept[name] = {own: value for own, value in table.items() if own != key}
    return kept | {"sweep": {key: values for key, values in tables["sweep"].items() if key not in SNR_KEYS}}


def _given(table: Any) -> dict[str, Any] | None:
    """The keys that the user gave, whether as a table or as typed settings."""
    if isinstance(table, Settings):
        return table.model_dump(exclude_unset=True, exclude_none=True)
    return table if isinstance(table, dict) else None
