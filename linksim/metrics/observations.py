"""What a measurement can look at, beside the downlink's `Transmission`. Arrays start with [batch]."""

from dataclasses import dataclass
from functools import cached_property

from feedback.arrays import Array, energy
from feedback.domain import AngularDelay
from linksim.downlink.csi import Csi
from linksim.downlink.snapshot import ChannelSnapshot


@dataclass(frozen=True)
class ReportArrival:
    """A report that was due at the BS. Its measurements stand for the slots until the next is due."""

    channel: ChannelSnapshot
    """The true channel at the report's own instant."""
    estimate: Array | None
    """Ĥ as the BS now holds it, [batch, subcarrier, rx, tx]. None for a codec that sends eigenvectors."""
    domain: AngularDelay | None
    """The codec's delay taps, if it has any."""
    lost: Array
    payload_bits: Array
    channel_uses: Array
    papr: Array
    sinr_db: Array | None = None
    """On the uplink. Only in a network does it differ between reports."""

    @cached_property
    def error(self) -> Array | None:
        """‖H/‖H‖ − Ĥ‖², [batch]."""
        return None if self.estimate is None else energy(self._difference)

    @cached_property
    def error_in_taps(self) -> Array | None:
        """The part of `error` that lies in the codec's taps, if it drops any."""
        if self.estimate is None or self.domain is None or self.domain.taps == self.domain.grid.subcarriers:
            return None
        return energy(self.domain.forward(self._difference))

    @cached_property
    def _difference(self) -> Array:
        difference: Array = self.channel.unit_norm_h - self.estimate
        return difference


@dataclass(frozen=True)
class CsiInUse:
    """The CSI with which the BS serves a slot, before any precoder."""

    csi: Csi
    true_csi: Csi
    """That of the true channel in this slot."""
    age_ms: Array | None
    """The time since the report in use was made, NaN while there is none. None for `no-csi`."""
    layers: Array
    """The leading layers that count. Where RI is reported, they are those of the user's report."""
