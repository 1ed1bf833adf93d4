"""An arithmetic coder whose one set of calls counts, writes or reads a fixed number of bits.

A symbol is an interval of [0, TOTAL). The code is the first binary fraction inside the nested intervals, so
symbols fit into a bit string whenever their information does, and every bit string reads as some symbols.
"""

import math

import numpy as np
from numba import njit

from feedback.arrays import Array

COUNT, WRITE, READ = range(3)
"""What a coder does."""
TOTAL = 2**30
WIDTH = 61
"""The bits of the code that the registers span."""

_ACTION, _SPAN, _OFFSET, _SHIFTED = range(4)

Coder = tuple[Array, Array]
"""The registers, and the code with `WIDTH` spare bits."""


@njit(cache=True, nogil=True)
def start(bits: Array, action: int) -> Coder:
    """A coder for a code as long as `bits`, which only `READ` looks at."""
    state, code = np.zeros(4, np.int64), np.zeros(len(bits) + WIDTH, np.int64)
    state[_ACTION], state[_SPAN] = action, 1 << WIDTH
    if action == READ:
        for index in range(len(bits)):
            code[index] = bits[index] & 1
        for index in range(WIDTH):
            state[_OFFSET] = 2 * state[_OFFSET] + code[index]
    return state, code


@njit(cache=True, nogil=True)
def finish(coder: Coder, bits: Array) -> None:
    """Rounds what was written up to `bits`."""
    code = coder[1]
    _add(code, len(code) - 1, (1 << WIDTH) - 1)
    for index in range(len(bits)):
        bits[index] = code[index]


@njit(cache=True, nogil=True)
def information(coder: Coder) -> float:
    """The bits that the symbols so far take."""
    state = coder[0]
    return float(state[_SHIFTED] + WIDTH - math.log2(state[_SPAN]))


@njit(cache=True, nogil=True)
def bits_left(coder: Coder) -> float:
    """The room for further symbols, less a margin for the rounding of their intervals."""
    return float(len(coder[1]) - WIDTH - information(coder) - 1e-4)


@njit(cache=True, nogil=True)
def fits(coder: Coder) -> bool:
    """Whether the symbols so far fit in the code. If not, what was written is of no use."""
    return bool(information(coder) <= len(coder[1]) - WIDTH)


@njit(cache=True, nogil=True)
def peek(coder: Coder) -> int:
    """A point in the next symbol's interval when reading, and otherwise −1."""
    state = coder[0]
    return int(min(state[_OFFSET] // (state[_SPAN] // TOTAL), TOTAL - 1)) if state[_ACTION] == READ else -1


@njit(cache=True, nogil=True)
def narrow(coder: Coder, low: int, high: int) -> None:
    """Takes in the symbol [low, high)."""
    state, code = coder
    unit = state[_SPAN] // TOTAL
    if state[_ACTION] == WRITE and state[_SHIFTED] + WIDTH <= len(code):
        _add(code, state[_SHIFTED] + WIDTH - 1, unit * low)
    state[_SPAN] = unit * (high - low)
    state[_OFFSET] = max(min(state[_OFFSET] - unit * low, state[_SPAN] - 1), 0)
    while 2 * state[_SPAN] <= 1 << WIDTH:
        index = state[_SHIFTED] + WIDTH
        state[_OFFSET] = 2 * state[_OFFSET] + (code[index] if index < len(code) else 0)
        state[_SPAN] *= 2
        state[_SHIFTED] += 1


@njit(cache=True, nogil=True)
def edge(share: float, symbol: int, symbols: int) -> int:
    """Where `symbol` starts if those before it have probability `share`. No interval is left empty."""
    return int(min(max(share, 0.0), 1.0) * (TOTAL - 2 * symbols)) + 2 * symbol


@njit(cache=True, nogil=True)
def uniform(coder: Coder, symbol: int, symbols: int) -> int:
    """Codes one of `symbols` equally likely symbols. Returns it, as read or as given."""
    size, point = TOTAL // symbols, peek(coder)
    if point >= 0:
        symbol = min(point // size, symbols - 1)
    narrow(coder, symbol * size, (symbol + 1) * size)
    return symbol


@njit(cache=True, nogil=True)
def weighted(coder: Coder, symbol: int, below: Array, symbols: int) -> int:
    """As `uniform`, with below[s] the summed weight of the symbols before s, for s up to `symbols`."""
    point = peek(coder)
    if point >= 0:
        symbol = 0
        while symbol + 1 < symbols and edge(below[symbol + 1] / below[symbols], symbol + 1, symbols) <= point:
            symbol += 1
    low = edge(below[symbol] / below[symbols], symbol, symbols)
    narrow(coder, low, edge(below[symbol + 1] / below[symbols], symbol + 1, symbols))
    return symbol


@njit(cache=True, nogil=True)
def _add(code: Array, last: int, value: int) -> None:
    """Adds `value` to the binary number that ends at code[last]."""
    while value and last >= 0:
        value += code[last]
        code[last] = value & 1
        value >>= 1
        last -= 1
