"""Unsigned integer fields as bit strings, the most significant bit first."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from feedback.arrays import Array

Width: TypeAlias = int | Sequence[int] | Array
"""0 to 63 bits. One number describes a field [batch]; k numbers, such as `[4] * k`, a field [batch, k]."""


def ceil_log2(choices: int) -> int:
    """⌈log2 choices⌉, the bits of a field that tells that many choices apart."""
    return (choices - 1).bit_length()


def pack(fields: Sequence[Array], widths: Sequence[Width]) -> Array:
    """The fields in order, as [batch, bit], uint8. One width may stand for all columns of a [batch, k]."""
    parts = []
    for index, (field, width) in enumerate(zip(fields, widths, strict=True)):
        columns = np.column_stack([field]).astype(np.int64)
        column_widths = np.broadcast_to(np.asarray(width, np.int64), columns.shape[1:])
        if (columns >> column_widths).any():
            raise ValueError(f"field {index} is negative or does not fit in {width} bits")
        column, place = _layout(column_widths)
        parts.append(((columns[:, column] >> place) & 1).astype(np.uint8))
    return np.concatenate(parts, axis=1)


def unpack(bits: Array, widths: Sequence[Width]) -> list[Array]:
    """The int64 fields of bits, [batch, bit]: [batch] for one width, [batch, k] for k of them."""
    column_widths = [np.array(width, np.int64, ndmin=1) for width in widths]
    flat = np.concatenate(column_widths)
    if flat.sum() != bits.shape[1]:
        raise ValueError(f"the widths add up to {flat.sum()} bits, but there are {bits.shape[1]}")
    columns = np.zeros((len(bits), len(flat)), np.int64)
    sent, first_bit = flat > 0, np.cumsum(flat) - flat
    columns[:, sent] = np.add.reduceat(bits.astype(np.int64) << _layout(flat)[1], first_bit[sent], axis=1)
    fields = np.split(columns, np.cumsum([len(each) for each in column_widths])[:-1], axis=1)
    return [field if np.ndim(width) else field[:, 0] for field, width in zip(fields, widths, strict=True)]


def _layout(widths: Array) -> tuple[Array, Array]:
    """For each bit of the string, its column and its power of two."""
    column = np.repeat(np.arange(len(widths)), widths)
    return column, np.cumsum(widths)[column] - 1 - np.arange(len(column))
