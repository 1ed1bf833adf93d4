"""The two recipes' optimisers, for PyTorch's weights. Their state has its full size before the first step."""

from typing import Protocol

import torch
from torch.optim.adam import adam

from feedback.arrays import Tensor
from feedback.networks.runtimes.pytorch import ops
from feedback.networks.runtimes.pytorch.modules import to_numpy
from feedback.networks.training import soap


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
    """`training.soap`, which takes a layer's weights as [inputs, outputs]: the transpose of PyTorch's."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._weights = {name: _real(weight.detach()) for name, weight in weights.items()}
        self._states = [
            {
                part: torch.tensor(first, device=weight.device)
                for part, first in soap.first_state(tuple(_inputs_first(name, weight).shape)).items()
            }
            for name, weight in self._weights.items()
        ]

    def step(self, gradients: list[Tensor], number: int, learning_rate: float) -> None:
        norm = torch.nn.utils.get_total_norm(gradients)
        if not torch.isfinite(norm):  # the eigendecomposition would fail before the trainer sees the loss
            raise FloatingPointError
        clip = soap.LARGEST_GRADIENT_NORM / norm.clamp(min=soap.LARGEST_GRADIENT_NORM)
        for (name, weight), gradient, state in zip(
            self._weights.items(), gradients, self._states, strict=True
        ):
            matrix, gradient = _inputs_first(name, weight), _inputs_first(name, clip * _real(gradient))
            change, changed = soap.update(
                ops, matrix, gradient.contiguous(), state, learning_rate, number + 1
            )
            matrix -= change
            state |= changed
            if soap.refresh_is_due(number):
                refreshed = soap.refreshed({part: to_numpy(tensor) for part, tensor in state.items()})
                state |= {
                    part: torch.tensor(array, device=weight.device) for part, array in refreshed.items()
                }

    def tensors(self) -> list[Tensor]:
        return [tensor for state in self._states for tensor in state.values()]


def _real(tensor: Tensor) -> Tensor:
    """A complex tensor's memory, as pairs of real numbers."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _inputs_first(name: str, tensor: Tensor) -> Tensor:
    """A layer's weight, [outputs, ...], seen as [inputs, outputs]. Any other parameter stays as it is."""
    is_matrix = "weight" in name.rpartition(".")[2] and tensor.ndim > 1
    return tensor.reshape(len(tensor), -1).T if is_matrix else tensor
