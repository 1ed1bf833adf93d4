"""The transformer's digital report: the turn to broadside, and then each layer's quantised codeword."""

import numpy as np

from feedback.arrays import Array
from feedback.bits import pack, unpack
from feedback.messages import Received, Report, ReportFormat
from feedback.networks.eigenvectors.statistics import CodewordStatistics
from feedback.networks.training import quantiser


class BitReport:
    """A `LayerReport`. layer_bits: of each layer. turn_bits: 0 where there is no turn."""

    def __init__(self, codeword_values: int, layers: int, layer_bits: int, turn_bits: int) -> None:
        self.codeword_values = codeword_values
        self._widths = quantiser.widths_for(layer_bits, codeword_values)
        self._fields = turn_bits, np.tile(self._widths, layers)
        self.format = ReportFormat(bits=turn_bits + layers * int(self._widths.sum()))

    def assemble(self, turn: Array, codewords: Array) -> Report:
        indices = quantiser.indices_of(codewords, self._widths)
        return Report(bits=pack([turn, indices.reshape(len(turn), -1)], self._fields))

    def read(self, received: Received, statistics: CodewordStatistics) -> tuple[Array, Array, Array]:
        turn, indices = unpack(received.bits, self._fields)
        return turn, *self._decoder_input(indices.reshape(-1, self.codeword_values))

    def as_received(self, codewords: Array) -> tuple[Array, Array]:
        """The values and noise variances that `read` would give for these codewords."""
        return self._decoder_input(quantiser.indices_of(codewords, self._widths))

    def _decoder_input(self, indices: Array) -> tuple[Array, Array]:
        noise_var = np.tile(quantiser.ERRORS[self._widths], (len(indices), 1))
        return quantiser.values_of(indices, self._widths), noise_var
