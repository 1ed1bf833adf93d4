"""How the turn and the layers' codewords share one report.

The turn has a few channel uses of its own, and also picks the signs with which the codewords are scrambled.
Only the right signs make them look like the network's codewords, so their energy helps to tell the turn.
"""

import math
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from feedback.arrays import Array, unit_norm
from feedback.bits import pack, unpack
from feedback.link import Link
from feedback.messages import Received, Report, ReportFormat
from feedback.networks.eigenvectors.broadside import Turns
from feedback.networks.eigenvectors.statistics import CodewordStatistics
from feedback.networks.scale import LEAST_KEPT, UNSENT
from feedback.numerics.threads import map_chunks
from feedback.settings import InputError

TURN_SHARE = 0.12
"""Of a report's energy. More makes the turn surer at low SNR, and the codewords noisier at every SNR."""
CHUNK = 64
MOST_TURN_SHARE = 1 / 4
"""A report is not turned if the turn would take more than this share of it."""


def affordable_turns(link: Link, values: int) -> Turns | None:
    """The turns of a report of that many values, unless it is too short or the panel has no beams."""
    turns = Turns(link.grid.panel)
    return turns if turns.count > 1 and 2 * turns.uses <= MOST_TURN_SHARE * values else None


class LayerReport(Protocol):
    """Puts the turn and the layers' codewords into a report, and takes them out again."""

    format: ReportFormat
    codeword_values: int

    def assemble(self, turn: Array, codewords: Array) -> Report:
        """turn: [batch]. codewords: [batch · layer, value]."""

    def read(self, received: Received, statistics: CodewordStatistics) -> tuple[Array | None, Array, Array]:
        """The turn, [batch], and each layer's values and noise variances, [batch · layer, value]."""


class AnalogReport:
    """A `LayerReport`. The layers share at most `values` equally, and each has the same power.

    The networks' codeword is a layer's share of `values`, but no longer than its image.

    shortens: whether a layer may send only the start of its codeword, which is then the share of rank 1.
    Such a report also gives up a few values if the link's budget needs that, as for pilots or CQI.
    digital: whether the values will be quantised. The turn is then sent as bits.
    """

    def __init__(
        self, values: int, link: Link, image_reals: int, turns: Turns | None, shortens: bool, digital: bool
    ) -> None:
        layers = self._layers = link.layers
        self._turns, turn_values = turns, 2 * turns.uses if turns else 0
        self._for_layers = values - turn_values
        if self._for_layers < layers:
            raise InputError(
                f"{values} values cannot carry {layers} layers; raise ratio or lower downlink.layers"
            )
        self.codeword_values = min(self._for_layers // (1 if shortens else layers), image_reals)
        self._sent = self.share_at(layers)
        if shortens and link.channel_uses and not digital:
            fitting = (2 * link.channel_uses - turn_values) // layers
            self._sent = min(self._sent, max(fitting, math.ceil(LEAST_KEPT * self._sent)))
        self._turn_values = 0 if digital else turn_values
        size = self._turn_values + layers * self._sent
        self.format = ReportFormat(bits=turns.bits if turns and digital else 0, values=size)
        # In a short report, the turn has more than its share by its length alone.
        turn_share = max(TURN_SHARE, self._turn_values / size) if self._turn_values else 0
        self._turn_gain = math.sqrt(turn_share * size / max(self._turn_values, 1))
        self._layer_gain = math.sqrt((1 - turn_share) * size / (size - self._turn_values))

    def share_at(self, rank: int) -> int:
        """The values of each layer at that rank, if the budget has room for them all."""
        return max(1, min(self._for_layers // rank, self.codeword_values))

    @cached_property
    def _is_turn(self) -> Array:
        """[value]. The turn's uses are spread over the report, so that one fade does not take them all."""
        is_turn, uses = np.zeros(self.format.values, bool), self._turn_values // 2
        first = 2 * (np.arange(uses) * (self.format.values // 2) // max(uses, 1))
        is_turn[first] = is_turn[first + 1] = True
        return is_turn

    @cached_property
    def _signs(self) -> Array:
        """[turn, value of a layer]."""
        count = self._turns.count if self._turns else 1
        return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (count, self._sent))

    def assemble(self, turn: Array, codewords: Array) -> Report:
        """The report has a mean square of 1."""
        layers = unit_norm(codewords[:, : self._sent]) * (self._layer_gain * math.sqrt(self._sent))
        if not (self._turns and self._turn_values):
            bits = pack([turn], [self.format.bits]) if self._turns else None
            return Report(bits=bits, values=layers.reshape(len(turn), -1))
        values = np.empty((len(turn), self.format.values), np.float32)
        values[:, self._is_turn] = self._turn_gain * self._turns.codewords[turn]
        values[:, ~self._is_turn] = (layers * self._signs[turn.repeat(self._layers)]).reshape(len(turn), -1)
        return Report(values=values)

    def read(self, received: Received, statistics: CodewordStatistics) -> tuple[Array | None, Array, Array]:
        """The values that were not sent are zero, with the variance `UNSENT`."""
        layers = _part(received, ~self._is_turn, self._layer_gain)
        values, noise_var = (part.reshape(-1, self._sent) for part in layers)
        turn = unpack(received.bits, [self.format.bits])[0] if self.format.bits else None
        if self._turns and self._turn_values:
            of_layers = map_chunks(
                partial(statistics.log_likelihoods, signs=self._signs), CHUNK, values, noise_var
            )
            own = self._turns.log_likelihoods(*_part(received, self._is_turn, self._turn_gain))
            turn = (own + of_layers.reshape(len(own), self._layers, -1).sum(1)).argmax(1)
            values = values * self._signs[turn.repeat(self._layers)]
        rest = (0, 0), (0, self.codeword_values - self._sent)
        return turn, np.pad(values, rest), np.pad(noise_var, rest, constant_values=UNSENT)


def _part(received: Received, places: Array, gain: float) -> tuple[Array, Array]:
    """The values in those places and their noise variances, with the gain undone."""
    return received.values[:, places] / gain, received.noise_var[:, places] / gain**2
