"""What one timeline simulates. Rows share these objects wherever they can, so nothing is computed twice."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from feedback.link import Link
from linksim.downlink.settings import Downlink
from linksim.estimation import Covariance
from linksim.loop.csi_report import CsiReportConfig
from linksim.loop.specs import ChannelSpec, CodecSpec
from linksim.scenario.network import Network
from linksim.scenario.schema import Scenario


@dataclass(frozen=True, eq=False)
class FeedbackLink:
    """One scheme's reports over one uplink. Links share their encoding, and precoders their decoding."""

    codecs: tuple[CodecSpec, ...]
    """One for each rank, from rank 1 up; or one for all."""
    report: CsiReportConfig
    network: Network | None = None
    """In a network a link feeds one downlink, since RI and CQI depend on that downlink's interference."""

    @property
    def codec(self) -> CodecSpec:
        """That of the highest rank."""
        return self.codecs[-1]

    @property
    def content(self) -> Hashable:
        """Equal for two links of a codec if the UE has the same to send on both."""
        return self if self.network else self.report.content

    @property
    def encoding_key(self) -> Hashable:
        """Equal for links that can share the UE's encoders."""
        # What a codec remembers depends on the ranks picked, and those on the downlink and the budget.
        memory_follows_ranks = len(self.codecs) > 1 and self.codec.has_memory
        return self.codecs, self.content if memory_follows_ranks else None

    @property
    def can_share_decoding(self) -> bool:
        """Downlink SNRs change only RI and CQI, so links on one uplink often deliver the same payload."""
        return self.report.ri_cqi is not None and not self.codec.has_memory and not self.network


@dataclass(frozen=True, eq=False)
class DownlinkConfig:
    """One precoder, fed by one source of CSI."""

    source: tuple[FeedbackLink, ...] | str
    """A link for all users or one for each; or the name of `perfect` or `no-csi`."""
    precoder: str
    settings: Downlink
    link: Link
    network: Network | None = None

    @property
    def feedback(self) -> tuple[FeedbackLink, ...]:
        return () if isinstance(self.source, str) else self.source


@dataclass(frozen=True, eq=False)
class Row:
    """One row of the results: a point of the sweep, a scheme and a precoder."""

    number: int
    swept: dict[str, Any]
    scheme: str
    downlink: DownlinkConfig
    references: dict[str, DownlinkConfig]
    """The same downlink under `perfect` and `no-csi`."""
    keeps_example: bool
    """Whether the first drop's reconstruction is kept for the report."""
    keeps_trace: bool
    published: dict[str, float]
    """A paper's value for this row, by its column."""


@dataclass(eq=False)
class Experiment:
    """The rows that see the same channels at the same times."""

    scenario: Scenario
    """One of their points, for the seed, timing, estimation and limits."""
    channel: ChannelSpec
    drops: int
    rows: list[Row] = field(default_factory=list)
    covariance: Covariance | None = None
    """What the UE's LMMSE estimator has learned."""

    @property
    def users(self) -> int:
        """In one drop."""
        return (self.scenario.network or self.scenario.channel).users

    @property
    def block_drops(self) -> int:
        """The drops that are always simulated together."""
        return 1 if self.scenario.network else self.channel.model.block_drops

    @property
    def downlinks(self) -> list[DownlinkConfig]:
        configs = (config for row in self.rows for config in (row.downlink, *row.references.values()))
        return list(dict.fromkeys(configs))

    @property
    def feedback_links(self) -> list[FeedbackLink]:
        return list(dict.fromkeys(link for row in self.rows for link in row.downlink.feedback))
