"""Training on a CPU without Keras, of networks that are functions of named NumPy arrays."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.networks.losses import batch_loss
from feedback.networks.runtimes import numpy_ops
from feedback.networks.runtimes.gradients import loss_and_gradients
from feedback.networks.training import soap
from feedback.networks.training.learner import Batch, Images, Objective
from feedback.networks.training.recipe import LARGE_SHARD, SHARD
from feedback.numerics.threads import cores, map_chunks


class Networks(Protocol):
    """An encoder and a decoder with given weights, computed with `numpy_ops`."""

    def encode(self, inputs: Tensor) -> Tensor: ...

    def decode(
        self, values: Tensor, noise_var: Tensor, images: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The decoded images and, given the true ones, the decoder's own loss terms."""


class NumpyLearner:
    """A `Learner` for the `fast` recipe. Each core finds the gradient of one shard at a time.

    shapes: of the weights that are trained. fixed_shapes: of the others, which `first_weights` also gives.
    """

    def __init__(
        self,
        networks: Callable[[dict[str, Tensor]], Networks],
        shapes: dict[str, tuple[int, ...]],
        fixed_shapes: dict[str, tuple[int, ...]],
        first_weights: Callable[[Images], dict[str, Array]],
        objective: Objective,
    ) -> None:
        self._networks, self._first_weights, self._objective = networks, first_weights, objective
        self._weights = {name: np.zeros(shape, np.float32) for name, shape in (shapes | fixed_shapes).items()}
        self._moments = {name: soap.first_state(shape) for name, shape in shapes.items()}
        self._pool = ThreadPoolExecutor(cores())

    def initialise(self, images: Images) -> None:
        for name, array in self._first_weights(images).items():
            self._weights[name][...] = array

    def place(self, batch: Batch) -> Batch:
        return batch

    def step(self, batch: Batch, number: int, learning_rate: float) -> float:
        loss, gradients = self._loss_and_gradients(batch)
        norm = math.sqrt(sum(float(np.vdot(gradient, gradient)) for gradient in gradients.values()))
        if not math.isfinite(loss + norm):
            return math.nan
        clip = soap.LARGEST_GRADIENT_NORM / max(norm, soap.LARGEST_GRADIENT_NORM)
        largest = max(gradients, key=lambda name: gradients[name].size)
        beside = self._pool.submit(
            self._update, largest, clip * gradients.pop(largest), number, learning_rate
        )
        for name, gradient in gradients.items():
            self._update(name, clip * gradient, number, learning_rate)
        beside.result()
        return loss

    def _update(self, name: str, gradient: Array, number: int, learning_rate: float) -> None:
        weight, moments = self._weights[name], self._moments[name]
        change, changed = soap.update(np, weight, gradient, moments, learning_rate, number + 1)
        weight -= change
        moments |= changed
        if soap.refresh_is_due(number):
            moments |= soap.refreshed(moments)

    def _loss_and_gradients(self, batch: Batch) -> tuple[float, dict[str, Array]]:
        count = len(batch.images)
        size = LARGE_SHARD if count >= 2 * LARGE_SHARD else SHARD

        def of_shard(first: int) -> tuple[float, dict[str, Array]]:
            shard = Batch(*(part[first : first + size] for part in batch))
            trained = {name: self._weights[name] for name in self._moments}
            with np.errstate(all="ignore"):  # the trainer reports a divergence
                return loss_and_gradients(partial(self._loss, shard, len(shard.images) / count), trained)

        shards = self._pool.map(of_shard, range(0, count, size))
        loss, gradients = next(shards)
        for shard_loss, shard_gradients in shards:
            loss += shard_loss
            for name, gradient in shard_gradients.items():
                gradients[name] += gradient
        return loss, gradients

    def _loss(self, shard: Batch, share: float, trained: dict[str, Tensor]) -> Tensor:
        networks = self._networks(self._weights | trained)
        errors, own_terms = self._through_uplink(networks, shard)
        return share * batch_loss(numpy_ops, errors + own_terms, self._objective.floor)

    def _through_uplink(self, networks: Networks, batch: Batch) -> tuple[Tensor, Tensor]:
        values = self._objective.send(networks.encode(batch.inputs), batch.noise, numpy_ops)
        decoded, own_terms = networks.decode(values, batch.noise_var, batch.images)
        return self._objective.error(numpy_ops, decoded, batch.images), own_terms

    def errors(self, batch: Batch) -> Array:
        networks = self._networks(self._weights)
        return map_chunks(lambda *shard: self._through_uplink(networks, Batch(*shard))[0], SHARD, *batch)

    def _everything(self) -> Iterator[Array]:
        yield from self._weights.values()
        for moments in self._moments.values():
            yield from moments.values()

    def state(self) -> list[Array]:
        return [array.copy() for array in self._everything()]

    def restore(self, state: list[Array]) -> None:
        for array, stored in zip(self._everything(), state, strict=True):
            array[...] = stored

    def arrays(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self._weights.items()}
