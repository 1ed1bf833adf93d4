"""Cuts a plan into batches that fit in memory. A batch is the unit that is run, stored and resumed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from feedback.arrays import ceil_div
from linksim.loop.experiment import Experiment, FeedbackLink, Row
from linksim.runner import memory
from linksim.runner.plan import Plan
from linksim.scenario.errors import located

HELD_BYTES = 2**29
"""What the rows of one group may hold between slots, unless `batch_drops` asks for more."""
CHANNEL_BYTES = 2**24
"""One slot's channels in a batch."""
UPLINK_BYTES = 2**26
"""The uplink's arrays while it carries a batch's reports."""
BATCH_DROPS = 4096
BATCH_WORK = 2**15
"""Drops · slots · rows, which keeps what a break can cost to seconds."""
GROUP_ROWS = 256


@dataclass(frozen=True)
class Batch:
    group: int
    first_block: int
    drops: int

    @property
    def name(self) -> str:
        return f"{self.group}-{self.first_block}"


@dataclass(frozen=True)
class Group:
    """Some of an experiment's rows, which are simulated together."""

    index: int
    experiment: Experiment
    block_drops: int
    batch_drops: int

    def batches(self) -> Iterator[Batch]:
        drops = self.experiment.drops
        for first in range(0, drops, self.batch_drops):
            yield Batch(self.index, first // self.block_drops, min(self.batch_drops, drops - first))


def groups_of(plan: Plan) -> list[Group]:
    """Raises `InputError` if a group would need more than the scenario's `memory_gb`."""
    groups: list[Group] = []
    codec_order = {codec: index for index, codec in enumerate(plan.codecs)}

    def by_codec(row: Row) -> int:
        """Keeps the rows that share an encoding in one group."""
        return codec_order[row.downlink.feedback[0].codec] if row.downlink.feedback else -1

    for whole in plan.experiments:
        block_drops = whole.block_drops
        for rows in _split(whole, sorted(whole.rows, key=by_codec)):
            experiment = replace(whole, rows=rows)
            blocks = _blocks_per_batch(experiment)
            with located(plan.study.source):
                memory.check(experiment, min(blocks, ceil_div(whole.drops, block_drops)) * block_drops)
            groups.append(Group(len(groups), experiment, block_drops, blocks * block_drops))
    return groups


def _split(experiment: Experiment, rows: list[Row]) -> Iterator[list[Row]]:
    """Runs of rows that are few enough for what they hold of one block to fit."""
    block_bytes = experiment.block_drops * memory.channel_bytes(experiment)
    most_copies = max(memory.WORKING_COPIES, HELD_BYTES / block_bytes)
    part: list[Row] = []
    links: set[FeedbackLink] = set()
    copies = 0.0
    for row in rows:
        if len(part) == GROUP_ROWS or copies > most_copies:
            yield part
            part, links, copies = [], set(), 0.0
        copies += memory.held_copies([row], counted=links)
        part.append(row)
        links.update(row.downlink.feedback)
    yield part


def _blocks_per_batch(experiment: Experiment) -> int:
    model, scenario = experiment.channel.model, experiment.scenario
    if scenario.network:
        return 1
    if scenario.batch_drops:
        return ceil_div(scenario.batch_drops, model.block_drops)
    drops = min(
        BATCH_DROPS,
        CHANNEL_BYTES // memory.channel_bytes(experiment),
        UPLINK_BYTES // max(1, memory.uplink_bytes(experiment)),
        int(HELD_BYTES / (memory.held_copies(experiment.rows) * memory.channel_bytes(experiment))),
        HELD_BYTES // max(1, model.user_bytes * scenario.channel.users),
        BATCH_WORK // (len(experiment.rows) * scenario.timing.measured.stop),
    )
    blocks = max(1, drops // model.block_drops)
    while blocks > 1 and not memory.fits(experiment, blocks * model.block_drops):
        blocks //= 2
    return blocks
