"""The `[network]` table of a scenario, and what it asks of the other tables."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from feedback.settings import AnyCase, Settings

SECTORS_PER_SITE = 3
DROPS, WARMUP_SLOTS = 4, 40
MEASURED_SLOTS = {"full-buffer": 100, "files": 2000}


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

    paired_users: int = Field(4, ge=1, le=16)
    """The most users that a sector serves in one subband; 1 for single-user MIMO."""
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


def with_network_defaults(tables: dict[str, Any]) -> dict[str, Any]:
    """A scenario's raw tables with the defaults that suit a network, if it has one."""
    if tables.get("network") is None:
        return tables
    network, timing, downlink = (_given(tables.get(name, {})) for name in ("network", "timing", "downlink"))
    if network is None or timing is None or downlink is None:
        return tables  # validation says what is wrong with them
    timing = {"period_slots": 5, "delay_slots": 4, "warmup_slots": WARMUP_SLOTS} | timing
    unmeasured = [timing["warmup_slots"], timing["delay_slots"]]
    if all(isinstance(slots, int) for slots in unmeasured):
        measured = MEASURED_SLOTS.get(str(network.get("traffic")).lower(), MEASURED_SLOTS["full-buffer"])
        timing.setdefault("slots", max(unmeasured) + measured)
    downlink = {"throughput": True, "precoders": ["rzf"], "subband_tones": 4} | downlink
    return tables | {"drops": tables.get("drops") or DROPS, "timing": timing, "downlink": downlink}


def _given(table: Any) -> dict[str, Any] | None:
    """The keys that the user gave, whether as a table or as typed settings."""
    if isinstance(table, Settings):
        return table.model_dump(exclude_unset=True, exclude_none=True)
    return table if isinstance(table, dict) else None
