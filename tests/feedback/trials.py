"""Small channels with known statistics, and a codec's error on them."""

import atexit
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from uuid import uuid4

import numpy as np

from feedback.arrays import energy, unit_norm
from feedback.link import Link
from feedback.messages import Received
from linksim.channels.base import ChannelModel, ChannelSettings
from linksim.streams import Streams
from linksim.training import ChannelTraining

CHECKPOINTS = TemporaryDirectory()
atexit.register(CHECKPOINTS.cleanup)


class Drawn(ChannelModel):
    """Channels from `sample(rng, count)`, which returns [count, *grid.shape]."""

    def __init__(self, grid, sample):
        super().__init__(ChannelSettings())
        self._grid, self._sample = grid, sample

    @property
    def grid(self):
        return self._grid

    def draw(self, streams, block):
        h = self._sample(streams.get("channel", block), self.block_drops).astype(np.complex64)
        return SimpleNamespace(at=lambda time_s: h[:, None])


def training_on(model, checkpoint=None, minutes=None):
    """By default the checkpoint is a new file, in a folder that is removed when the tests end."""
    return ChannelTraining(model, checkpoint or Path(CHECKPOINTS.name, uuid4().hex), minutes)


def ready(codec, model):
    codec.load(codec.fit(training_on(model)).arrays)
    return codec


def trained(codec_class, model, **settings):
    return ready(codec_class(codec_class.Settings(**settings), Link(model.grid)), model)


def unseen(model, blocks=2):
    return np.concatenate([model.draw(Streams(1), block).at(0)[:, 0] for block in range(blocks)])


def over_awgn(report, noise_var):
    """noise_var: a number or [value]."""
    values = unit_norm(report.values) * report.values.shape[1] ** 0.5
    variance = np.ones_like(values) * np.float32(noise_var)
    noise = np.sqrt(variance) * np.random.default_rng(7).standard_normal(values.shape, np.float32)
    return Received(report.bits, values + noise, variance, scaled=True, lost=np.zeros(len(values), bool))


def error_db(codec, received, h):
    return 10 * np.log10(energy(codec.decode(received).channel - unit_norm(h)).mean())


def nmse_db(codec, h, snr_db=None):
    report = codec.encode(h)
    return error_db(codec, report.intact() if snr_db is None else over_awgn(report, 10 ** (-snr_db / 10)), h)
