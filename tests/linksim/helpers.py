"""Small scenarios, and codecs simple enough for their results to be known."""

from typing import ClassVar

import numpy as np

from feedback import Codec, Estimate, Report, ReportFormat
from feedback.arrays import unit_norm


class Verbatim(Codec):
    """Sends every entry."""

    @property
    def format(self):
        return ReportFormat(values=2 * self.link.grid.entries)

    def encode(self, h):
        return Report(values=unit_norm(h).reshape(len(h), -1).view(np.float32))

    def decode(self, received):
        values = received.values / np.float32(np.sqrt(self.format.values) if received.scaled else 1)
        return Estimate(channel=values.view(np.complex64).reshape(-1, *self.link.grid.shape))


class Spy(Verbatim):
    """Keeps what each side was given."""

    encoded: ClassVar[list] = []
    decoded: ClassVar[list] = []

    def encode(self, h):
        self.encoded.append(h)
        return super().encode(h)

    def decode(self, received):
        self.decoded.append(received)
        return super().decode(received)


def small(**tables):
    base = {
        "drops": 300,
        "channel": {"model": "mmwave", "tx": 8, "rx": 2},
        "schemes": {"verbatim": {"codec": Verbatim}},
    }
    return base | tables


def row(table, scheme, **keys):
    for key, value in ({"scheme": scheme} | keys).items():
        table = table[table[key] == value]
    assert len(table) == 1
    return table.iloc[0]
