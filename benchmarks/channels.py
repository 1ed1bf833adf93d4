"""Our channels against Sionna's, compiled with XLA."""

import itertools
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from benchmarks.timing import Race, per_second
from feedback.arrays import Array, Tensor
from feedback.networks.runtimes.quiet import import_tensorflow, silenced
from linksim.channels.base import BLOCK_DROPS, ChannelModel
from linksim.channels.cdl import Cdl, CdlSettings
from linksim.channels.tr38901.cellular import Uma, UmaSettings
from linksim.channels.tr38901.model import Tr38901Settings
from linksim.streams import Streams

tf = import_tensorflow()
from sionna.phy import channel  # noqa: E402

SLOT_S = 1e-3
TRAJECTORY_DROPS, TRAJECTORY_SLOTS = 16, 20
"""Sionna holds whole trajectories in memory, so it takes fewer drops a call."""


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


def sionna_uma(s: UmaSettings, drops: int = BLOCK_DROPS) -> Callable[[], Array]:
    """As `sionna_cdl`, at one instant, with new places for the users in each call."""
    model = channel.tr38901.UMa(
        s.carrier_ghz * 1e9,
        "low",
        **sionna_arrays(s),
        direction="downlink",
        enable_pathloss=False,
        enable_shadow_fading=False,
    )

    def taps() -> Tensor:
        model.set_topology(*channel.gen_single_sector_topology(drops, 1, "uma", isd=s.site_distance_m))
        return model(1, 1 / SLOT_S)

    return _on_tones(tf.function(taps, jit_compile=True), s)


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


def _ours(model: ChannelModel, slots: int, blocks: int = 1) -> float:
    numbers = itertools.count()

    def work() -> None:
        for block in itertools.islice(numbers, blocks):
            trajectory = model.draw(Streams(0, "validation"), block)
            for slot in range(slots):
                trajectory.at(slot * SLOT_S)

    return per_second(work, blocks * model.block_drops * slots, seconds=0.5)


def races() -> Iterator[Race]:
    race = partial(Race, unit="channel", peer_name="Sionna, XLA")
    for tones, spacing_khz in ((52, 360.0), (624, 30.0)):
        settings = CdlSettings(subcarriers=tones, spacing_khz=spacing_khz, speed_kmh=30.0)
        for kind, drops, slots in (
            ("instants", BLOCK_DROPS, 1),
            ("trajectories", TRAJECTORY_DROPS, TRAJECTORY_SLOTS),
        ):
            peer = per_second(sionna_cdl(settings, drops, slots), drops * slots, seconds=0.5)
            yield race(f"CDL-C {kind}, {tones} tones", ours=_ours(Cdl(settings), slots), peer=peer, goal=5)
    peer = per_second(sionna_uma(UmaSettings()), BLOCK_DROPS, seconds=0.5)
    ours = _ours(Uma(UmaSettings()), 1, blocks=4)
    yield race("UMa instants, 52 tones", ours=ours, peer=peer, goal=2)
