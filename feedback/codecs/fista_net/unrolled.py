"""What the codecs built of FISTA-Nets share. On a CPU they run on the kernel, and on a GPU under Keras."""

import math
from abc import abstractmethod
from functools import cached_property, partial
from typing import Any

import numpy as np

from feedback.arrays import Array, ceil_div
from feedback.codecs.fista_net import cost, principal_start, sizes
from feedback.codecs.fista_net.networks import UnrolledNetworks
from feedback.codecs.fista_net.settings import SMALL_IMAGE_REALS, UnrolledSettings
from feedback.codecs.fista_net.stages import Form, Net, Weights, first_stages
from feedback.link import Link
from feedback.networks import measuring
from feedback.networks.codec import NetworkCodec
from feedback.networks.runtimes import device
from feedback.networks.scale import FIRST_GAIN
from feedback.networks.training.learner import Images, Learner, Objective
from feedback.networks.training.recipe import SHARD
from feedback.numerics.fine_grid import FineGrid
from feedback.numerics.threads import cores, map_chunks
from feedback.settings import InputError
from feedback.storage.shapes import check_shapes

DECODED_REALS = 2**16
"""A core decodes about this many real values of images at a time."""


class UnrolledCodec(NetworkCodec):
    """A subclass names its weights, starts them from data, and makes an encoder and a decoder of them."""

    noise_aware = trains_with_xla = True

    def __init__(self, settings: UnrolledSettings, link: Link) -> None:
        super().__init__(settings, link)
        domain = self.representation.domain
        self.oversampling = settings.oversampling_in(domain, self.values)
        self.stages = settings.stages_at(self.oversampling)
        self.fine_grid = FineGrid.of(domain, self.oversampling) if domain else FineGrid(self.image_size)

    @abstractmethod
    def nets(self) -> dict[str, Net]:
        """Each FISTA-Net, by the prefix of its weights' names."""

    @abstractmethod
    def other_shapes(self) -> dict[str, tuple[int, ...]]:
        """The trained weights outside the stages and the scale restorer."""

    @abstractmethod
    def start_from(self, images: Array) -> dict[str, Array]:
        """The first values of the weights in `other_shapes`, and each FISTA-Net's layout."""

    @abstractmethod
    def networks_in(self, form: Form, weights: Weights) -> UnrolledNetworks:
        """The encoder and the decoder with these weights."""

    def divide_values(self, share: float) -> tuple[int, int]:
        """The values of two codewords, the first taking about `share` of them."""
        if self.values < 2:
            raise InputError(f"two codewords need two values; use a ratio of 2/{self.reals} or more")
        first = min(max(1, round(share * self.values)), self.values - 1)
        return first, self.values - first

    def trained_shapes(self) -> dict[str, tuple[int, ...]]:
        stage = sizes.stage_shapes()
        stacks = {prefix + name: (self.stages, *stage[name]) for prefix in self.nets() for name in stage}
        return stacks | self.other_shapes() | {"gain": (len(FIRST_GAIN),)}

    def layout_shapes(self) -> dict[str, tuple[int, ...]]:
        return {f"{prefix}layout": (net.reals,) for prefix, net in self.nets().items()}

    def parameters(self) -> int:
        return sum(map(math.prod, self.trained_shapes().values()))

    def stages_macc(self) -> int:
        return self.stages * sum(sizes.stage_macc(net.reals, net.values) for net in self.nets().values())

    def start_from_components(self, images: Array) -> dict[str, Array] | None:
        """As `start_from`, with `principal_start`'s encoder; None where that does not suit the images."""
        return None

    def first_weights(self, images: Images) -> dict[str, Array]:
        """A small image trains long enough to find its own encoder, which is then often the better one."""
        sample, rng = images(measuring.SAMPLES), np.random.default_rng(0)
        linear = self.start_from_components(sample) if self.reals > SMALL_IMAGE_REALS else None
        weights = linear or self.start_from(sample)
        weights["gain"] = np.array(principal_start.RESTORER_GAIN if linear else FIRST_GAIN, np.float32)
        for prefix in self.nets():
            stages = first_stages(self.stages, rng)
            if linear:
                stages = principal_start.as_linear_decoder(stages)
            weights |= {prefix + name: stack for name, stack in stages.items()}
        return weights

    def networks(self) -> tuple[Any, Any]:
        from feedback.codecs.fista_net.layers import UnrolledDecoder
        from feedback.networks.layers import LinearEncoder

        decoder = UnrolledDecoder(self.networks_in, self.trained_shapes(), self.layout_shapes())
        return LinearEncoder(decoder.matrix), decoder

    def initialise(self, network: Any, images: Images) -> None:
        network.assign(self.first_weights(images))

    def learner(self, objective: Objective) -> Learner:
        if device.gpu() or objective.recipe.paper:
            return super().learner(objective)
        from feedback.networks.runtimes.numpy_learner import NumpyLearner

        networks = partial(self.networks_in, _kernel_form())
        return NumpyLearner(
            networks, self.trained_shapes(), self.layout_shapes(), self.first_weights, objective
        )

    def training_minutes(self) -> float:
        if self.recipe.paper:
            return super().training_minutes()
        seconds = cost.training_s(self.recipe, self.complexity(), self.stages_macc(), self.link.grid.entries)
        return seconds / 60

    def trained_for(self) -> dict[str, Any]:
        stages = self.settings.stages_at(self.oversampling)
        return super().trained_for() | {"oversampling": self.oversampling, "stages": stages}

    def export(self, weights: dict[str, Array]) -> dict[str, Array]:
        return super().export(weights) | {"matrix": self.networks_in(_kernel_form(), weights).matrix}

    def load(self, arrays: dict[str, Array]) -> None:
        super().load(arrays)
        steps = arrays.get(f"{next(iter(self.nets()))}step")
        self.stages = self.settings.stages_at(self.oversampling) if steps is None else steps.size
        matrix = {"matrix": (math.prod(self.input_shape), self.values)}
        check_shapes(arrays, {**self.trained_shapes(), **self.layout_shapes(), **matrix})
        vars(self).pop("_on_kernel", None)

    def encode_input(self, inputs: Array) -> Array:
        values: Array = inputs.reshape(len(inputs), -1) @ self.arrays["matrix"]
        return values

    @cached_property
    def _on_kernel(self) -> UnrolledNetworks:
        return self.networks_in(_kernel_form(), self.arrays)

    def decode_image(self, values: Array, noise_var: Array) -> Array:
        if device.gpu():
            return super().decode_image(values, noise_var)
        networks, shards_a_core = self._on_kernel, ceil_div(len(values), SHARD * cores())
        shards = max(1, min(shards_a_core, DECODED_REALS // (SHARD * 2 * self.fine_grid.entries)))
        return map_chunks(
            lambda *codewords: networks.decode(*codewords)[0], SHARD * shards, values, noise_var
        )


def _kernel_form() -> Form:
    from feedback.codecs.fista_net.kernel.form import KernelForm

    return KernelForm()
