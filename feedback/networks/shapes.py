"""The checks of what a user's encoder and decoder give, with both shapes in each message."""

import math
from collections.abc import Sequence

from feedback.settings import InputError

CURE = "give the scenario the antennas and taps that the model was made for, or change the model"


def shape_text(shape: Sequence[int | str]) -> str:
    """Such as "[batch, 2, 32, 32]", for the shape of one sample."""
    return f"[{', '.join(map(str, ['batch', *shape]))}]"


def check_codewords(shape: Sequence[int], batch: int, values: int | None = None) -> None:
    """shape: of the encoder's output for `batch` images. values: the size of a codeword, if it is fixed."""
    check_batch("the encoder", shape, batch)
    if values is not None and math.prod(shape[1:]) != values:
        raise InputError(
            f"the encoder gives codewords of shape {shape_text(shape[1:])}, but this scheme sends "
            f"{shape_text([values])}; change its ratio, or the model"
        )


def check_images(shape: Sequence[int], wanted: Sequence[int]) -> None:
    """shape: of the decoder's output, which may also be flat. Both start with the batch."""
    check_batch("the decoder", shape, wanted[0])
    if tuple(shape[1:]) not in (tuple(wanted[1:]), (math.prod(wanted[1:]),)):
        raise InputError(
            f"the decoder gives images of shape {shape_text(shape[1:])}, but this scenario's are "
            f"{shape_text(wanted[1:])}; {CURE}"
        )


def check_batch(name: str, shape: Sequence[int], batch: int) -> None:
    """shape: of a network's output for `batch` samples."""
    if len(shape) < 2 or shape[0] != batch:
        raise InputError(
            f"{name} gives shape {list(shape)} for {batch} samples, where [{batch}, ...] is needed; either a "
            "reshape in it fixes the batch size, or it was made for other antennas or taps"
        )
