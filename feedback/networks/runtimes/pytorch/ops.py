"""The `ops` that the losses, the uplink and the optimiser compute with, for PyTorch's tensors."""

from typing import Any

import torch

from feedback.arrays import Array, Tensor


def matmul(x: Tensor, matrix: Tensor | Array) -> Tensor:
    """The second factor may be a constant of NumPy's."""
    return x @ torch.as_tensor(matrix, dtype=x.dtype, device=x.device)


def minimum(x: Tensor, highest: Tensor | float) -> Tensor:
    return x.clamp(max=highest)


def maximum(x: Tensor, lowest: Tensor | float) -> Tensor:
    return x.clamp(min=lowest)


def stop_gradient(x: Tensor) -> Tensor:
    return x.detach()


def __getattr__(name: str) -> Any:
    """The others are PyTorch's own, which take NumPy's `axis` and `keepdims`."""
    return getattr(torch, name)
