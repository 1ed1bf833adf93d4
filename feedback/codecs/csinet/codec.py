"""CsiNet (Wen, Shih and Jin, 2018) and CsiNet+ (Guo, Wen, Jin and Li, 2020): convolutional autoencoders."""

from typing import Any, ClassVar

from feedback.codec import Complexity
from feedback.codecs.convolutional import ConvolutionalSettings
from feedback.codecs.csinet.architecture import CSINET, CSINET_PLUS, Architecture
from feedback.networks import measuring
from feedback.networks.codec import NetworkCodec
from feedback.networks.learned import NetworkSettings
from feedback.networks.training.learner import Images


class CsiNetSettings(ConvolutionalSettings):
    """A convolution and a dense layer at the UE; a dense layer and two residual blocks at the BS."""

    codec: str = "csinet"


class CsiNetPlusSettings(ConvolutionalSettings):
    """CsiNet with wider kernels and five residual blocks."""

    codec: str = "csinet+"


class CsiNet(NetworkCodec):
    Settings: ClassVar[type[NetworkSettings]] = CsiNetSettings
    noise_aware = True  # only to restore the scale, as FISTA-Net does

    architecture: ClassVar[Architecture] = CSINET

    def networks(self) -> tuple[Any, Any]:
        from feedback.codecs.csinet import layers as csinet

        sizes = self.architecture, self.image_shape, self.values
        return csinet.encoder(*sizes), csinet.decoder(*sizes)

    def initialise(self, network: Any, images: Images) -> None:
        matrix = measuring.first_matrix(images(measuring.SAMPLES), self.values)
        network.encoder.get_layer("dense").kernel.assign(matrix)
        network.decoder.get_layer("dense").kernel.assign(matrix.T)

    def complexity(self) -> Complexity:
        """The published network's. Adding a bias counts as one MACC, as in the FISTA-Net paper's Table I."""
        reals, pixels = self.reals, self.reals // 2
        layers = self.architecture
        at_ue = [(kernel, 2, 2) for kernel in layers.encoder_kernels]
        at_bs = [*layers.block * layers.blocks, (layers.squash_kernel, 2, 2)]
        ue, bs = (sum((size**2 * fan_in + 1) * out for size, fan_in, out in side) for side in (at_ue, at_bs))
        normalised = sum(out for _, _, out in at_ue + (at_bs if layers.plus else at_bs[:-1]))
        dense_ue, dense_bs = (reals + 1) * self.values, (self.values + 1) * reals
        parameters = dense_ue + dense_bs + ue + bs + 2 * normalised
        return self.report_complexity(parameters, dense_ue + pixels * ue, dense_bs + pixels * bs)


class CsiNetPlus(CsiNet):
    Settings = CsiNetPlusSettings
    architecture = CSINET_PLUS
