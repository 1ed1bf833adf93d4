"""The link abstraction: from the SINRs of a slot to the chance that its transport block is lost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from feedback.arrays import Array
from linksim.downlink.mcs.error_curves import SINR_GRID_DB, code_block_errors
from linksim.downlink.mcs.standard import CQI_TABLE, MCS_TABLE, Mcs, transport_block
from linksim.sionna_tables import eesm_betas


@dataclass(frozen=True)
class McsTable:
    """One row for each MCS or CQI, the most robust first. The axis `mcs` runs over the rows."""

    efficiency: Array
    """[mcs]: nominal information bits per symbol and layer."""
    block_bits: Array
    """[rank − 1, mcs]: the transport block's size."""
    delivered_bps_hz: Array
    """[rank − 1, mcs]: that size over the symbols of one layer."""
    beta: Array
    """[mcs]: the calibration of the exponential effective SINR mapping."""
    block_errors: Array
    """[rank − 1, mcs, SINR_GRID_DB]: the probability that a transport block is lost."""

    def effective_sinr_db(self, sinr: Array, rank: Array, mcs: Array, tones: Array | None = None) -> Array:
        """EESM: −β ln mean exp(−SINR/β), over the tones and the layers in use.

        sinr: [batch, tone, layer]. rank: [batch]. mcs and the result: [batch, candidate].
        tones: [batch, tone], bool: those that the block is sent on, by default all.
        """
        tones = np.ones(sinr.shape[:2], bool) if tones is None else tones
        in_use = (np.arange(sinr.shape[-1]) < rank[:, None])[:, None] & tones[..., None]
        sinr = np.where(in_use, sinr, np.inf).reshape(len(sinr), -1)
        worst = sinr.min(1, keepdims=True)  # taken out first, so that the sum cannot underflow
        below_worst, beta = worst - sinr, self.beta[mcs]
        total = np.stack([np.exp(below_worst / column[:, None]).sum(1) for column in beta.T], axis=1)
        count = (rank * tones.sum(1))[:, None]
        effective: Array = 10 * np.log10(np.maximum(worst - beta * np.log(total / count), 1e-9))
        return effective

    def error_probability(self, rank: Array, mcs: Array, sinr_db: Array) -> Array:
        """rank: [batch]. mcs, the effective SINR and the result: [batch, candidate]."""
        index = np.clip(np.rint((sinr_db - SINR_GRID_DB[0]) * 10), 0, len(SINR_GRID_DB) - 1).astype(int)
        probability: Array = self.block_errors[rank[:, None] - 1, mcs, index]
        return probability

    def required_sinr_db(self, bler: float) -> Array:
        """[rank − 1, mcs]: the least effective SINR that gives that block error rate, or infinity."""
        met = self.block_errors <= bler
        return np.where(met.any(-1), SINR_GRID_DB[met.argmax(-1)], np.inf)


@cache
def mcs_table(layers: int, block_symbols: int) -> McsTable:
    """MCS 0 to 27 at ranks 1 to `layers`, for transport blocks of `block_symbols` per layer."""
    return _tabulate(MCS_TABLE, layers, block_symbols)


@cache
def cqi_table(layers: int, block_symbols: int) -> McsTable:
    """The same for CQI 1 to 15, so row 0 is CQI 1."""
    return _tabulate(CQI_TABLE, layers, block_symbols)


def _tabulate(rows: Sequence[Mcs], layers: int, block_symbols: int) -> McsTable:
    block_bits = np.empty((layers, len(rows)))
    block_errors = np.empty((layers, len(rows), len(SINR_GRID_DB)), np.float32)
    for rank in range(1, layers + 1):
        for row, mcs in enumerate(rows):
            block = transport_block(mcs, rank * block_symbols)
            code_block_arrives = 1 - code_block_errors(mcs, block.code_block_bits)
            block_bits[rank - 1, row] = block.bits
            block_errors[rank - 1, row] = 1 - code_block_arrives**block.code_blocks
    efficiency = np.array([mcs.efficiency for mcs in rows])
    # CQI 1 is no MCS and has no β of its own. It takes MCS 0's: β hardly changes at QPSK's low rates.
    beta = eesm_betas()[[MCS_TABLE.index(mcs) if mcs in MCS_TABLE else 0 for mcs in rows]]
    return McsTable(efficiency, block_bits, block_bits / block_symbols, beta, block_errors)
