"""The codes for 1 to 11 bits of TS 38.212, clause 5.3.3, with maximum-likelihood decoding."""

from functools import cache

import numpy as np

from feedback.arrays import Array
from linksim.uplink.repetition import add_repeats, repeat

MAX_BITS = 11

# Table 5.3.3.3-1, one row for each coded bit.
_BASIS = """
    11000000001 11100000011 10010010111 10110000101 11110001001 11001011101 10101010111 10011001101
    11011001011 10111010011 10100111011 11100110101 10010101111 11010101011 10001101001 11001111011
    11101110010 10011100100 11011111000 10000110000 10100010001 11010000011 10001001101 11101000111
    11111011110 11000111001 10110100110 11110101110 10101110100 10111111100 11111111111 10000000000
"""
# Tables 5.3.3.1-1 and 5.3.3.2-1, for QPSK.
_TINY = {1: "1 1", 2: "10 01 11 10 01 11"}


def length(bits: int) -> int:
    """The codeword's length before rate matching; 0 for a payload too long for these codes."""
    return _codebook(bits)[1].shape[1] if bits <= MAX_BITS else 0


class ShortBlockCode:
    """`bits` in `coded_bits`, by cutting or repeating the codeword (clause 5.4.3)."""

    def __init__(self, bits: int, coded_bits: int) -> None:
        self._payloads, self._codewords = _codebook(bits)
        self._coded_bits = coded_bits

    @property
    def decodable(self) -> bool:
        """Cut too short, two payloads share a codeword."""
        return bool(self._codewords[1:, : self._coded_bits].any(axis=1).all())

    def encode(self, payload: Array) -> Array:
        """[block, bit] to [block, coded bit], uint8."""
        return repeat(self._codewords[payload @ (1 << np.arange(payload.shape[1]))], self._coded_bits)

    def decode(self, llr: Array) -> tuple[Array, Array]:
        """The likeliest payloads, [block, bit], and which are accepted: all, as there is no CRC."""
        cost = add_repeats(llr, self._codewords.shape[1]) @ self._codewords.T.astype(np.float32)
        return self._payloads[cost.argmin(axis=1)], np.ones(len(llr), bool)


@cache
def _codebook(bits: int) -> tuple[Array, Array]:
    """Every payload, [2^bits, bit], and its codeword, [2^bits, coded bit]."""
    basis = np.array([list(map(int, row[:bits])) for row in _TINY.get(bits, _BASIS).split()], np.uint8)
    payloads = (np.arange(2**bits)[:, None] >> np.arange(bits) & 1).astype(np.uint8)
    return payloads, payloads @ basis.T % 2
