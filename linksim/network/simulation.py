"""Sets up the timeline for one drop of a network, and runs it."""

from collections.abc import Callable, Mapping

import numpy as np

from feedback.arrays import Array
from feedback.codec import Codec
from linksim.loop.experiment import Experiment
from linksim.loop.moving_channel import MovingChannel
from linksim.loop.settling import Run
from linksim.loop.simulation import Outcome, outcome_of, run_timeline
from linksim.network.cells import Cells
from linksim.network.chain import NetworkChain
from linksim.network.channels import Deployment, LinkedChannels, NetworkModel
from linksim.network.sizes import bandwidth_hz
from linksim.scenario.network import SECTORS_PER_SITE
from linksim.stopwatch import Stopwatch
from linksim.streams import Draws, Streams


def simulate_network(experiment: Experiment, codec_for: Callable[..., Codec], drop: int) -> Outcome:
    """Simulates that drop. Every row has a network of its own on the same channels."""
    scenario, stopwatch = experiment.scenario, Stopwatch()
    model = experiment.channel.cls(experiment.channel.settings)
    assert scenario.network is not None and isinstance(model, NetworkModel)
    streams = Streams(scenario.seed)
    with stopwatch("channel"):
        deployment = model.deploy(streams, drop, scenario.network.sites, scenario.network.users_per_sector)
        cells = Cells(deployment.coupling_gain, scenario.network, bandwidth_hz(experiment.downlinks[0].link))
        channels = LinkedChannels(deployment, cells)
    draws = Draws(streams, cells.users, block_rows=cells.users, first_block=drop)
    channel = MovingChannel(lambda: [channels], stopwatch)
    chains = {c: NetworkChain(c, c.network, cells, channels) for c in experiment.downlinks if c.network}
    interference = {link: chain for config, chain in chains.items() for link in config.feedback}
    recorder = run_timeline(
        experiment, Run(scenario.timing), channel, chains, interference, codec_for, draws, stopwatch
    )

    positions = _positions(deployment, cells)
    for config, chain in chains.items():
        recorder.set_values(config, positions)
        if (bits := chain.traffic.perceived_bits_per_slot(scenario.timing.measured)) is not None:
            mbps = bits / scenario.timing.slot_ms / 1e3
            recorder.set_values(
                config, {"throughput_bps_hz": bits / chain.slot_symbols, "throughput_mbps": mbps}
            )
    return outcome_of(recorder, stopwatch)


def _positions(deployment: Deployment, cells: Cells) -> Mapping[str, Array]:
    """What drops.npz says of where each user is, [user]."""
    site_xy_m = deployment.site_xy_m[cells.serving // SECTORS_PER_SITE]
    return {
        **dict(zip(("x_m", "y_m", "height_m"), deployment.user_xyz_m.T, strict=True)),
        **dict(zip(("site_x_m", "site_y_m"), site_xy_m.T, strict=True)),
        "sector": cells.serving,
        "coupling_loss_db": -10 * np.log10(cells.serving_gain),
        "geometry_db": 10 * np.log10(cells.geometry),
    }
