"""What the trainer asks of a runtime, and what it gives it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from feedback.arrays import Array, Tensor
from feedback.networks.scale import Ops
from feedback.networks.training.recipe import Recipe

Images = Callable[[int], Array]
"""Gives that many training images."""


class Batch(NamedTuple):
    """Samples in the order of their noise variance."""

    inputs: Tensor
    """What the encoder takes."""
    images: Tensor
    """What the decoder should give."""
    noise: Tensor
    """What `Objective.send` takes."""
    noise_var: Tensor
    """[batch, value]."""


@dataclass(frozen=True)
class Objective:
    """A learner minimises `losses.batch_loss(error(decode(send(encode(inputs), noise)), images), floor)`."""

    recipe: Recipe
    send: Callable[[Tensor, Tensor, Ops], Tensor]
    error: Callable[[Ops, Tensor, Tensor], Tensor]
    floor: float | None


class Learner(Protocol):
    """An encoder and a decoder in one runtime, with their optimiser."""

    def initialise(self, images: Images) -> None:
        """Sets the first weights."""

    def place(self, batch: Batch) -> Batch:
        """Moves NumPy arrays to the device. Another thread calls this while the step before runs."""

    def step(self, batch: Batch, number: int, learning_rate: float) -> float:
        """Takes step `number`, counting from 0, and returns its loss."""

    def errors(self, batch: Batch) -> Array:
        """[batch]: each sample's error, with nothing learned."""

    def state(self) -> list[Array]:
        """A copy of all that steps change."""

    def restore(self, state: list[Array]) -> None: ...

    def arrays(self) -> dict[str, Array]:
        """The weights by name."""
