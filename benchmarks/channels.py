"""Sionna's channel models compiled with XLA, and our UMa against its own. A channel is one link's H."""

import itertools
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from benchmarks.timing import Race, per_second
from feedback.arrays import Array, Tensor
from feedback.networks.runtimes.quiet import import_tensorflow, silenced
from linksim.channels.base import BLOCK_DROPS, ChannelModel
from linksim.channels.cdl import CdlSettings
from linksim.channels.tr38901.cellular import Uma, UmaSettings
from linksim.channels.tr38901.model import Tr38901Settings
from linksim.streams import Streams

tf = import_tensorflow()
from sionna.phy import channel  # noqa: E402

SLOT_S = 1e-3
UMA_DROPS, UMA_SLOTS, NETWORK_USERS = 16, 40, 2
"""Sionna is fastest with long trajectories, which it holds whole. More users a call make it no faster."""
SITES = 7
STREAMS = Streams(0, "validation")

race = partial(Race, unit="channel", peer_name="Sionna, XLA")


def sionna_arrays(s: Tr38901Settings) -> dict[str, Tensor]:
    """Sionna's equivalents of our panels, as keyword arguments for its models."""
    panel, carrier_hz = channel.tr38901.AntennaArray, s.carrier_ghz * 1e9
    bs = ("dual", "cross") if s.polarisations == 2 else ("single", "V")
    ue = (s.rx, "single", "V") if s.rx % 2 else (s.rx // 2, "dual", "VH")
    return {
        "bs_array": panel(s.rows, s.columns, *bs, s.pattern, carrier_hz, s.row_spacing, s.column_spacing),
        "ut_array": panel(1, *ue, "omni", carrier_hz),
    }


def sionna_cdl(s: CdlSettings, drops: int = BLOCK_DROPS, slots: int = 1) -> Callable[[], Array]:
    """Each call draws Sionna's CDL anew: [drop, slot, subcarrier, rx, tx], with a mean power of 1."""
    return _on_tones(_cdl_taps(s.model_copy(update={"subcarriers": 1, "spacing_khz": 1.0}), drops, slots), s)


def sionna_uma(s: UmaSettings, drops: int = BLOCK_DROPS, slots: int = 1) -> Callable[[], Array]:
    """As `sionna_cdl`, with new places for the users in each call."""
    model, speed = _uma_model(s), s.speed_kmh / 3.6

    def taps() -> Tensor:
        options = {"isd": s.site_distance_m, "min_ut_velocity": speed, "max_ut_velocity": speed}
        model.set_topology(*channel.gen_single_sector_topology(drops, 1, "uma", **options))
        return model(slots, 1 / SLOT_S)

    return _on_tones(tf.function(taps, jit_compile=True), s)


def sionna_network(s: UmaSettings, users: int, slots: int) -> Callable[[], Array]:
    """Each call draws the rays from 21 sectors to users who stay where they are, and all slots' channels."""
    network, model = Uma(s).deploy(STREAMS, 0, SITES, users_per_sector=1), _uma_model(s)
    sectors, zeros = len(network.sector_bearing_deg), np.zeros((users, 3))
    bs_xyz_m = np.column_stack([network.site_xy_m.repeat(3, axis=0), np.full(sectors, 25)])
    bs_orientation = np.outer(np.radians(network.sector_bearing_deg), [1, 0, 0])
    velocity = np.tile([s.speed_kmh / 3.6, 0, 0], (users, 1))
    places = network.user_xyz_m[:users], bs_xyz_m, zeros, bs_orientation, velocity
    model.set_topology(*(tf.constant(x[None], tf.float32) for x in places), network.indoor[None, :users])
    frequencies = channel.subcarrier_frequencies(s.subcarriers, s.spacing_khz * 1e3)
    taps = tf.function(lambda: model(slots, 1 / SLOT_S), jit_compile=True)
    response = tf.function(partial(channel.cir_to_ofdm_channel, frequencies), jit_compile=True)

    def draw() -> Array:
        with silenced():
            return np.asarray(response(*taps()))

    return draw


def _uma_model(s: UmaSettings) -> Tensor:
    """Sionna has no sub-arrays, so it is spared them: each of its ports is one element."""
    options = {"direction": "downlink", "enable_pathloss": False, "enable_shadow_fading": False}
    return channel.tr38901.UMa(s.carrier_ghz * 1e9, "low", **sionna_arrays(s), **options)


@cache
def _cdl_taps(s: CdlSettings, drops: int, slots: int) -> Tensor:
    """Compiled apart from the tones, so that several grids share it."""
    model = channel.tr38901.CDL(
        s.profile.upper(),
        s.delay_spread_ns * 1e-9,
        s.carrier_ghz * 1e9,
        **sionna_arrays(s),
        direction="downlink",
        min_speed=s.speed_kmh / 3.6,
    )
    return tf.function(lambda: model(drops, slots, 1 / SLOT_S), jit_compile=True)


def _on_tones(taps: Callable[[], Tensor], s: Tr38901Settings) -> Callable[[], Array]:
    frequencies = channel.subcarrier_frequencies(s.subcarriers, s.spacing_khz * 1e3)

    def response(gains: Tensor, delays: Tensor) -> Tensor:
        # Sionna's own normalisation goes drop by drop, which would remove the fading.
        power = tf.reduce_mean(tf.reduce_sum(tf.math.real(gains * tf.math.conj(gains)), axis=5))
        gains *= tf.complex(tf.math.rsqrt(power), 0.0)
        return channel.cir_to_ofdm_channel(frequencies, gains, delays)[:, 0, :, 0]

    compiled = tf.function(response, jit_compile=True)

    def draw() -> Array:
        with silenced():
            return np.asarray(compiled(*taps())).transpose(0, 3, 4, 1, 2)

    return draw


def our_speed(model: ChannelModel, slots: int) -> float:
    """Channels a second, with each block drawn anew."""
    numbers = itertools.count()

    def work() -> None:
        trajectory = model.draw(STREAMS, next(numbers))
        for slot in range(slots):
            trajectory.at(slot * SLOT_S)

    return per_second(work, model.block_drops * slots, seconds=0.5)


def races() -> Iterator[Race]:
    settings = UmaSettings(elements_per_port=4, electrical_tilt_deg=102, speed_kmh=3.0)
    for kind, drops, slots in (("instants", BLOCK_DROPS, 1), ("trajectories", UMA_DROPS, UMA_SLOTS)):
        peer = per_second(sionna_uma(settings, drops, slots), drops * slots, seconds=0.5)
        yield race(f"UMa {kind}, 52 tones", ours=our_speed(Uma(settings), slots), peer=peer, goal=5)

    def network() -> None:
        """From the drop to the last slot: 210 users, each with its ten strongest sectors."""
        deployment = Uma(settings).deploy(STREAMS, 0, SITES, users_per_sector=10)
        strongest = np.argsort(-deployment.coupling_gain)[:, :10]
        links = deployment.links(np.arange(len(strongest)).repeat(10), strongest.ravel())
        for slot in range(UMA_SLOTS):
            links.at(slot * SLOT_S)

    sionna = sionna_network(settings, NETWORK_USERS, UMA_SLOTS)
    peer = per_second(sionna, NETWORK_USERS * 3 * SITES * UMA_SLOTS, seconds=0)
    ours = per_second(network, 2100 * UMA_SLOTS, seconds=0)
    yield race("UMa network of 7 sites, 52 tones", ours=ours, peer=peer, goal=5)
