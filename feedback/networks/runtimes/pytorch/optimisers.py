"""The two recipes' optimisers, for PyTorch's weights. Their state has its full size before the first step."""

import math
from typing import Protocol

import numpy as np
import torch
from torch.optim.adam import adam

from feedback.arrays import Array, Tensor
from feedback.networks.runtimes.pytorch import ops
from feedback.networks.runtimes.pytorch.modules import to_numpy
from feedback.networks.training import soap

LARGEST_FOR_NUMPY = 2**15


class Optimiser(Protocol):
    def step(self, gradients: list[Tensor], number: int, learning_rate: float) -> None:
        """Changes the weights in place. Steps count from 0."""

    def tensors(self) -> list[Tensor]:
        """Its state."""


class Adam:
    """With Keras's constants."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._weights = [_real(weight.detach()) for weight in weights.values()]
        self._means, self._squares = (
            [torch.zeros_like(weight) for weight in self._weights] for _ in range(2)
        )

    def step(self, gradients: list[Tensor], number: int, learning_rate: float) -> None:
        moments, steps = (self._means, self._squares, []), [torch.tensor(float(number)) for _ in gradients]
        constants = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-7, "weight_decay": 0.0}
        reals = [_real(gradient) for gradient in gradients]
        adam(
            self._weights,
            reals,
            *moments,
            steps,
            lr=learning_rate,
            amsgrad=False,
            maximize=False,
            **constants,
        )

    def tensors(self) -> list[Tensor]:
        return self._means + self._squares


class Soap:
    """`training.soap`, with the gradient's norm clipped."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._weights = [_SoapWeight(name, weight) for name, weight in weights.items()]

    def step(self, gradients: list[Tensor], number: int, learning_rate: float) -> None:
        norm = float(torch.nn.utils.get_total_norm(gradients))
        if not math.isfinite(norm):  # an eigendecomposition would fail before the trainer sees the loss
            raise FloatingPointError
        clip = soap.LARGEST_GRADIENT_NORM / max(norm, soap.LARGEST_GRADIENT_NORM)
        for weight, gradient in zip(self._weights, gradients, strict=True):
            weight.step(gradient, clip, number, learning_rate)

    def tensors(self) -> list[Tensor]:
        return [torch.as_tensor(part) for weight in self._weights for part in weight.state.values()]


class _SoapWeight:
    """One weight and its state. A small one on the CPU is updated by NumPy, whose calls cost far less."""

    def __init__(self, name: str, weight: Tensor) -> None:
        self._is_a_layers = "weight" in name.rpartition(".")[2] and weight.ndim > 1
        self._by_numpy = weight.is_cpu and weight.numel() <= LARGEST_FOR_NUMPY
        self._device, self._weight = weight.device, self._as_matrix(weight.detach())
        self.state = self._placed(soap.first_state(tuple(self._weight.shape)))

    def step(self, gradient: Tensor, clip: float, number: int, learning_rate: float) -> None:
        library, gradient = np if self._by_numpy else ops, clip * self._as_matrix(gradient)
        change, changed = soap.update(library, self._weight, gradient, self.state, learning_rate, number + 1)
        self._weight -= change
        self.state |= changed
        if soap.refresh_is_due(number):
            arrays = {name: to_numpy(torch.as_tensor(part)) for name, part in self.state.items()}
            self.state = self._placed(soap.refreshed(arrays))

    def _as_matrix(self, tensor: Tensor) -> Tensor:
        """A view. SOAP takes a layer's weight as [inputs, outputs], and PyTorch keeps the outputs first."""
        view = _real(tensor).numpy() if self._by_numpy else _real(tensor)
        return view.reshape(len(view), -1).T if self._is_a_layers else view

    def _placed(self, state: dict[str, Array]) -> dict[str, Tensor]:
        if self._by_numpy:
            return state
        return {name: torch.as_tensor(array, device=self._device) for name, array in state.items()}


def _real(tensor: Tensor) -> Tensor:
    """A complex tensor's memory, as pairs of real numbers."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
