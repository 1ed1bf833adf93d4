"""Training under PyTorch, on a CPU or a GPU."""

import math

import numpy as np
import torch

from feedback.arrays import Array, Tensor
from feedback.networks.losses import batch_loss
from feedback.networks.runtimes.pytorch import ops
from feedback.networks.runtimes.pytorch.autoencoder import Autoencoder
from feedback.networks.runtimes.pytorch.modules import seeded, to_numpy
from feedback.networks.runtimes.pytorch.optimisers import Adam, Optimiser, Soap
from feedback.networks.training.learner import Batch, Images, Objective
from feedback.settings import InputError

VALIDATION_BATCH = 64


class TorchLearner:
    """A `Learner`. Weights that need no gradient stay as they are."""

    def __init__(self, network: Autoencoder, objective: Objective) -> None:
        self._network, self._modules, self._objective = network, network.modules, objective
        weights = {name: weight for name, weight in self._modules.named_parameters() if weight.requires_grad}
        if not weights:
            raise InputError(
                "the networks have no weights to train; for a trained pair use PretrainedTorchCodec"
            )
        for weight in weights.values():
            weight.data = weight.data.contiguous()  # the optimiser changes each through a view
        self._weights = weights
        self._optimiser: Optimiser = (Adam if objective.recipe.paper else Soap)(weights)

    def initialise(self, images: Images) -> None:
        """The modules keep the weights that they were built with."""

    def place(self, batch: Batch) -> Batch:
        return Batch(
            *(torch.as_tensor(part, dtype=torch.float32, device=self._modules.device) for part in batch)
        )

    def step(self, batch: Batch, number: int, learning_rate: float) -> float:
        if not self._modules.training:
            self._modules.train()
        # Dropout follows the step's number, so that a resumed training equals an unbroken one.
        with seeded(number, self._modules.device), torch.enable_grad():
            loss = batch_loss(ops, self._errors(batch), self._objective.floor)
            gradients = torch.autograd.grad(loss, list(self._weights.values()), materialize_grads=True)
        try:
            self._optimiser.step(dict(zip(self._weights, gradients, strict=True)), number, learning_rate)
        except FloatingPointError:
            return math.nan
        return float(loss.detach())

    def _errors(self, batch: Batch) -> Tensor:
        values = self._objective.send(self._network.encode(batch.inputs), batch.noise, ops)
        return self._objective.error(ops, self._network.decode(values, batch.noise_var), batch.images)

    def errors(self, batch: Batch) -> Array:
        self._modules.eval()
        parts = zip(*(part.split(VALIDATION_BATCH) for part in self.place(batch)), strict=True)
        with torch.no_grad():
            return np.concatenate([to_numpy(self._errors(Batch(*part))) for part in parts])

    def _everything(self) -> list[Tensor]:
        return [*self._modules.state_dict().values(), *self._optimiser.tensors()]

    def state(self) -> list[Array]:
        return [to_numpy(tensor) for tensor in self._everything()]

    def restore(self, state: list[Array]) -> None:
        for tensor, array in zip(self._everything(), state, strict=True):
            tensor.copy_(torch.as_tensor(array))

    def arrays(self) -> dict[str, Array]:
        return self._modules.arrays()
