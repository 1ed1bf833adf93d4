"""A user's modules behind the trainer's images, which have re/im last and a mean square of 1."""

import math

import torch

from feedback.arrays import Tensor
from feedback.networks.pretrained.convention import OFFSET
from feedback.networks.runtimes.pytorch.modules import Modules


class Autoencoder:
    """With `csinet`, the modules see images of norm 0.5 around 0.5, which therefore lie in [0, 1]."""

    def __init__(self, modules: Modules, csinet: bool) -> None:
        self.modules, self._csinet = modules, csinet
        self._gain = OFFSET / math.sqrt(math.prod(modules.tensor_shape))

    def as_input(self, images: Tensor) -> Tensor:
        """[batch, rows, columns, re/im] as the encoder takes it: [batch, re/im, rows, columns]."""
        # Users' modules call `view`, which needs contiguous memory, and may change their input in place.
        tensors = images.movedim(-1, 1).clone(memory_format=torch.contiguous_format)
        return OFFSET + self._gain * tensors if self._csinet else tensors

    def encode(self, images: Tensor) -> Tensor:
        """[batch, rows, columns, re/im] to [batch, value]."""
        return self.modules.encode(self.as_input(images))

    def decode(self, values: Tensor, noise_var: Tensor) -> Tensor:
        """Twice [batch, value] to [batch, rows, columns, re/im]."""
        tensors = self.modules.decode(values, noise_var)
        return ((tensors - OFFSET) / self._gain if self._csinet else tensors).movedim(1, -1)
