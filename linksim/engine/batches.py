"""Cuts a plan into batches that fit in memory. A batch is the unit that is run, stored and resumed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from feedback.settings import InputError
from linksim.engine.plan import Plan, World

CELL_BYTES = 2**29
"""What the cells of one group may hold between slots, unless `batch_drops` asks for more."""
BATCH_ENTRIES = 2**21
BATCH_DROPS = 4096
GROUP_CELLS = 128
WORKING_COPIES = 10
"""Arrays of the channel's size that exist only while a slot is computed."""
STATE_COPIES = 9
"""Past estimates that a predicting UE holds."""
ROW_BYTES_PER_USER = 200
"""Per drop, while one row's values are summarised."""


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
    """Some of a world's cells, which are simulated together."""

    index: int
    world: World
    block_drops: int
    batch_drops: int

    def batches(self) -> Iterator[Batch]:
        for first in range(0, self.world.drops, self.batch_drops):
            yield Batch(
                self.index, first // self.block_drops, min(self.batch_drops, self.world.drops - first)
            )


def groups_of(plan: Plan) -> list[Group]:
    """Raises `InputError` if a group would need more than the scenario's `memory_gb`."""
    groups: list[Group] = []
    order = {codec: index for index, codec in enumerate(plan.codecs)}
    for world in plan.worlds:
        model, scenario = world.channel.build(), world.scenario
        block, drop_entries = model.block_drops, model.grid.entries * scenario.channel.users
        cell_bytes = 2 * 8 * drop_entries  # an estimate and a precoder, each at most the channel's size
        per_group = max(4, min(GROUP_CELLS, CELL_BYTES // (block * cell_bytes), len(world.cells)))
        fitting = min(BATCH_DROPS, BATCH_ENTRIES // drop_entries, CELL_BYTES // (per_group * cell_bytes))
        blocks = -(-scenario.batch_drops // block) if scenario.batch_drops else max(1, fitting // block)
        _check_memory(world, min(blocks, -(-world.drops // block)) * block * 8 * drop_entries, per_group)
        cells = sorted(world.cells, key=lambda cell: order[cell.routes[0].codec] if cell.routes else -1)
        for first in range(0, len(cells), per_group):
            part = replace(world, cells=cells[first : first + per_group])
            groups.append(Group(len(groups), part, block, blocks * block))
    return groups


def _check_memory(world: World, channel_bytes: int, cells: int) -> None:
    scenario, timing = world.scenario, world.scenario.timing
    in_flight = timing.delay_slots // timing.period_slots + 1
    codecs = {route.codec for cell in world.cells for route in cell.routes}
    parameters = [codec.analog().complexity().parameters or 0 for codec in codecs]
    state = STATE_COPIES * min(cells, len(codecs)) * (timing.measured.stop > timing.period_slots)
    needs = {
        "use fewer tones, antennas or users, or a smaller batch_drops": channel_bytes
        * (WORKING_COPIES + 2 * cells + state),
        "shorten timing.delay_slots or lengthen timing.period_slots": channel_bytes * 2 * in_flight,
        # Training holds the weights, their gradient and Adam's two moments, in float32.
        "lower the schemes' ratio or taps": 4 * (sum(parameters) + 3 * max(parameters, default=0)),
        "use fewer drops": world.drops * scenario.channel.users * ROW_BYTES_PER_USER,
    }
    if (total_gb := sum(needs.values()) / 1e9) > scenario.memory_gb:
        raise InputError(
            f"this needs about {total_gb:,.1f} GB and memory_gb is {scenario.memory_gb:g}; "
            f"{max(needs, key=needs.__getitem__)}, or raise memory_gb"
        )
