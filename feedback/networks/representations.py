"""What a network sees of a channel, and how its output becomes the BS's estimate."""

import math
from dataclasses import astuple
from typing import Any, Protocol

import numpy as np

from feedback.arrays import Array, Tensor, energy, unit_norm
from feedback.domain import AngularDelay
from feedback.link import Link
from feedback.messages import Estimate
from feedback.networks import losses
from feedback.networks.scale import Ops
from feedback.numerics.pilot_noise import denoised


class Representation(Protocol):
    """An image is [batch, rows, columns, re/im], float32, with a mean square of 1."""

    shape: tuple[int, int, int]
    """Of one image."""
    beam_axes: tuple[int, ...]
    """The axes, of rows and columns, that run over beams and so wrap around."""
    domain: AngularDelay | None
    """The delay taps in which `nmse_domain_db` is taken, if the estimate is a channel."""

    def denoised(self, h: Array, link: Link) -> Array:
        """The UE's noisy estimate h with less pilot noise, at any scale."""

    def image_and_norm(self, h: Array) -> tuple[Array, Array]:
        """`image(h)`, and [batch]: the norm of what it keeps of H/‖H‖, before it is scaled."""

    def trained_for(self) -> dict[str, Any]:
        """What makes other images of the same size, as JSON values."""

    def image(self, h: Array) -> Array:
        """h: [batch, subcarrier, rx, tx]."""

    def estimate(self, image: Array) -> Estimate:
        """What a decoder's output means. The image may be flat."""

    def error(self, ops: Ops, decoded: Tensor, image: Tensor) -> Tensor:
        """[batch]: the error that training minimises, from 0 for a perfect output to 1 for a zero one."""


class ChannelImage:
    """The whole channel in the angular-delay domain, judged by its NMSE."""

    def __init__(self, domain: AngularDelay) -> None:
        self._domain = domain
        self.domain: AngularDelay | None = domain
        self.shape, self.beam_axes = (*domain.shape, 2), tuple[int, ...](domain.beam_axes)

    def denoised(self, h: Array, link: Link) -> Array:
        noisy = self._domain.forward(link.direction(h))
        return self._domain.inverse(denoised(noisy, link.direction_noise_var(h)))

    def image_and_norm(self, h: Array) -> tuple[Array, Array]:
        kept = self._domain.to_image(h)
        image = unit_norm(kept) * math.sqrt(self._domain.reals)
        if self._domain.taps == self._domain.grid.subcarriers:
            return image, np.ones(len(h), np.float32)
        whole = energy(h)
        return image, np.sqrt(energy(kept) / np.where(whole > 0, whole, 1))

    def trained_for(self) -> dict[str, Any]:
        domain = self._domain
        return domain.trained_for() | {
            "first_tap": domain.first_tap,
            "panel": list(astuple(domain.grid.panel)),
        }

    def image(self, h: Array) -> Array:
        return self.image_and_norm(h)[0]

    def estimate(self, image: Array) -> Estimate:
        return Estimate(channel=self._domain.from_image(image / math.sqrt(self._domain.reals)))

    def error(self, ops: Ops, decoded: Tensor, image: Tensor) -> Tensor:
        return losses.squared_error(ops, decoded, image)
