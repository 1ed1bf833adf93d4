"""ISTA-Net+ (Zhang and Ghanem, 2018): ISTA unfolded, with a learned transform around each soft threshold."""

from typing import Any

import numpy as np
from pydantic import Field

from feedback.arrays import unit_norm
from feedback.codec import Complexity
from feedback.codecs.convolutional import ConvolutionalSettings
from feedback.networks import measuring
from feedback.networks.codec import NetworkCodec
from feedback.networks.training.learner import Images


class IstaNetPlusSettings(ConvolutionalSettings):
    """A learned linear encoder, a least-squares start, and unfolded ISTA stages."""

    codec: str = "ista-net+"
    stages: int = Field(9, ge=1, le=100)
    """Unfolded iterations."""
    features: int = Field(32, ge=1, le=256)
    """Channels of the learned transform."""


class IstaNetPlus(NetworkCodec):
    """Unlike the original, it learns its measurements and is told the noise variance, as FISTA-Net is."""

    Settings = IstaNetPlusSettings
    settings: IstaNetPlusSettings
    noise_aware = True

    def networks(self) -> tuple[Any, Any]:
        from feedback.codecs.ista_net.layers import IstaDecoder
        from feedback.networks.layers import LinearEncoder

        stages, features = self.settings.stages, self.settings.features
        decoder = IstaDecoder(self.image_shape, self.values, stages, features, self.recipe.paper)
        return LinearEncoder(lambda: decoder.matrix), decoder

    def initialise(self, network: Any, images: Images) -> None:
        """The start is the linear map from codewords to images with the least squared error."""
        sample = images(measuring.SAMPLES)
        x, matrix = sample.reshape(len(sample), -1), measuring.first_matrix(sample, self.values)
        s = unit_norm(x @ matrix) * self.values**0.5
        ridge = 0.1 * len(x) * np.eye(self.values, dtype=np.float32)  # as at 10 dB SNR
        network.decoder.matrix.assign(matrix)
        network.decoder.start.assign(np.linalg.solve(s.T @ s + ridge, s.T @ x))

    def complexity(self) -> Complexity:
        """The few scalars that take the noise variance are not counted."""
        stages, features = self.settings.stages, self.settings.features
        matrix = self.reals * self.values
        kernels = 9 * (2 * 2 * features + 4 * features**2)
        parameters = 2 * matrix + stages * (kernels + 2)
        return self.report_complexity(
            parameters, matrix, matrix + stages * (2 * matrix + self.reals // 2 * kernels)
        )
