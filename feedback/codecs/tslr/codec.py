"""TSLR: two linear encoders and two FISTA-Nets, the second starting from the first one's column space."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from feedback.arrays import Array
from feedback.codec import Complexity
from feedback.codecs.fista_net import principal_start
from feedback.codecs.fista_net.companded import CompandedCodec, CompandedSettings
from feedback.codecs.fista_net.networks import UnrolledNetworks
from feedback.codecs.fista_net.stages import Form, Net, Weights, layout_for
from feedback.codecs.tslr.networks import TslrNetworks, first_encoder
from feedback.link import Link
from feedback.networks import measuring
from feedback.settings import AnyCase

MIXING_SAMPLES = 256
FAINT_START = 3.0


class TslrSettings(CompandedSettings):
    """The two-stage low-rank scheme (Guo, Wang, Li and Xue, 2022)."""

    codec: str = "tslr"
    width: int = Field(4, ge=1, le=64)
    """The columns of H1, each a mixture of the image's. Use no fewer than the rank expected of the image."""
    first_share: float = Field(0.5, gt=0, lt=1)
    """The share of the values spent on H1, which never gets more than it has real values."""
    start: Annotated[Literal["low-rank", "zero"], AnyCase] = "low-rank"
    """Where stage two starts. With `zero` it needs no stage one."""


class Tslr(CompandedCodec):
    Settings = TslrSettings
    settings: TslrSettings

    def __init__(self, settings: TslrSettings, link: Link) -> None:
        super().__init__(settings, link)
        self.width = min(settings.width, self.image_size[1])
        self.first_reals = 2 * self.image_size[0] * self.width
        share = min(settings.first_share, self.first_reals / self.values)
        self.first_values, self.second_values = self.divide_values(share)
        self.low_rank = settings.start == "low-rank"

    def nets(self) -> dict[str, Net]:
        first = Net(self.fine_grid.along(0, self.width), self.first_values)
        return ({"first_": first} if self.low_rank else {}) | {"second_": Net(self.fine_grid, self.values)}

    def other_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {
            "mixing": (self.image_size[1], 2 * self.width),
            "first_matrix": (self.first_reals, self.first_values),
            "second_matrix": (self.reals, self.second_values),
        }
        return shapes | ({"ridge": (2,)} if self.low_rank else {})

    def complexity(self) -> Complexity:
        reals, basis = self.reals, 2 * self.width
        encoder = reals * basis + self.first_reals * self.first_values + reals * self.second_values
        small, large = sorted((basis * self.image_size[1], self.values))
        start = basis * reals * (self.values + 1) + small * small * large + small**3 // 3
        return self.whole_complexity(encoder, self.stages_macc() + start * self.low_rank)

    def start_from(self, images: Array) -> dict[str, Array]:
        # Aligned eigenvectors have a few strong taps, which hold all of their strong beams.
        mixing = self._first_mixing() if self.settings.input == "channel" else self._strongest_mixing(images)
        weights = {"mixing": mixing.view(np.float32)}
        weights["first_matrix"] = measuring.first_matrix(_mixed(images, weights), self.first_values)
        weights["second_matrix"] = measuring.first_matrix(_left_out(images, weights), self.second_values)
        return weights | self._layouts_and_ridge(images, weights, log_misfit=0)

    def start_from_components(self, images: Array) -> dict[str, Array] | None:
        """Q takes the strongest mixtures of columns. The low-rank start would add noise, so it is faint."""
        weights = {"mixing": self._strongest_mixing(images).view(np.float32)}
        first = principal_start.strongest_components(_mixed(images, weights), self.first_values)
        weights["first_matrix"] = measuring.real_form(first.vectors, 2 * len(first.powers))
        if not len(first.powers):
            return None
        second = principal_start.strongest_components(_left_out(images, weights), self.second_values)
        if not principal_start.suffice(second, images):
            return None
        powers = np.concatenate([first.powers, second.powers])
        gains = np.split(principal_start.power_gains(powers, self.values, self.stages), [len(first.powers)])
        weights["first_matrix"] = principal_start.encoder(first, gains[0], self.first_values)
        weights["second_matrix"] = principal_start.encoder(second, gains[1], self.second_values)
        return weights | self._layouts_and_ridge(images, weights, log_misfit=FAINT_START)

    def _layouts_and_ridge(self, images: Array, weights: Weights, log_misfit: float) -> dict[str, Array]:
        rest = {"second_layout": layout_for(images, self.fine_grid, self.representation.beam_axes)}
        if self.low_rank:
            rest["first_layout"] = layout_for(_mixed(images, weights), self.nets()["first_"].grid, (0,))
            rest["ridge"] = np.array([log_misfit, 0], np.float32)
        return rest

    def _strongest_mixing(self, images: Array) -> Array:
        """Q, [column, width], complex: the principal components of the images' rows."""
        rows = images[:MIXING_SAMPLES].reshape(-1, *images.shape[2:])
        strongest = measuring.principal_components(rows)[1][:, : self.width]
        return np.ascontiguousarray(np.pad(strongest, [(0, 0), (0, self.width - strongest.shape[1])]))

    def _first_mixing(self) -> Array:
        """Q, [column, width], complex. It picks a few antennas (or tones), each of which sees every path."""
        columns = self.image_size[1]
        spacing = max(1, min(3, columns // self.width))
        picked = (columns // 2 + spacing * np.arange(self.width)) % columns
        return np.ascontiguousarray(np.fft.ifft(np.eye(columns), norm="ortho")[:, picked], np.complex64)

    def networks_in(self, form: Form, weights: Weights) -> UnrolledNetworks:
        return self.companded(TslrNetworks(form, weights, self.recipe.paper, self.fine_grid, self.low_rank))


def _mixed(images: Array, weights: Weights) -> Array:
    """H1 = H Q, [sample, rows, width, re/im]."""
    first: Array = images.view(np.complex64)[..., 0] @ weights["mixing"].view(np.complex64)
    return first[..., None].view(np.float32)


def _left_out(images: Array, weights: Weights) -> Array:
    """What an orthonormal first encoder does not measure, and so the second should: [sample, reals]."""
    measured, flat = first_encoder(np, weights), images.reshape(len(images), -1)
    rest: Array = flat - flat @ measured @ measured.T
    return rest
