"""The one synthesis that turns paths into H."""

from dataclasses import dataclass

import numpy as np

from feedback.arrays import Array


def phasor(turns: Array) -> Array:
    """exp(j2π · turns), complex64. Whole turns are removed first, so that single precision is enough."""
    angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1).view(np.complex64)[..., 0]


@dataclass(frozen=True)
class NarrowbandPaths:
    """gain, doppler_hz: [drop, user, path]. rx, tx: [drop, user, path, antenna]."""

    gain: Array
    doppler_hz: Array
    rx: Array
    tx: Array

    def at(self, time_s: float) -> Array:
        gain = self.gain * phasor(self.doppler_hz * time_s)
        h: Array = (self.rx * gain[..., None]).swapaxes(-1, -2) @ self.tx
        return h[:, :, None]
