"""The FISTA-Net paper's narrowband mmWave channel: a few paths between half-wavelength linear arrays."""

import numpy as np
from pydantic import Field

from feedback.link import Grid, Panel
from feedback.numerics.phasors import phasor
from linksim.channels.base import ChannelModel, ChannelSettings, Trajectory
from linksim.channels.synthesis import Multipath, Tones, max_doppler_hz
from linksim.streams import Streams, complex_normal


class MmWaveSettings(ChannelSettings):
    """H = Σ α a_r(θ) a_t(φ)ᴴ, with complex Gaussian gains and Laplacian angles."""

    model: str = "mmwave"
    tx: int = Field(16, ge=1, le=1024)
    """BS antennas."""
    rx: int = Field(16, ge=1, le=1024)
    """UE antennas."""
    paths: int = Field(2, ge=1, le=256)
    """Propagation paths."""
    angle_std_deg: float = Field(50.0, ge=0)
    """The standard deviation of the angles of departure and arrival."""
    carrier_ghz: float = Field(90.0, gt=0)
    """The carrier frequency, which sets the Doppler shift."""
    speed_kmh: float = Field(0.0, ge=0)
    """The users' speed, in a random horizontal direction."""


class MmWave(ChannelModel):
    Settings = MmWaveSettings
    settings: MmWaveSettings

    @property
    def grid(self) -> Grid:
        return Grid(1, self.settings.rx, Panel(self.settings.tx))

    @property
    def user_bytes(self) -> int:
        return 8 * 5 * self.settings.paths

    def draw(self, streams: Streams, block: int) -> Trajectory:
        s, rng = self.settings, streams.get("channel", block)
        shape = (self.block_drops, s.users, s.paths)
        gain = complex_normal(rng, shape) / np.float32(np.sqrt(s.paths))
        arrival, departure = rng.laplace(0, np.radians(s.angle_std_deg) / np.sqrt(2), (2, *shape))
        heading = rng.uniform(0, 2 * np.pi, (*shape[:2], 1))
        doppler_hz = max_doppler_hz(s.speed_kmh, s.carrier_ghz) * np.cos(arrival - heading)
        steps = phasor(np.stack([np.sin(arrival) / 2, -np.sin(departure) / 2, np.zeros(shape)]))
        links = self.block_drops * s.users
        return Multipath(
            gain.reshape(1, 1, links, s.paths),
            steps.reshape(3, links, s.paths),
            doppler_hz.reshape(links, s.paths),
            has_tap=np.ones((links, 1), bool),
            delay_s=np.zeros(1),
            grid=self.grid,
            tones=Tones(),
            users=s.users,
        )
