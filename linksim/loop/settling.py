"""The runs in which outer loops settle, when a scenario's own warm-up is too short for that.

They repeat the scenario's timeline with other noise and losses, at later times of the same drops. So the
loops meet reports as old and as often lost as the measured ones, but never the measured slots themselves.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from feedback.arrays import ceil_div
from feedback.settings import InputError
from linksim.channels.base import ChannelModel
from linksim.downlink.link_adaptation import settling_slots
from linksim.loop.experiment import Experiment
from linksim.scenario.schema import Timing


@dataclass(frozen=True)
class Run:
    """One pass over a timeline, with a new UE and BS."""

    timing: Timing
    number: int = 0
    """0 for the measured run. Each number has its own noise."""
    first_slot: int = 0
    """Where slot 0 lies on the drops' trajectories."""


def unsettled_parts(experiment: Experiment) -> dict[int, Experiment]:
    """The rows whose outer loops cannot settle in the warm-up, by the slots that they need."""
    timing, parts = experiment.scenario.timing, dict[int, Experiment]()
    for row in experiment.rows:
        needed = settling_slots(row.downlink.settings.bler_target)
        if row.downlink.settings.throughput and timing.delay_slots + needed > timing.measured.start:
            parts.setdefault(needed, replace(experiment, rows=[])).rows.append(row)
    return parts


def settling_runs(timing: Timing, needed_slots: int, model: ChannelModel) -> Iterator[Run]:
    """Runs that measure nothing, and together serve `needed_slots` slots in which a report was due."""
    length = timing.measured.stop
    served = length - timing.delay_slots
    count = ceil_div(needed_slots, served)
    starts = _later_starts(timing, count, model) or [0]
    for index in range(count):
        slots = timing.delay_slots + min(served, needed_slots - index * served)
        unmeasured = timing.model_copy(update={"slots": slots, "warmup_slots": slots})
        yield Run(unmeasured, index + 1, starts[index % len(starts)])


def settles_on_measured_slots(experiment: Experiment) -> bool:
    """Whether a moving channel ends so soon that the outer loops must settle on the measured instants."""
    timing = experiment.scenario.timing
    if timing.measured.stop == 1 or experiment.scenario.network or not unsettled_parts(experiment):
        return False
    return not _later_starts(timing, 1, experiment.channel.model)


def _later_starts(timing: Timing, count: int, model: ChannelModel) -> list[int]:
    """The first slots of up to `count` repeats of the timeline, as far as the channel goes on after it."""
    length = timing.measured.stop
    while count:
        try:
            model.check_times((count + 1) * length, timing.slot_ms / 1000)
            break
        except InputError:
            count //= 2
    return [length * repeat for repeat in range(1, count + 1)]
