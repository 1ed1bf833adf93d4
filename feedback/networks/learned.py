"""The base of codecs that are an encoder and a decoder trained through the uplink, in any runtime."""

import math
from abc import abstractmethod
from dataclasses import astuple, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from feedback.arrays import Array, ceil_div, energy, unit_norm
from feedback.codec import AnalogSettings, Complexity, TrainedCodec
from feedback.domain import AngularDelay
from feedback.fitting import Fitted, Training, channel_batches
from feedback.link import Link
from feedback.messages import Estimate, Received, Report, ReportFormat
from feedback.networks.eigenvectors.broadside import Turns
from feedback.networks.eigenvectors.image import EigenvectorImage
from feedback.networks.eigenvectors.report import AnalogReport, LayerReport, affordable_turns
from feedback.networks.eigenvectors.statistics import CodewordStatistics
from feedback.networks.representations import ChannelImage, Representation
from feedback.networks.training.images import place_in_round
from feedback.networks.training.learner import Learner, Objective
from feedback.networks.training.recipe import Recipe, TrainingSettings
from feedback.networks.training.trainer import Task, Trainer, sgcs_score
from feedback.networks.training.uplinks import AnalogUplink, ShorteningUplink, TrainingUplink
from feedback.numerics.pilot_noise import is_silent
from feedback.settings import AnyCase, InputError
from feedback.storage.shapes import check_shapes

LARGEST_ENCODER = 2**27
STATISTICS_SAMPLES, STATISTICS_ENTRIES = 4096, 2**22  # in all, and of the channels drawn at once
LARGEST_VALUE, LARGEST_NOISE_VAR = 1e4, 1e8  # beyond these a value says nothing, and squares would overflow


class NetworkSettings(AnalogSettings):
    """The keys of a codec that is a neural network."""

    input: Annotated[Literal["channel", "eigenvectors"], AnyCase] = "channel"
    """What is sent. The subbands' `eigenvectors` give no NMSE, but often far better precoders."""
    broadside: bool = True
    """With `eigenvectors`: turns the strongest beam to broadside, and sends that turn within the report."""
    taps: int | None = Field(None, ge=1, le=4096)
    """DFT delay taps kept; by default the data's own number, or else every delay that can hold a path."""
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    """How the network is trained."""


