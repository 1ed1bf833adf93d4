"""What the UE and the BS agree on for one layer, in the form that the compiled functions take."""

from typing import NamedTuple

import numpy as np

from feedback.arrays import Array
from feedback.codecs.entropy.clusters import EVEN, Spread, kernel_tables
from feedback.codecs.pursuit.budget import Budget
from feedback.numerics.phasors import phasor

CLUSTER_SPREADS = (Spread(1.5, 0.15), Spread(1.2, 0.05), Spread(0.8, 0.2))
"""How waves gather around an earlier one in delay, column and row."""
LONE_SPREADS = (Spread(2.0, 0.3), EVEN, EVEN)
"""The same for waves that belong to no earlier one, around zero delay."""
COUNT_SPREAD = 0.15
"""How far the number of waves strays from the usual one, as a share of the most."""


class Layout(NamedTuple):
    """A position is in cells along each axis, and frequency zero is at cells // 2."""

    cells: Array
    """[axis]."""
    lengths: Array
    """[axis]: the subbands, columns and rows."""
    slopes: Array
    """[axis, place]: the turns by which a wave's phase there changes when the wave moves by a cell."""
    steepness: Array
    """[axis]: by how much of its norm a wave changes when it moves by a cell, apart from its mean phase."""
    polarisations: int
    anchors: int
    """1 if the first wave is an anchor, or else 0."""
    kernels: Array
    """See `clusters.kernel_tables`."""
    counts_below: Array
    """[most waves + 2]: the summed weight of the smaller numbers of waves, not counting the anchor."""
    delay_filters: Array
    """[delay cell, subband]: the matched filters of the search."""
    beam_filters: Array
    """[port of one polarisation, column cell · row cell]."""

    @classmethod
    def of(cls, budget: Budget) -> "Layout":
        lengths = np.array([len(places) for places in budget.places])
        slopes, steepness, filters = np.zeros((len(lengths), lengths.max())), [], []
        for axis, (places, cells) in enumerate(zip(budget.places, budget.cells, strict=True)):
            # Counting places from the middle keeps a wave's mean phase nearly still as the wave moves.
            slope = (places - round(places.mean())) * budget.spans[axis] / cells
            slopes[axis, : len(places)] = slope
            steepness.append(2 * np.pi * slope.std())
            filters.append(phasor(-np.outer(np.arange(cells) - cells // 2, slope)))
        delays, columns, rows = filters
        shares = np.linspace(0, 1, budget.most_waves + 1)
        count_weights = (1 + ((shares - budget.usual_share) / COUNT_SPREAD) ** 2) ** -1.5
        return cls(
            budget.cells,
            lengths,
            slopes,
            np.array(steepness),
            budget.link.grid.panel.polarisations,
            int(budget.anchored),
            kernel_tables(budget.cells.tolist(), (False, True, True), CLUSTER_SPREADS, LONE_SPREADS),
            np.append(0, count_weights.cumsum()),
            delays,
            np.ascontiguousarray(np.kron(columns, rows).T),
        )
