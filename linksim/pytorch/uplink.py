"""The simulator's uplink as a PyTorch layer."""

from functools import lru_cache
from typing import Any, NamedTuple

from feedback.arrays import Tensor
from feedback.messages import Report, ReportFormat
from feedback.networks.runtimes.pytorch import ops, torch
from feedback.networks.scale import unit_power
from feedback.numerics.waveform import limit_peaks
from linksim.scenario.errors import located
from linksim.streams import Draws, Streams
from linksim.uplink import Uplink, UplinkSettings


class ReceivedTensors(NamedTuple):
    """`feedback.Received`'s fields of the same names, as tensors. Only `values` has a gradient."""

    values: Tensor
    noise_var: Tensor
    lost: Tensor


class UplinkLayer(torch.nn.Module):  # type: ignore[misc]
    """What the BS receives of analog codewords, [batch, ...]. `uplink` holds the keys of an `[uplink]` table.

    Every batch goes through the simulator's own uplink, so fading, pilots, repeats, the peak limit and
    losses all agree with a run's. The gradient is that of the UE's scaling and peak limit, with the rest
    taken as added noise. PyTorch's seed decides the draws, which are never those of a run.
    """

    def __init__(self, **uplink: Any) -> None:
        super().__init__()
        self.settings = _validated(uplink)

    def forward(self, codewords: Tensor, snr_db: float | None = None) -> Tensor:
        """The received values, in the shape of the codewords. snr_db: in place of the layer's own."""
        return self.receive(codewords, snr_db).values

    def receive(self, codewords: Tensor, snr_db: float | None = None) -> ReceivedTensors:
        """As a call, with each value's noise variance and whether each report was lost."""
        settings = self.settings
        if snr_db is not None:
            settings = _validated(settings.model_dump() | {"snr_db": float(snr_db)})
        values = codewords.flatten(1)
        values = values if values.is_complex() else values.float()  # `Report` refuses complex ones
        draws = Draws(Streams(int(torch.randint(2**62, ())), "train"), len(values), block_rows=len(values))
        received = _uplink(settings, values.shape[1]).send(Report(values=values.numpy(force=True)), draws)
        exact, noise_var, lost = (
            torch.from_numpy(part).to(values.device)
            for part in (received.values, received.noise_var, received.lost)
        )
        sent = _as_sent(values, settings) * ~lost[:, None]
        with_gradient = exact + (sent - sent.detach())
        return ReceivedTensors(
            with_gradient.view_as(codewords).to(codewords), noise_var.view_as(codewords), lost
        )


def _validated(uplink: dict[str, Any]) -> UplinkSettings:
    with located(table="uplink"):
        return UplinkSettings.model_validate(uplink)


@lru_cache(maxsize=16)
def _uplink(settings: UplinkSettings, values: int) -> Uplink:
    return Uplink(settings, ReportFormat(values=values))


def _as_sent(values: Tensor, settings: UplinkSettings) -> Tensor:
    if settings.model == "ideal":
        return values
    scaled = unit_power(ops, values)
    return scaled if settings.peak_limit_db is None else limit_peaks(scaled, settings.peak_limit_db, ops)