class LearnedCodec(TrainedCodec):
    """Joins a representation and the trainer. A runtime adds `learner`, `encode_input` and `decode_image`.

    An image is [batch, rows, columns, re/im], and a codeword is [batch, `values`]. The networks see each of
    either scaled to a mean square of 1 (a codeword before its noise), whatever the uplink did. With
    eigenvectors, each layer has an image and a codeword of its own, and all pass through the same networks.
    """

    Settings: ClassVar[type[NetworkSettings]] = NetworkSettings

    error_floor: ClassVar[float] = 1e-7
    """The `fast` recipe minimises log(NMSE + this), so it spends little on errors that are well below it."""

    serves_all_ranks: bool = False
    """With eigenvectors, whether the decoder can do with the start of a codeword: it gets zeros for the rest,
    with the noise variance `scale.UNSENT`. One set of weights then serves every rank, and a tight budget."""

    def __init__(self, settings: Any, link: Link) -> None:
        super().__init__(settings, link)
        self.adapts_to_rank = settings.input == "eigenvectors"
        self.trains_through_uplink = settings.training.peak_limit_db is None
        self.ranks = self._ranks_served()
        self.representation = self.new_representation()
        self.domain, self.image_shape = self.representation.domain, self.representation.shape
        self.image_size, self.reals = self.image_shape[:2], math.prod(self.image_shape)
        self.input_shape: tuple[int, ...] = self.image_shape
        self._layered: tuple[EigenvectorImage, LayerReport] | None = None
        if isinstance(image := self.representation, EigenvectorImage):
            self._layered = image, self.new_report(image)
            self.domain = image.same_size  # users size their networks by it
        self.values: int = self._layered[1].codeword_values if self._layered else self.report_values()
        if self.reals * self.values > LARGEST_ENCODER:
            raise InputError(
                f"a dense encoder from {self.reals:,} to {self.values:,} values has more than "
                f"{LARGEST_ENCODER:,} weights; lower ratio or taps"
            )
        self.recipe: Recipe = settings.training.resolved(self.reals, link.grid.subcarriers > 1)

    def report_values(self) -> int:
        """The ratio is of the channel whatever the input, so that equal ratios cost equal uplink uses."""
        return int(self.settings.values_of(AngularDelay(self.link.grid, self.settings.taps).reals))

    def _ranks_served(self) -> range:
        """Weights for all ranks cover rank 2 wherever it is possible, so most scenarios share them."""
        link = self.link
        if not self.serves_all_ranks:
            return range(link.layers, link.layers + 1)
        return range(1, max(link.max_layers or link.layers, min(2, link.grid.rx, link.grid.tx)) + 1)

    def new_representation(self) -> Representation:
        """What the networks see of a channel."""
        link, settings = self.link, self.settings
        if settings.input == "channel":
            return ChannelImage(AngularDelay.for_codec(link.grid, settings.taps))
        turns = self.new_turns() if settings.broadside else None
        return EigenvectorImage(link, settings.taps, turns, self.trained_layers())

    def new_turns(self) -> Turns | None:
        """The turns to broadside, if the report has room for one."""
        return affordable_turns(self.link, self.report_values())

    def new_report(self, image: EigenvectorImage) -> LayerReport:
        """How the layers' codewords are sent."""
        values, digital = self.report_values(), self.settings.quantizer_bits is not None
        return AnalogReport(values, self.link, self.reals, image.turns, self.serves_all_ranks, digital)

    def trained_layers(self) -> list[int]:
        """The layers that training samples show in turn. Rank 1, where it is served, has three in four."""
        higher = [layer for rank in self.ranks if rank > 1 for layer in range(rank)]
        return [0] * max(1, 3 * len(higher)) * (1 in self.ranks) + higher

    @abstractmethod
    def learner(self, objective: Objective) -> Learner:
        """New networks, with an optimiser."""

    @abstractmethod
    def encode_input(self, inputs: Array) -> Array:
        """The trained encoder: [batch, *`input_shape`] to [batch, value]."""

    @abstractmethod
    def decode_image(self, values: Array, noise_var: Array) -> Array:
        """The trained decoder: twice [batch, value] to images, flat or not."""

    @property
    def format(self) -> ReportFormat:
        return self._layered[1].format if self._layered else ReportFormat(values=self.values)

    def report_complexity(self, parameters: int, encoder_macc: int, decoder_macc: int) -> Complexity:
        """Of a report, from the networks' costs for one image. Eigenvectors add the work of finding them."""
        if not self._layered:
            return Complexity(parameters, encoder_macc, decoder_macc)
        layers, preparation = self.link.layers, self._layered[0].macc
        return Complexity(parameters, preparation + layers * encoder_macc, layers * decoder_macc)

    def image(self, h: Array) -> Array:
        """h: [batch, subcarrier, rx, tx]. Returns its image at a mean square of 1."""
        return self.representation.image(h)

    def encoder_input(self, image: Array) -> Array:
        """What the UE makes of an image before its network: [batch, *`input_shape`]."""
        return image

    def estimated_image(self, h: Array) -> Array:
        """`image` of the UE's estimate, with less pilot noise. It is zero where the UE knows too little."""
        return self.image(self._denoised(h))

    def _denoised(self, h: Array) -> Array:
        return self.representation.denoised(h, self.link) if self.link.estimate_noise_var else h

    def encode(self, h: Array) -> Report:
        """A channel's codeword has as its RMS the norm of the part of H/‖H‖ that the image keeps."""
        if self._layered:
            representation, report = self._layered
            turn, images = representation.layer_images(h)
            return report.assemble(turn, self.encode_input(self.encoder_input(images)))
        image, kept_norm = self.representation.image_and_norm(self._denoised(h))
        values = self.encode_input(self.encoder_input(image)) * (energy(image) > 0)[:, None]
        return Report(values=unit_norm(values) * math.sqrt(self.values) * kept_norm[:, None])

    def decode(self, received: Received) -> Estimate:
        """Only exact values tell that norm. Otherwise the image is taken to keep the whole channel."""
        if self._layered:
            representation, report = self._layered
            received = replace(received, noise_var=np.minimum(received.noise_var, LARGEST_NOISE_VAR))
            turn, values, noise_var = report.read(received, self._statistics)
            return representation.estimate(self._decoded(values, noise_var), turn)
        values, noise_var = received.values, received.noise_var
        norm = (~is_silent(received)).astype(np.float32)[:, None]
        if not received.scaled:
            power = np.maximum(energy(values) / self.values, np.float32(1e-20))[:, None]
            norm *= np.where(noise_var.any(axis=1, keepdims=True), 1, np.sqrt(np.minimum(power, 1)))
            values, noise_var = values / np.sqrt(power), noise_var / power
        image = self._decoded(values, np.minimum(noise_var, LARGEST_NOISE_VAR))
        return self.representation.estimate(image * norm)

    def _decoded(self, values: Array, noise_var: Array) -> Array:
        """Flat images."""
        image = self.decode_image(np.clip(values, -LARGEST_VALUE, LARGEST_VALUE), noise_var)
        return image.reshape(len(values), -1)

    def recipe_on_device(self) -> Recipe:
        """The recipe as it is carried out, which a runtime may fit to its device."""
        return self.recipe

    def training_uplink(self, training: Training) -> TrainingUplink:
        """What lies between the two networks in training."""
        uplink = AnalogUplink(training, self.values, self.recipe.snr_db, self.settings.training.peak_limit_db)
        if self.serves_all_ranks and self._layered and isinstance(report := self._layered[1], AnalogReport):
            return ShorteningUplink(uplink, [report.share_at(rank) for rank in self.ranks])
        return uplink

    def chunk_images(self, h: Array, place: int) -> Array:
        """The images of a chunk of channels. place: where in `trained_layers` the chunk starts."""
        return self._layered[0].image(h, place) if self._layered else self.representation.image(h)

    def task(self, training: Training) -> Task:
        floor, uplink = None if self.recipe.paper else self.error_floor, self.training_uplink(training)
        objective = Objective(self.recipe_on_device(), uplink.send, self.representation.error, floor)
        image, entries = self.representation.image, self.link.grid.entries
        task = Task(objective, uplink, self.chunk_images, image, self.encoder_input, self.reals, entries)
        if not self._layered:
            return task
        first_layer = self._layered[0].first_layer_image
        return replace(task, validation_images=first_layer, any_phase=False, score=sgcs_score)

    def train(self, training: Training) -> Fitted:
        """The learner's weights."""
        return Trainer(self.task(training), training, self.learner).run()

    def fit(self, training: Training) -> Fitted:
        fitted = self.train(training)
        arrays = self.export(fitted.arrays)
        if self._layered:
            self.load(arrays)
            statistics = self._codeword_statistics(training)
            arrays = arrays | dict(zip(statistics.shapes(self.values), astuple(statistics), strict=True))
        return replace(fitted, arrays=arrays)

    def _codeword_statistics(self, training: Training) -> CodewordStatistics:
        samples = min(STATISTICS_SAMPLES, self.recipe.samples)
        size = ceil_div(STATISTICS_ENTRIES, self.link.grid.entries)
        chunks = zip(range(0, samples, size), channel_batches(training, 0, samples, size), strict=True)
        images = np.concatenate([self.chunk_images(h, place_in_round(first, size)) for first, h in chunks])
        return CodewordStatistics.fit(self.encode_input(self.encoder_input(images)))

    def export(self, weights: dict[str, Array]) -> dict[str, Array]:
        """The arrays to store of a learner's weights. The codewords' statistics start as zeros."""
        shapes = CodewordStatistics.shapes(self.values) if self._layered else {}
        statistics = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        return weights | statistics | {"sizes": self._sizes}

    def trained_for(self) -> dict[str, Any]:
        ranks = {"ranks": list(self.ranks)} if self._layered else {}
        return super().trained_for() | self.representation.trained_for() | ranks

    @property
    def _sizes(self) -> Array:
        return np.array([*self.image_shape[:2], self.values])

    def load(self, arrays: dict[str, Array]) -> None:
        if np.shape(arrays.get("sizes", ())) != (3,):
            raise InputError("the weights are not a network's; name a file that was made for this codec")
        if not np.array_equal(arrays["sizes"], self._sizes):
            theirs, ours = ("{}×{} entries and {} values".format(*s) for s in (arrays["sizes"], self._sizes))
            raise InputError(
                f"the weights are for {theirs}, but this scheme has {ours}; "
                "use the antennas, taps and ratio that they were made for, or train new ones"
            )
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise InputError("the weights hold NaN or infinity; train or import them again")
        if self._layered:
            shapes = CodewordStatistics.shapes(self.values)
            check_shapes(arrays, shapes)
            self._statistics = CodewordStatistics(*(arrays[name] for name in shapes))
        self.arrays = arrays
