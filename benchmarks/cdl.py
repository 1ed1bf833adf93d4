"""Our clustered delay line against Sionna's, compiled with XLA."""

from collections.abc import Iterator

from benchmarks.channels import our_speed, race, sionna_cdl
from benchmarks.timing import Race, per_second
from linksim.channels.base import BLOCK_DROPS
from linksim.channels.cdl import Cdl, CdlSettings

TRAJECTORY_DROPS, TRAJECTORY_SLOTS = 16, 20
"""Sionna holds whole trajectories in memory, so it takes fewer drops a call."""


def races() -> Iterator[Race]:
    for tones, spacing_khz in ((52, 360.0), (624, 30.0)):
        settings = CdlSettings(subcarriers=tones, spacing_khz=spacing_khz, speed_kmh=30.0)
        for kind, drops, slots in (
            ("instants", BLOCK_DROPS, 1),
            ("trajectories", TRAJECTORY_DROPS, TRAJECTORY_SLOTS),
        ):
            peer = per_second(sionna_cdl(settings, drops, slots), drops * slots, seconds=0.5)
            yield race(
                f"CDL-C {kind}, {tones} tones", ours=our_speed(Cdl(settings), slots), peer=peer, goal=5
            )
