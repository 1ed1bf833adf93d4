"""TR 38.901's clustered delay lines (clause 7.7.1), from the tables that Sionna ships."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from feedback.settings import AnyCase
from linksim.channels.tr38901.model import Tr38901, Tr38901Settings
from linksim.channels.tr38901.rays import (
    LOS_COUPLING,
    RAY_OFFSETS,
    RAYS_PER_CLUSTER,
    Ends,
    Rays,
    scattered_coupling,
)
from linksim.sionna_tables import delay_line
from linksim.streams import Streams


class CdlSettings(Tr38901Settings):
    """Fixed clusters; a drop draws the rays' pairing and phases, and the direction of motion."""

    model: str = "cdl"
    profile: Annotated[Literal["a", "b", "c", "d", "e"], AnyCase] = "c"
    """CDL-A, B and C have no line of sight; D and E have one."""
    delay_spread_ns: float = Field(300.0, ge=0, le=100_000)
    """The RMS delay spread."""
    carrier_ghz: float = Field(3.5, ge=0.5, le=100)
    """The carrier frequency."""
    spacing_khz: float = Field(360.0, gt=0, le=100_000)
    """The distance between tones; one tone may stand for a resource block."""


class Cdl(Tr38901):
    Settings = CdlSettings
    settings: CdlSettings

    def rays(self, streams: Streams, block: int) -> tuple[Rays, Ends]:
        s, rng = self.settings, streams.get("channel", block)
        table = delay_line(f"cdl-{s.profile}")
        power = 10 ** (np.array(table["powers"]) / 10)
        links, taps = self.block_drops * s.users, len(power)
        centre = np.radians([table[key] for key in ("aod", "zod", "aoa", "zoa")], dtype=np.float32)
        spread = np.radians([table[key] for key in ("cASD", "cZSD", "cASA", "cZSA")], dtype=np.float32)

        # Step 2: the four angles of a cluster's rays are paired at random, so all but the first are shuffled.
        offsets = np.outer(spread, RAY_OFFSETS).astype(np.float32)
        angles = np.empty((4, links, taps, RAYS_PER_CLUSTER), np.float32)
        angles[0] = offsets[0]
        for angle, offset in zip(angles[1:], offsets[1:], strict=True):
            angle[:] = offset[rng.random(angle.shape, np.float32).argsort()]
        phase_turns = rng.random((links, 2, 2, taps, RAYS_PER_CLUSTER), np.float32)
        coupling = scattered_coupling(
            power[:, None] / RAYS_PER_CLUSTER,
            np.array(10 ** (table["xpr"] / 10)),
            np.moveaxis(phase_turns, 0, 2),
        )
        if table["los"]:
            angles[..., 0, :] = 0
            coupling[..., 0, :] = LOS_COUPLING * np.sqrt(power[0])
        angles += centre[:, None, :, None]
        rays = Rays(
            angles.reshape(4, -1, RAYS_PER_CLUSTER),
            coupling.reshape(2, 2, -1, RAYS_PER_CLUSTER),
            has_tap=np.ones((links, taps), bool),
            delay_s=np.array(table["delays"]) * s.delay_spread_ns * 1e-9,
        )
        return rays, Ends(
            bs_orientation=np.zeros((links, 3)),
            ue_orientation=np.tile([np.pi, 0, 0], (links, 1)),
            heading=rng.uniform(0, 2 * np.pi, links),
            speed_kmh=np.full(links, s.speed_kmh),
        )
