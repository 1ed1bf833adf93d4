"""FISTA-Net: a learned linear encoder, and FISTA unrolled into a network."""

import math

import numpy as np

from feedback.arrays import Array, unit_norm
from feedback.codec import Complexity
from feedback.codecs.fista_net import principal_start
from feedback.codecs.fista_net.companded import CompandedCodec, CompandedSettings
from feedback.codecs.fista_net.networks import AuthorsNetworks, FistaNetworks, UnrolledNetworks
from feedback.codecs.fista_net.stages import Form, Net, Weights, layout_for
from feedback.messages import Estimate, Received, Report
from feedback.networks import measuring


class FistaNetSettings(CompandedSettings):
    """FISTA-Net (Guo, Wang, Li and Xue, 2022)."""

    codec: str = "fista-net"


class FistaNet(CompandedCodec):
    """The authors' weights were trained on codewords at their own scale, which `codeword_rms` records."""

    Settings = FistaNetSettings
    _from_authors = False

    def nets(self) -> dict[str, Net]:
        return {"": Net(self.fine_grid, self.values)}

    def other_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"matrix": (self.reals, self.values)}

    def complexity(self) -> Complexity:
        return self.whole_complexity(self.reals * self.values, self.stages_macc())

    def start_from(self, images: Array) -> dict[str, Array]:
        matrix = measuring.first_matrix(images, self.values)
        return {"matrix": matrix, "layout": layout_for(images, self.fine_grid, self.representation.beam_axes)}

    def start_from_components(self, images: Array) -> dict[str, Array] | None:
        components = principal_start.strongest_components(images, self.values)
        if not principal_start.suffice(components, images):
            return None
        gains = principal_start.power_gains(components.powers, self.values, self.stages)
        matrix = principal_start.encoder(components, gains, self.values)
        return {"matrix": matrix, "layout": layout_for(images, self.fine_grid, self.representation.beam_axes)}

    def networks_in(self, form: Form, weights: Weights) -> UnrolledNetworks:
        kind = AuthorsNetworks if self._from_authors else FistaNetworks
        return self.companded(kind(form, weights, self.recipe.paper, self.fine_grid))

    def load(self, arrays: dict[str, Array]) -> None:
        super().load(arrays)
        self._from_authors = "codeword_rms" in arrays

    def encode(self, h: Array) -> Report:
        if not self._from_authors:
            return super().encode(h)
        return Report(values=self.encode_input(self.estimated_image(h)) / math.sqrt(self.reals))

    def decode(self, received: Received) -> Estimate:
        if not self._from_authors:
            return super().decode(received)
        values = received.values * (self.arrays["codeword_rms"] if received.scaled else 1)
        image = self.decode_image(values, np.zeros_like(values))
        return self.representation.estimate(
            (unit_norm(image) if received.scaled else image) * math.sqrt(self.reals)
        )
