"""CsiNet (Wen, Shih and Jin, 2018) as PyTorch modules, for images in its own convention."""

import math
from typing import Any

from torch import nn

from feedback.arrays import Tensor


def convolution(inputs: int, outputs: int) -> Any:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs))


class Refine(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = (
            convolution(2, 8),
            nn.LeakyReLU(0.3),
            convolution(8, 16),
            nn.LeakyReLU(0.3),
            convolution(16, 2),
        )
        self.layers = nn.Sequential(*layers)

    def forward(self, image: Tensor) -> Tensor:
        return nn.functional.leaky_relu(image + self.layers(image), 0.3)


def csinet(shape: tuple[int, ...], values: int) -> tuple[Any, Any]:
    """The encoder and the decoder, for images of [re/im, angle, tap]."""
    reals = math.prod(shape)
    encoder = nn.Sequential(convolution(2, 2), nn.LeakyReLU(0.3), nn.Flatten(), nn.Linear(reals, values))
    refining = Refine(), Refine(), nn.Conv2d(2, 2, 3, padding=1), nn.Sigmoid()
    return encoder, nn.Sequential(nn.Linear(values, reals), nn.Unflatten(1, shape), *refining)
