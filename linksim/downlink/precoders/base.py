"""The precoder interface."""

from typing import ClassVar

import numpy as np

from feedback.arrays import Array
from feedback.link import Link
from linksim.downlink.csi import Csi, where_users
from linksim.downlink.scheduler import Allocation


class Precoder:
    """Turns CSI into transmit weights. A subclass chooses the beams, the powers or both.

    `snr`, [batch], is each user's linear downlink SNR after its path loss.
    """

    needs_ri_cqi: ClassVar[bool] = False
    """Whether it uses `Csi.gains` and `Csi.rank`. Every report then carries RI and CQI."""
    needs_layer_gains: ClassVar[bool] = False
    """Whether it needs a gain for each layer, which CQI does not give. Every report then carries them."""
    needs_channel: ClassVar[bool] = False
    """Whether it uses `Csi.channel`, where a codec gives one."""
    separates_users: ClassVar[bool] = False
    """Whether it keeps users from interfering with each other, so that a network pairs them by default."""
    chooses_rank: ClassVar[bool] = False
    """Whether it switches weak layers off by itself, so that `perfect` need not."""

    def __init__(self, link: Link, users: int) -> None:
        """Raises `InputError` if it cannot serve that many users on this link."""
        self.link = link

    def beams(self, csi: Csi, allocation: Allocation, snr: Array) -> Array:
        """Unit-norm columns, [batch, subband, tx, layer]; by default the reported directions."""
        return csi.directions

    def powers(self, csi: Csi, allocation: Allocation, snr: Array) -> Array:
        """Each layer's power, [batch, subband or 1, layer]; by default the scheduler's."""
        return allocation.power

    def __call__(self, csi: Csi, allocation: Allocation, snr: Array) -> Array:
        """W: [batch, subband, tx, layer], complex64. A drop's columns have power 1 in each subband."""
        beams = self.beams(csi, allocation, snr)
        if not csi.reported.all():  # such users keep their random directions
            beams = where_users(csi.reported, beams, csi.directions)
        amplitudes = np.sqrt(self.powers(csi, allocation, snr)).astype(np.float32)
        w: Array = beams * amplitudes[..., None, :]
        return w
