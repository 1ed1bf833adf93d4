"""For your own PyTorch training loop: a scenario's channels as a dataset, and the uplink as a layer."""

from linksim.pytorch.dataset import ChannelDataset
from linksim.pytorch.uplink import UplinkLayer

__all__ = ["ChannelDataset", "UplinkLayer"]
