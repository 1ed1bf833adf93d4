"""Estimates the memory that a process needs to simulate an experiment."""

from collections.abc import Container, Sequence

from feedback.settings import InputError
from linksim.downlink.link_adaptation import settling_slots
from linksim.loop.experiment import Experiment, FeedbackLink, Row

LIBRARY_BYTES = 2 * 10**8
"""Python with NumPy, Numba and pandas."""
WORKING_COPIES = 10
"""Arrays of the channel's size that exist only while a slot is computed."""
PREDICTOR_COPIES = 9
"""Past estimates that a predicting UE holds."""
SUMMARY_BYTES = 200
"""Per drop and user, while one row's values are summarised."""
SETTLING_BYTES = 400
"""Per user and slot, while an outer loop settles."""


def channel_bytes(experiment: Experiment) -> int:
    """Of one drop's channels in one slot."""
    return 8 * experiment.channel.model.grid.entries * experiment.users


def uplink_bytes(experiment: Experiment) -> int:
    """Of the uplink's arrays for one drop's reports. Links take turns, so the largest counts."""
    largest = max((link.report.uplink.bytes_per_report for link in experiment.feedback_links), default=0)
    return largest * experiment.users


def held_copies(rows: Sequence[Row], counted: Container[FeedbackLink] = ()) -> float:
    """What these rows hold between slots, in arrays of the channel's size, less the links counted already.

    A row holds a precoder, and each of its feedback links an estimate and each rank's directions.
    """
    copies, links = 0.0, set[FeedbackLink]()
    for row in rows:
        link = row.downlink.link
        directions = link.layers / (link.grid.rx * link.subband_tones)
        new = {each for each in row.downlink.feedback if each not in links and each not in counted}
        copies += directions + sum(1 + directions * len(each.codecs) for each in new)
        links |= new
    return copies


def fits(experiment: Experiment, batch_drops: int) -> bool:
    return _total_gb(_needs(experiment, batch_drops)) <= experiment.scenario.memory_gb


def check(experiment: Experiment, batch_drops: int) -> None:
    """Raises `InputError`, with the cure for the largest need, if such a batch exceeds `memory_gb`."""
    if not fits(experiment, batch_drops):
        needs, limit_gb = _needs(experiment, batch_drops), experiment.scenario.memory_gb
        raise InputError(
            f"this needs about {_total_gb(needs):,.2f} GB and memory_gb is {limit_gb:g}; "
            f"{max(needs, key=needs.__getitem__)}, or raise memory_gb"
        )


def _links_bytes(experiment: Experiment) -> int:
    """Of a network's channels to the sectors that each user hears."""
    if (network := experiment.scenario.network) is None:
        return 0
    links = min(1 + network.interferers, network.sectors)
    return links * (channel_bytes(experiment) + network.users * experiment.channel.model.user_bytes)


def _total_gb(needs: dict[str, float]) -> float:
    return (LIBRARY_BYTES + sum(needs.values())) / 1e9


def _needs(experiment: Experiment, batch_drops: int) -> dict[str, float]:
    """The bytes of each part, under the advice that would shrink it."""
    timing, users = experiment.scenario.timing, experiment.users
    channels = batch_drops * channel_bytes(experiment)
    codecs = {codec for link in experiment.feedback_links for codec in link.codecs}

    remembering = sum(codec.has_memory or getattr(codec.settings, "predict", False) for codec in codecs)
    several_reports = timing.measured.stop > timing.period_slots
    copies = WORKING_COPIES + held_copies(experiment.rows) + several_reports * PREDICTOR_COPIES * remembering
    adapting = [config.settings for config in experiment.downlinks if config.settings.throughput]
    adapting = [] if experiment.scenario.network else adapting
    outer_loops = SETTLING_BYTES * sum(settling_slots(settings.bler_target) for settings in adapting)
    batch = channels * copies + batch_drops * users * (experiment.channel.model.user_bytes + outer_loops)

    reports_in_flight = timing.delay_slots // timing.period_slots + 1
    # Training holds the weights, their gradient and Adam's two moments, in float32.
    parameters = [codec.complexity.parameters or 0 for codec in codecs]
    weights = 4 * (sum(parameters) + 3 * max(parameters, default=0))
    return {
        "use fewer network.sites, network.users_per_sector or network.interferers": _links_bytes(experiment),
        "use fewer tones, antennas or users, or a smaller batch_drops": batch,
        "use fewer uplink channel uses, antennas or users": batch_drops * uplink_bytes(experiment),
        "shorten timing.delay_slots or lengthen timing.period_slots": 2 * channels * reports_in_flight,
        "lower the schemes' ratio or taps": weights,
        "use fewer drops": experiment.drops * users * SUMMARY_BYTES,
    }
