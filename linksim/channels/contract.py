"""The test that a user's own channel model must pass before it runs."""

import numpy as np

from feedback.settings import InputError
from linksim.channels.base import ChannelModel
from linksim.streams import Streams

POWER_TOLERANCE_DB = 3.0


def check_channel(model: ChannelModel) -> None:
    """Raises `InputError` unless one block has the right axes, repeats with its seed, and has unit power."""
    name, users = type(model).__name__, model.settings.users
    h, again = (model.draw(Streams(0), 0).at(0) for _ in range(2))
    shape = (min(model.block_drops, model.drops("test") or model.block_drops), users, *model.grid.shape)
    if np.shape(h) != shape:
        raise InputError(f"{name} gave the shape {np.shape(h)}; [drop, user, subcarrier, rx, tx] is {shape}")
    power = np.mean(abs(h) ** 2)
    # A few drops may all be in a fade.
    if not abs(10 * np.log10(power + 1e-30)) < POWER_TOLERANCE_DB + 20 / np.sqrt(len(h) * users):
        raise InputError(
            f"{name} gave a mean power of {power:.2g} per entry; divide out the path loss, so it is 1"
        )
    if not np.allclose(h, again):
        raise InputError(f"{name} gave two draws for one seed; take every random number from streams.get")
