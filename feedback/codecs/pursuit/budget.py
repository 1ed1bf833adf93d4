"""The grid that plane waves are sought on, how many of them a layer's bits hold, and the work of it."""

import math

import numpy as np

from feedback.arrays import Array
from feedback.link import Link
from feedback.numerics.subbands import delay_span, subband_places

DELAY, COLUMN, ROW = AXES = (0, 1, 2)
OVERSAMPLING = 2
ANCHOR_BITS = 14
"""A low guess at what the anchor takes."""
SWEEP_GROWTH = 1.15
"""All waves are fitted again whenever their number has grown by this factor."""
STEP_TRIALS = (1.0, 0.9, 1.12)
"""The quantiser's steps that are tried, relative to the one that suits the weakest wave."""


class Budget:
    """One layer's share of a report.

    anchored: whether the waves stand alone. The layer's phase and delay then do not matter, so its first
    wave, the anchor, is sent without them.
    """

    def __init__(self, link: Link, bits: int, anchored: bool) -> None:
        self.link, self.bits, self.anchored = link, bits, anchored
        panel = link.grid.panel
        self.places = [subband_places(link), np.arange(panel.columns), np.arange(panel.rows)]
        """Along each axis, where the subbands or the ports lie."""
        self.spans = np.array([delay_span(link) / link.subbands, 1, 1])
        """The range of each axis's frequencies, in cycles per place."""
        self.cells = self._cells()
        """[axis]: the size of the grid."""
        reals = np.count_nonzero(self.cells > 1) + 2 * panel.polarisations
        least_wave_bits = math.log2(self.cells.prod()) / 2 + reals
        self.most_waves = max(0 if anchored else 1, int((bits - ANCHOR_BITS * anchored) / least_wave_bits))
        """Not counting the anchor."""
        self.usual_share = 0.55 if anchored else 0.8
        """The share of `most_waves` that a report usually has. The waves of an update are weak, and cheap."""

    def _cells(self) -> Array:
        resolved = np.array([places[-1] + 1 for places in self.places]) * self.spans
        cells: Array = np.where(resolved > 1, np.rint(OVERSAMPLING * resolved), 1).astype(np.int64)
        # A report of very few bits must still hold one wave's cell, and something of its gain.
        sent = cells[COLUMN:] if self.anchored else cells
        while sent.prod() > 1 and math.log2(sent.prod()) > 0.6 * self.bits:
            sent[sent.argmax()] //= 2
        return cells

    @property
    def decoder_macc(self) -> int:
        """Real multiply-accumulates for the usual number of waves."""
        return 4 * self._usual_waves * self.link.subbands * self.link.grid.tx

    @property
    def encoder_macc(self) -> int:
        """Those of the searches and fits. A fit, and a new target, each pass five times over the layer."""
        link, waves, (delays, columns, rows) = self.link, self._usual_waves, self.cells.tolist()
        search = link.subbands * columns * rows * (link.grid.tx + link.grid.panel.polarisations * delays)
        fits, swept = len(STEP_TRIALS) * (2 * waves + 1) + 2 * waves, 0
        for count in range(1, waves + 1):
            if count >= SWEEP_GROWTH * swept:
                fits, swept = fits + count + 1, count
        return int(4 * (waves * search + 5 * fits * link.subbands * link.grid.tx))

    @property
    def _usual_waves(self) -> int:
        return self.anchored + round(self.usual_share * self.most_waves)


def layer_budgets(link: Link, bits: int, anchored: bool) -> list[Budget]:
    """The layers share the bits evenly, and the first ones take what is left over."""
    return [Budget(link, len(share), anchored) for share in np.array_split(np.arange(bits), link.layers)]
