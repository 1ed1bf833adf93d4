"""FISTA-Nets inside the compander that they get with `input = "eigenvectors"`."""

from typing import Any

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.codec import Complexity
from feedback.codecs.fista_net.networks import UnrolledNetworks
from feedback.codecs.fista_net.settings import UnrolledSettings
from feedback.codecs.fista_net.unrolled import UnrolledCodec
from feedback.link import Link
from feedback.networks import measuring
from feedback.networks.eigenvectors.compander import Compander
from feedback.networks.training.learner import Images


class CompandedSettings(UnrolledSettings):
    """The keys of FISTA-Nets that read one linear code of the image."""

    compander: bool = True
    """With `eigenvectors`: a learned gain on each entry at both ends. Without it the encoder is linear."""


class CompandedNetworks(UnrolledNetworks):
    """`inner` sends and recovers the compressed image."""

    def __init__(self, inner: UnrolledNetworks, compander: Compander) -> None:
        self.ops, self.weights, self.matrix = inner.ops, inner.weights, inner.matrix
        self._inner, self._compander = inner, compander

    def encode(self, inputs: Tensor) -> Tensor:
        return self._inner.encode(self._compander.compress(self.ops, self.weights, inputs))

    def recover(self, values: Tensor, noise_var: Tensor, images: Tensor | None) -> tuple[Tensor, Tensor]:
        """The stages are not judged by the true images, of which they see only a learned function."""
        compressed, _ = self._inner.recover(values, noise_var, None)
        return self._compander.expand(self.ops, self.weights, compressed, noise_var), 0.0


class CompandedCodec(UnrolledCodec):
    """A subclass passes its networks through `companded`, and its costs through `whole_complexity`."""

    serves_all_ranks = True

    def __init__(self, settings: CompandedSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._compander = None
        if settings.compander and settings.input == "eigenvectors":
            self._compander = Compander(self.image_size, link.grid.panel.polarisations)

    def companded(self, networks: UnrolledNetworks) -> UnrolledNetworks:
        return CompandedNetworks(networks, self._compander) if self._compander else networks

    def whole_complexity(self, encoder_macc: int, decoder_macc: int) -> Complexity:
        """Of a report, from the costs of one image without the compander."""
        compander = self._compander.macc if self._compander else 0
        return self.report_complexity(self.parameters(), encoder_macc + compander, decoder_macc + compander)

    def trained_shapes(self) -> dict[str, tuple[int, ...]]:
        return super().trained_shapes() | (self._compander.shapes if self._compander else {})

    def first_weights(self, images: Images) -> dict[str, Array]:
        if not self._compander:
            return super().first_weights(images)
        sample = images(measuring.SAMPLES)
        weights = self._compander.first_weights(sample)
        compressed = self._compander.compress(np, weights, sample).reshape(sample.shape)
        return weights | super().first_weights(lambda count: compressed[:count])

    def networks(self) -> tuple[Any, Any]:
        from feedback.networks.layers import EncoderOf

        encoder, decoder = super().networks()
        return EncoderOf(decoder.encode) if self._compander else encoder, decoder

    def encode_input(self, inputs: Array) -> Array:
        if self._compander:
            inputs = self._compander.compress(np, self.arrays, inputs)
        return super().encode_input(inputs)
