"""The base of codecs that are an encoder and a decoder trained elsewhere, in any runtime."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from feedback.arrays import Array, energy
from feedback.codec import AnalogSettings, TrainedCodec
from feedback.domain import AngularDelay
from feedback.fitting import Fitted, Training, channel_batches
from feedback.link import Link
from feedback.messages import Estimate, Received, Report, ReportFormat
from feedback.networks.pretrained.calibration import SAMPLES, Calibration, calibrate
from feedback.networks.pretrained.convention import csinet_domain, csinet_images
from feedback.networks.pretrained.pair import Network, Pair
from feedback.networks.shapes import check_codewords
from feedback.numerics.pilot_noise import denoised, is_silent
from feedback.settings import AnyCase, InputError, Ratio
from feedback.storage.weights import arrays_digest

MODEL_PREFIX = "model/"
CHANNELS_AT_ONCE = 64


class PretrainedSettings(AnalogSettings):
    """The keys of a codec that was trained elsewhere."""

    ratio: Ratio | None = None  # type: ignore[assignment]
    """The model decides how many values are sent. If a ratio is given, it must agree."""
    convention: Annotated[Literal["csinet"], AnyCase] = "csinet"
    """Under `csinet` an image is [batch, re/im, angle, tap] in [0, 1], centred on 0.5."""
    taps: int | None = Field(None, ge=1, le=4096)
    """The delay taps of the model's images; by default the data's own number, or else the tones up to 32."""
    input_gain: Annotated[float, Field(gt=0, le=1e6)] | Annotated[Literal["peak"], AnyCase] | None = None
    """An image is 0.5 plus this times H/‖H‖, or with `peak` reaches 0.5 from 0.5, as CsiNet's data do. By
    default it is `peak`, unless another gain is more than 1 dB better on training channels."""


class PretrainedCodec(TrainedCodec):
    """A runtime adds `read_model` and `open_model`. `fit` leaves the model as it is, and calibrates it.

    The model is stored with its calibration, and both are matched by the model's content. So a changed model
    never meets an old calibration or result, and workers need no access to its files.
    """

    Settings: ClassVar[type[PretrainedSettings]] = PretrainedSettings
    version = 2
    trains_through_uplink = False
    domain: AngularDelay

    def __init__(self, settings: Any, link: Link) -> None:
        super().__init__(settings, link)
        self.domain = csinet_domain(link.grid, settings.taps)
        self.tensor_shape = (2, *self.domain.shape)

    @abstractmethod
    def read_model(self) -> dict[str, Array]:
        """All that the user's files hold of the two networks."""

    @abstractmethod
    def open_model(self, model: dict[str, Array]) -> tuple[Network, Network]:
        """The encoder and the decoder, from what `read_model` gave."""

    @cached_property
    def model(self) -> dict[str, Array]:
        """What `read_model` gave, or what was stored with the calibration."""
        return self.read_model()

    @cached_property
    def pair(self) -> Pair:
        """The two networks, ready to run."""
        pair = Pair(*self.open_model(self.model), self.tensor_shape)
        if self.settings.ratio:
            check_codewords((1, pair.values), 1, self.settings.values_of(self.domain.reals))
        return pair

    @property
    def format(self) -> ReportFormat:
        return ReportFormat(values=self.pair.values)

    def encode(self, h: Array) -> Report:
        if self.link.estimate_noise_var:
            g = denoised(self.domain.forward(self.link.direction(h)), self.link.direction_noise_var(h))
        else:
            g = self._matrices(h)
        return Report(values=self._calibration.encode(self.pair, g))

    def _matrices(self, h: Array) -> Array:
        """The angular-delay matrices of H/‖H‖. They are smaller than H, and so quicker to scale."""
        norm = np.sqrt(energy(h))
        g: Array = self.domain.forward(h) / np.where(norm > 0, norm, 1)[:, None, None]
        return g

    def decode(self, received: Received) -> Estimate:
        g = self._calibration.decode(self.pair, received.values, received.noise_var, received.scaled)
        g[is_silent(received)] = 0
        return Estimate(channel=self.domain.inverse(g))

    def fit(self, training: Training) -> Fitted:
        training.progress(0, "measuring the model's scales")
        batches = channel_batches(training, 0, SAMPLES, CHANNELS_AT_ONCE)
        g = np.concatenate([self._matrices(h) for h in batches])
        self.pair.check_outputs(csinet_images(g[:8]))
        given = self.settings.input_gain
        calibration, nmse_db = calibrate(self.pair, g, math.inf if given == "peak" else given)
        model = {MODEL_PREFIX + name: array for name, array in self.model.items()}
        gain = float(calibration.input_gain)
        recipe = {"samples": SAMPLES, "input_gain": round(gain, 3) if math.isfinite(gain) else "peak"}
        return Fitted(calibration.arrays() | model, recipe, {"training_nmse_db": round(nmse_db, 2)})

    def load(self, arrays: dict[str, Array]) -> None:
        if "norm_table" not in arrays:
            raise InputError("the weights are not a calibration of this model; remove the weights key")
        self._calibration = Calibration.from_arrays(arrays)
        self.model = {
            name.removeprefix(MODEL_PREFIX): array
            for name, array in arrays.items()
            if name.startswith(MODEL_PREFIX)
        }
        vars(self).pop("pair", None)

    def trained_for(self) -> dict[str, Any]:
        return super().trained_for() | self.domain.trained_for() | {"model": arrays_digest(self.model)}
