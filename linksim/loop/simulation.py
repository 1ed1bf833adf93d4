"""Sets up the timeline for one batch of drops, and runs it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from feedback.arrays import Array, ceil_div
from feedback.codec import Codec
from linksim.channels.base import ChannelModel
from linksim.downlink.chain import Chain, DownlinkChain
from linksim.loop.base_station import BaseStation
from linksim.loop.experiment import DownlinkConfig, Experiment, FeedbackLink
from linksim.loop.interference import Interference
from linksim.loop.moving_channel import MovingChannel
from linksim.loop.recorder import Recorder
from linksim.loop.settling import Run, settling_runs, unsettled_parts
from linksim.loop.timeline import Timeline
from linksim.loop.ue import Ue
from linksim.stopwatch import Stopwatch
from linksim.streams import Draws, Streams

Outcome: TypeAlias = dict[str, Array]
"""`Recorder.arrays`, and `seconds` per stage as JSON text."""


def simulate(
    experiment: Experiment, model: ChannelModel, codec_for: Callable[..., Codec], first_block: int, drops: int
) -> Outcome:
    """Simulates so many drops, from that block of the model's on.

    `codec_for(spec, side=..., estimate_noise_var=...)` gives the UE and the BS separate codec objects.
    """
    scenario, stopwatch = experiment.scenario, Stopwatch()
    streams, users = Streams(scenario.seed), scenario.channel.users
    draws = Draws(streams, drops * users, model.block_drops * users, first_block)
    blocks = range(first_block, first_block + ceil_div(drops, model.block_drops))
    chains = {c: DownlinkChain(c.precoder, c.settings, c.link, users) for c in experiment.downlinks}
    channel = MovingChannel(lambda: [model.draw(streams, block) for block in blocks], stopwatch)

    def simulate_run(part: Experiment, run: Run) -> Recorder:
        return run_timeline(part, run, channel, chains, {}, codec_for, draws, stopwatch)

    for needed_slots, part in unsettled_parts(experiment).items():
        for run in settling_runs(scenario.timing, needed_slots, model):
            simulate_run(part, run)
        for config in part.downlinks:
            if outer_loop := chains[config].adaptation:
                outer_loop.settle(draws, scenario.timing.measured.stop - scenario.timing.delay_slots)
    return outcome_of(simulate_run(experiment, Run(scenario.timing)), stopwatch)


def run_timeline(
    experiment: Experiment,
    run: Run,
    channel: MovingChannel,
    chains: Mapping[DownlinkConfig, Chain],
    interference: Mapping[FeedbackLink, Interference],
    codec_for: Callable[..., Codec],
    draws: Draws,
    stopwatch: Stopwatch,
) -> Recorder:
    """One pass over the timeline, with a new UE and BS."""
    channel.start(run, replace(draws, run=run.number))
    estimate_noise_var = experiment.scenario.estimation.white_noise_var
    ue = Ue(experiment, partial(codec_for, side="ue", estimate_noise_var=estimate_noise_var), stopwatch)
    used_chains = {config: chains[config] for config in experiment.downlinks}
    bs = BaseStation(used_chains, partial(codec_for, side="bs"), draws, stopwatch)
    recorder = Recorder(
        experiment, run.timing, bs.receivers, stopwatch, has_first_drop=draws.first_block == 0
    )
    Timeline(run.timing, channel, ue, bs, interference, recorder, stopwatch).run()
    return recorder


def outcome_of(recorder: Recorder, stopwatch: Stopwatch) -> Outcome:
    return recorder.arrays() | {"seconds": np.array(json.dumps(stopwatch.seconds))}
