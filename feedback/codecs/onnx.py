"""An encoder and a decoder that were trained elsewhere and exported as ONNX files."""

from feedback.arrays import Array
from feedback.codec import Complexity
from feedback.networks.pretrained.codec import PretrainedCodec, PretrainedSettings
from feedback.networks.pretrained.pair import Network
from feedback.networks.runtimes.onnx_network import OnnxNetwork, read_onnx
from feedback.networks.runtimes.onnx_size import size_of
from feedback.settings import InputFile


class OnnxSettings(PretrainedSettings):
    """A trained encoder and decoder, as two ONNX files."""

    codec: str = "onnx"
    encoder_path: InputFile
    """The encoder, from an image to a codeword of [batch, value]."""
    decoder_path: InputFile
    """The decoder, from that codeword to an image."""


class Onnx(PretrainedCodec):
    Settings = OnnxSettings

    def read_model(self) -> dict[str, Array]:
        settings = self.settings
        return {"encoder": read_onnx(settings.encoder_path), "decoder": read_onnx(settings.decoder_path)}

    def open_model(self, model: dict[str, Array]) -> tuple[Network, Network]:
        return (
            OnnxNetwork(model["encoder"], f"the encoder {self.settings.encoder_path}"),
            OnnxNetwork(model["decoder"], f"the decoder {self.settings.decoder_path}"),
        )

    def complexity(self) -> Complexity:
        """Of the model as it was exported, which may have merged its batch norms into other layers."""
        codeword_shape = self.pair.codeword_shape  # the pair has checked the shapes
        ue_weights, ue_macc = size_of(self.model["encoder"], self.tensor_shape)
        bs_weights, bs_macc = size_of(self.model["decoder"], codeword_shape)
        return Complexity(ue_weights + bs_weights, ue_macc, bs_macc)
