"""The two recipes' optimisers, for PyTorch's weights. Their state has its full size before the first step."""

import math
from collections import defaultdict
from typing import Any, Protocol

import numpy as np
import torch
from torch.optim.adam import adam

from feedback.arrays import Array, Tensor
from feedback.networks.runtimes.pytorch import ops
from feedback.networks.runtimes.pytorch.modules import to_numpy
from feedback.networks.training import soap

LARGEST_FOR_NUMPY = 2**15
"""A weight of up to this many entries on the CPU is updated by NumPy, whose calls cost far less."""


class Optimiser(Protocol):
    def step(self, gradients: dict[str, Tensor], number: int, learning_rate: float) -> None:
        """Changes the weights in place. Steps count from 0. May raise `FloatingPointError`."""

    def tensors(self) -> list[Tensor]:
        """Its state."""


class Adam:
    """With Keras's constants."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._weights = [_real(weight.detach()) for weight in weights.values()]
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]

    def step(self, gradients: dict[str, Tensor], number: int, learning_rate: float) -> None:
        adam(
            self._weights,
            [_real(gradient) for gradient in gradients.values()],
            self._means,
            self._squares,
            max_exp_avg_sqs=[],
            state_steps=[torch.tensor(float(number)) for _ in gradients],
            lr=learning_rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-7,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )

    def tensors(self) -> list[Tensor]:
        return self._means + self._squares


class Soap:
    """`training.soap`, with the gradient's norm clipped. Weights of one shape are updated as one stack."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        by_shape: dict[tuple[int, ...], dict[str, Tensor]] = defaultdict(dict)
        for name, weight in weights.items():
            by_shape[_as_matrix(name, _real(weight)).shape][name] = weight.detach()
        self._stacks = [_Stack(group) for group in by_shape.values()]

    def step(self, gradients: dict[str, Tensor], number: int, learning_rate: float) -> None:
        norm = float(torch.nn.utils.get_total_norm(gradients.values()))
        if not math.isfinite(norm):  # an eigendecomposition would fail before the trainer sees the loss
            raise FloatingPointError
        clip = soap.LARGEST_GRADIENT_NORM / max(norm, soap.LARGEST_GRADIENT_NORM)
        for stack in self._stacks:
            stack.step(gradients, clip, number, learning_rate)

    def tensors(self) -> list[Tensor]:
        return [torch.as_tensor(part) for stack in self._stacks for part in stack.state.values()]


class _Stack:
    """Weights of one shape, and their state."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        first = next(iter(weights.values()))
        self._device, self._by_numpy = first.device, first.is_cpu and first.numel() <= LARGEST_FOR_NUMPY
        self._ops: Any = np if self._by_numpy else ops
        self._names = list(weights)
        self._weights = self._matrices(weights)
        self.state = self._placed(soap.first_state((len(weights), *self._weights[0].shape)))

    def step(self, gradients: dict[str, Tensor], clip: float, number: int, learning_rate: float) -> None:
        weights, gradient = self._stacked(self._weights), self._stacked(self._matrices(gradients))
        gradient = gradient if clip == 1 else clip * gradient
        changes, changed = soap.update(self._ops, weights, gradient, self.state, learning_rate, number + 1)
        for weight, change in zip(self._weights, changes, strict=True):
            weight -= change
        self.state |= changed
        if soap.refresh_is_due(number):
            arrays = {name: to_numpy(torch.as_tensor(part)) for name, part in self.state.items()}
            self.state = self._placed(soap.refreshed(arrays))

    def _matrices(self, tensors: dict[str, Tensor]) -> list[Tensor]:
        """Views of this stack's tensors."""
        reals = {name: _real(tensors[name]) for name in self._names}
        return [_as_matrix(name, real.numpy() if self._by_numpy else real) for name, real in reals.items()]

    def _stacked(self, matrices: list[Tensor]) -> Tensor:
        return self._ops.stack(matrices) if len(matrices) > 1 else matrices[0][None]  # which copies nothing

    def _placed(self, state: dict[str, Array]) -> dict[str, Tensor]:
        if self._by_numpy:
            return state
        return {name: torch.as_tensor(array, device=self._device) for name, array in state.items()}


def _real(tensor: Tensor) -> Tensor:
    """A complex tensor's memory, as pairs of real numbers."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _as_matrix(name: str, tensor: Tensor) -> Tensor:
    """SOAP takes a layer's weight as [inputs, outputs], where PyTorch keeps the outputs first."""
    if "weight" in name.rpartition(".")[2] and tensor.ndim > 1:
        return tensor.reshape(len(tensor), -1).T
    return tensor.reshape(-1, tensor.shape[-1] if tensor.ndim else 1)
