"""A transformer at the UE and one at the BS, with a quantiser or the analog uplink between them."""

from typing import Any

import numpy as np

from feedback.arrays import Array
from feedback.codec import Complexity
from feedback.codecs.transformer import search
from feedback.codecs.transformer.report import BitReport
from feedback.codecs.transformer.settings import DEFAULT_BITS, TransformerSettings
from feedback.codecs.transformer.sizes import Sizes
from feedback.fitting import Training
from feedback.link import Link
from feedback.messages import Report
from feedback.networks import measuring
from feedback.networks.codec import NetworkCodec
from feedback.networks.eigenvectors.broadside import Turns
from feedback.networks.eigenvectors.image import EigenvectorImage
from feedback.networks.eigenvectors.report import MOST_TURN_SHARE, LayerReport
from feedback.networks.training import quantiser
from feedback.networks.training.learner import Images
from feedback.networks.training.uplinks import HIGHER_RANK_EVERY, TrainingUplink
from feedback.settings import InputError

FEWEST_LAYER_BITS, MOST_BITS = 24, 280
"""Scalable weights cover this span: from a layer's bits at the highest rank to a whole report's."""
TRAINED_PAYLOADS, BEYOND_MOST = 64, 1.4
"""Training draws from this many payloads up to that multiple of the largest, each cut to the largest."""
PRINCIPAL_SAMPLES, PRINCIPAL_REALS = 16384, 2**24


class Transformer(NetworkCodec):
    Settings = TransformerSettings
    settings: TransformerSettings
    noise_aware = trains_with_xla = True

    def __init__(self, settings: TransformerSettings, link: Link) -> None:
        self._bits = None if settings.ratio else settings.bits or DEFAULT_BITS
        self.serves_all_ranks = self._bits is not None
        super().__init__(settings, link)
        rows, columns = self.image_size
        groups = link.grid.panel.polarisations if rows == link.grid.tx else 1
        self._networks = Sizes(groups, rows // groups, columns, settings.width, self.values)

    def new_turns(self) -> Turns | None:
        if self._bits is None:
            return super().new_turns()
        turns = Turns(self.link.grid.panel)
        return turns if 0 < turns.bits <= MOST_TURN_SHARE * self._bits else None

    def new_report(self, image: EigenvectorImage) -> LayerReport:
        if self._bits is None:
            return super().new_report(image)
        self._turn_bits = image.turns.bits if image.turns else 0
        for_layers = self._bits - self._turn_bits
        if for_layers < self.link.layers:
            raise InputError(f"{self._bits} bits cannot carry {self.link.layers} layers; raise bits")
        self._trained_bits = self._payloads(for_layers)
        values = np.count_nonzero(quantiser.widths_for(self._trained_bits.max(), self.reals))
        self._report = BitReport(
            int(values), self.link.layers, for_layers // self.link.layers, self._turn_bits
        )
        return self._report

    def _payloads(self, for_layers: int) -> Array:
        """A layer's bits in training, each as often as it is to be drawn."""
        by_rank = [max(1, for_layers // rank) for rank in self.ranks]
        if not self.settings.scalable:
            return np.array(by_rank[:1] * (HIGHER_RANK_EVERY - 1) * max(1, len(by_rank) - 1) + by_rank[1:])
        most = max(MOST_BITS - self._turn_bits, for_layers)
        # Only the largest payloads train the codeword's last values, so they are drawn more often.
        fewest = min(FEWEST_LAYER_BITS, by_rank[-1])
        payloads = np.linspace(fewest**0.5, (BEYOND_MOST * most) ** 0.5, TRAINED_PAYLOADS) ** 2
        drawn: Array = np.minimum(payloads.round(), most).astype(np.int64)
        return drawn

    def trained_for(self) -> dict[str, Any]:
        if self._bits is None:
            return super().trained_for()
        span = [int(self._trained_bits.min()), int(self._trained_bits.max())]
        return super().trained_for() | {"layer_bits": span, "turn_bits": self._turn_bits}

    def training_uplink(self, training: Training) -> TrainingUplink:
        if self._bits is None:
            return super().training_uplink(training)
        most = int(self._trained_bits.max())
        scored = [most // 5, 2 * most // 5, most] if self.settings.scalable else [most]
        return quantiser.QuantisingUplink(self.values, self._trained_bits, scored)

    @property
    def _searched(self) -> EigenvectorImage | None:
        """The representation, if the UE searches in it."""
        searches = self._bits is not None and self.settings.candidates > 1
        return self._layered[0] if self._layered and searches else None

    def encode(self, h: Array) -> Report:
        if not self._searched:
            return super().encode(h)
        return self._report.assemble(
            *search.best_report(self._searched, self._round_trip, h, self.settings.candidates)
        )

    def _round_trip(self, images: Array) -> tuple[Array, Array]:
        codewords = self.encode_input(images)
        return codewords, self.decode_image(*self._report.as_received(codewords))

    def networks(self) -> tuple[Any, Any]:
        from feedback.codecs.transformer.layers import Decoder, Encoder

        settings, sizes = self.settings, self._networks
        return Encoder(sizes, settings.encoder_blocks), Decoder(sizes, settings.decoder_blocks)

    def initialise(self, network: Any, images: Images) -> None:
        """The pair starts as principal component analysis, or in the analog code as CsiNet does."""
        count = min(PRINCIPAL_SAMPLES, PRINCIPAL_REALS // self.reals, self.recipe.samples)
        tokens = self._networks.as_tokens(np, images(max(count, measuring.SAMPLES)))
        centred = (tokens - tokens.mean(0)).reshape(len(tokens), -1)
        if self._bits is None:
            dense = measuring.first_matrix(centred[: measuring.SAMPLES], self.values)
        else:
            dense = measuring.strongest_axes(centred, self.values)
        deviation = np.maximum(np.std(centred @ dense, axis=0), 1e-3)
        for side in network.encoder, network.decoder:
            side.named["mean"].assign(tokens.mean(0))
            side.named["dense"].assign(dense)
            side.deviation.assign(deviation)

    def complexity(self) -> Complexity:
        sizes, blocks = self._networks, (self.settings.encoder_blocks, self.settings.decoder_blocks)
        encoder, decoder = map(sizes.macc, blocks)
        if image := self._searched:
            turns = min(self.settings.candidates, image.turns.count if image.turns else 1)
            encoder = (turns + search.CORRECTIONS) * (encoder + decoder) + (turns - 1) * image.image_macc
        return self.report_complexity(sum(map(sizes.parameters, blocks)), encoder, decoder)
