"""FISTA-Net's encoder and decoder around the stages, written once for both forms."""

import math
from abc import ABC, abstractmethod

from feedback.arrays import Tensor
from feedback.codecs.fista_net.fine_stages import stages_on
from feedback.codecs.fista_net.stages import Form, Trace, Weights, of_net, stage_loss
from feedback.networks.scale import restore_scale
from feedback.numerics.fine_grid import FineGrid


class UnrolledNetworks(ABC):
    """A linear encoder and a decoder of FISTA-Nets, with given weights.

    paper_loss: whether the decoder's own loss terms are all of eq. (13)'s.
    """

    matrix: Tensor
    """The encoder, [input, value]."""

    def __init__(self, form: Form, weights: Weights, paper_loss: bool) -> None:
        self.ops, self.weights, self.paper_loss = form.ops, weights, paper_loss

    def encode(self, inputs: Tensor) -> Tensor:
        return self.ops.matmul(self.ops.reshape(inputs, (-1, math.prod(inputs.shape[1:]))), self.matrix)

    def decode(
        self, values: Tensor, noise_var: Tensor, images: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The flat decoded images and, given the true ones, the decoder's own loss terms."""
        estimate, own_terms = self.recover(values, noise_var, images)
        return restore_scale(self.ops, estimate, noise_var, self.weights["gain"]), own_terms

    @abstractmethod
    def recover(self, values: Tensor, noise_var: Tensor, images: Tensor | None) -> tuple[Tensor, Tensor]:
        """As `decode`, before the scale is restored."""

    def paper_terms(self, trace: Trace, truth: Tensor | None) -> Tensor:
        """The second and third terms of eq. (13), if they are wanted."""
        if truth is None or not self.paper_loss:
            return 0.0
        return stage_loss(self.ops, trace.estimates, truth) + trace.symmetry


class FistaNetworks(UnrolledNetworks):
    """FISTA-Net on a whole image. Its gradient steps reuse the encoder's matrix."""

    def __init__(self, form: Form, weights: Weights, paper_loss: bool, grid: FineGrid) -> None:
        super().__init__(form, weights, paper_loss)
        self.matrix = weights["matrix"]
        self._stages = stages_on(grid, form, of_net(weights, ""), self.matrix)

    def recover(self, values: Tensor, noise_var: Tensor, images: Tensor | None) -> tuple[Tensor, Tensor]:
        trace = self._stages(values, noise_var)
        return trace.estimates[-1], self.paper_terms(trace, images)


class AuthorsNetworks(FistaNetworks):
    """The published network, which does not restore the scale."""

    def decode(
        self, values: Tensor, noise_var: Tensor, images: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return self.recover(values, noise_var, images)
