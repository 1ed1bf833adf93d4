"""The band and the slot in hertz and symbols, and the checks that a network can be simulated on a link."""

from feedback.link import Link
from feedback.settings import InputError
from linksim.channels.base import ChannelModel
from linksim.network.channels import NetworkModel

DATA_SYMBOLS_PER_KHZ_MS = 12 / 15
"""15 kHz hold 14 OFDM symbols in a millisecond, of which 12 carry data."""
SUBBAND_SYMBOLS = 12
"""With fewer data symbols in a subband, not even the smallest transport block would fit."""


def bandwidth_hz(link: Link) -> float:
    return 1e3 * _spacing_khz(link) * link.grid.subcarriers


def tone_symbols(link: Link) -> float:
    """The data symbols of one tone and layer in a slot."""
    return DATA_SYMBOLS_PER_KHZ_MS * _spacing_khz(link) * link.slot_ms


def check_network(model: type[ChannelModel], link: Link) -> None:
    if not issubclass(model, NetworkModel):
        raise InputError("network: this channel model has no sites and path loss; use uma, umi or rma")
    if (symbols := tone_symbols(link) * link.subband_widths.min()) < SUBBAND_SYMBOLS:
        raise InputError(
            f"network: the narrowest subband has only {symbols:.3g} data symbols in a slot; "
            "choose another downlink.subband_tones, or wider tones or longer slots"
        )


def _spacing_khz(link: Link) -> float:
    if link.grid.spacing_khz is None:
        raise InputError(
            "network: the channel model does not give its tone spacing, which sets the noise power"
        )
    return link.grid.spacing_khz
