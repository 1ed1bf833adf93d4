"""CRC-aided successive-cancellation list decoding of Polar codes, in the LLR domain.

The decoder walks a binary tree whose leaves are the bit channels; a node at level l spans 2^l of them. Each
path of the list lives in a lane. The lanes are the innermost axis, so one vector operation serves them all:

    llrs      [2 · length · lanes]  the current node's LLRs at each level l, [2^l, lane], from 2^l · lanes on
    sums      [length], uint8       the decided bits, re-encoded; bit i of an entry belongs to lane i
    metrics   [lane]                −ln of the path's probability; infinite while the lane is empty
    origins   [lane]                hex digit l is the lane that holds this path's LLRs at level l,
                                    so that a path forks without copying them
    failing   [lane]                a flag for each CRC or parity check that the path's bits leave odd
"""

import math

import numpy as np
from numba import njit

from feedback.arrays import Array

LIST_SIZE = 8

# What the last channel of a node holds. Its other channels are frozen.
_FROZEN, _FREE, _PARITY = 0, 1, 2


def plan(length: int, information: Array, parity: Array) -> Array:
    """Cuts the tree into the largest nodes that need at most one decision. Returns [node, (level, kind)]."""
    kinds = np.full(length, _FROZEN)
    kinds[information], kinds[parity] = _FREE, _PARITY

    def cut(span: Array) -> list[tuple[int, int]]:
        if (span[:-1] == _FROZEN).all():
            return [(len(span).bit_length() - 1, span[-1])]
        return cut(span[: len(span) // 2]) + cut(span[len(span) // 2 :])

    return np.array(cut(kinds), np.int64)


def list_decode(llr: Array, nodes: Array, syndromes: Array) -> tuple[Array, Array]:
    """The likeliest codeword in the list that passes the CRC, [block, length], and whether there is one.

    llr: [block, length], float32. nodes: from `plan`. syndromes: [length], a flag for each check that a
    channel takes part in.

    A single path is tried first. It stands only if it ends likelier than every branch that it passed by,
    for then it would have led the list throughout: the short cut never changes a result.
    """
    codewords, passed = _decode_blocks(llr, nodes, syndromes, 1)
    codewords[~passed], passed[~passed] = _decode_blocks(llr[~passed], nodes, syndromes, LIST_SIZE)
    return codewords, passed


@njit(cache=True, nogil=True)
def _decode_blocks(llr: Array, nodes: Array, syndromes: Array, lanes: int) -> tuple[Array, Array]:
    blocks, length = llr.shape
    codewords, passed = np.empty((blocks, length), np.uint8), np.empty(blocks, np.bool_)
    llrs, sums = np.empty(2 * length * lanes, np.float32), np.empty(length, np.uint8)
    metrics, flipped = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    origins, failing = np.empty(lanes, np.int64), np.empty(lanes, np.int64)

    for block in range(blocks):
        for lane in range(lanes):
            metrics[lane], origins[lane], failing[lane] = np.inf if lane else 0, 0, 0
            for i in range(length):
                llrs[(length + i) * lanes + lane] = llr[block, i]
        start, passed_by = 0, np.inf

        for node in range(len(nodes)):
            level, kind = nodes[node, 0], nodes[node, 1]
            end = start + (1 << level)
            _descend(llrs, sums, origins, start, level)

            bits = 0
            for lane in range(lanes):
                # The node's code bits are all 0 or all 1. Each choice pays for the LLRs against it.
                against_zero = against_one = doubt = np.float32(0)
                for i in range(1 << level, 2 << level):
                    value = llrs[np.uint64(i * lanes + lane)]
                    against_zero += max(-value, np.float32(0))
                    against_one += max(value, np.float32(0))
                    doubt += _soften(abs(value))
                required = (failing[lane] & syndromes[end - 1]) != 0  # false where frozen
                one = against_one < against_zero if kind == _FREE else required
                bits |= int(one) << lane
                flipped[lane] = metrics[lane] + doubt + (against_zero if one else against_one)
                metrics[lane] = metrics[lane] + doubt + (against_one if one else against_zero)

            if kind == _FREE and lanes > 1:
                bits = _fork(metrics, flipped, origins, failing, sums, start, bits)
            elif kind == _FREE:
                passed_by = min(passed_by, flipped[0])
            if metrics[0] > passed_by:
                failing[0] = -1
                break
            for lane in range(lanes):
                failing[lane] ^= syndromes[end - 1] * (bits >> lane & 1)
            _ascend(sums, start, end, bits)
            start = end

        best, best_metric = 0, np.inf
        for lane in range(lanes):
            if failing[lane] == 0 and metrics[lane] < best_metric:
                best, best_metric = lane, metrics[lane]
        passed[block] = best_metric < np.inf
        for i in range(length):
            codewords[block, i] = sums[i] >> best & 1
    return codewords, passed


@njit(inline="always")
def _soften(x: np.float32) -> np.float32:
    """ln(1 + e^−x) for x ≥ 0, within 0.04: the cubic with the same value and slope at 0."""
    rest = max(np.float32(1) - x * np.float32(1 / (6 * math.log(2))), np.float32(0))
    return np.float32(math.log(2)) * rest * rest * rest


@njit(inline="always")
def _descend(llrs: Array, sums: Array, origins: Array, start: int, level: int) -> None:
    """Computes the LLRs of the node at `start`: one step to a right child, then steps to left children."""
    lanes, top = len(origins), level
    while not (start | len(sums)) >> top & 1:
        top += 1
    size = 1 << top
    if start:
        for lane in range(lanes):
            parent = 2 * size * lanes + (origins[lane] >> 4 * (top + 1) & 15)
            for i in range(size):
                sign = np.float32(1 - 2 * (sums[np.uint64(start - size + i)] >> lane & 1))
                a, b = llrs[np.uint64(parent + i * lanes)], llrs[np.uint64(parent + (size + i) * lanes)]
                llrs[np.uint64((size + i) * lanes + lane)] = b + sign * a
    rewritten = (16 << 4 * top) - 1
    for lane in range(lanes):
        origins[lane] = origins[lane] & ~rewritten | lane * 0x111_1111_1111 & rewritten
    while size > 1 << level:
        size >>= 1
        count = size * lanes
        for i in range(count):
            a, b = llrs[np.uint64(2 * count + i)], llrs[np.uint64(3 * count + i)]
            weaker = min(abs(a), abs(b))
            exact = weaker + _soften(abs(a) + abs(b)) - _soften(abs(abs(a) - abs(b)))
            # The floor keeps the sign of a tiny LLR. Zeros would favour the zero word, which passes any CRC.
            llrs[np.uint64(count + i)] = math.copysign(max(exact, weaker * np.float32(0.01)), a * b)


@njit(inline="always")
def _fork(
    metrics: Array, flipped: Array, origins: Array, failing: Array, sums: Array, start: int, bits: int
) -> int:
    """Keeps the best of the paths and their flipped twins: a good twin takes the worst path's lane."""
    while True:
        source, target, best, worst = 0, 0, flipped[0], metrics[0]
        for lane in range(1, len(metrics)):
            if flipped[lane] < best:
                source, best = lane, flipped[lane]
            if metrics[lane] > worst:
                target, worst = lane, metrics[lane]
        if not best < worst:
            return bits
        metrics[target], origins[target], failing[target] = best, origins[source], failing[source]
        flipped[source] = flipped[target] = np.inf
        source_bit, target_bit = np.uint8(1 << source), np.uint8(1 << target)
        for i in range(start):
            sums[i] = sums[i] | target_bit if np.uint8(sums[i] & source_bit) else sums[i] & ~target_bit
        bits = bits & ~(1 << target) | (~bits >> source & 1) << target


@njit(inline="always")
def _ascend(sums: Array, start: int, end: int, bits: int) -> None:
    """Stores a node's decisions, and re-encodes every larger node that ends with it."""
    for i in range(start, end):
        sums[np.uint64(i)] = bits
    size = end - start
    while not end & size:
        for i in range(end - size, end):
            sums[np.uint64(i - size)] ^= sums[np.uint64(i)]
        size *= 2
