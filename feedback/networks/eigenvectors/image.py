"""One layer's eigenvectors as a network's image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from functools import cached_property
from typing import Any

import numpy as np

from feedback.arrays import Array, Tensor, unit_norm
from feedback.domain import AngularDelay
from feedback.link import Grid, Link
from feedback.messages import Estimate
from feedback.networks import losses
from feedback.networks.eigenvectors.broadside import Turns
from feedback.networks.measuring import real_form
from feedback.networks.scale import Ops
from feedback.numerics import subbands

PHASE_ROUNDS = 5
STRONG_ENTRY = 0.7
"""Phases are fitted to the entries whose power is above about this many times the mean."""


class EigenvectorImage:
    """A `Representation`: a layer's eigenvector in each subband as [beam, delay tap], judged by its SGCS.

    turns: if given, all layers are turned so that the first one's strongest beam points to broadside.
    trained_layers: the layer, from 0, that each training sample in turn contributes.
    """

    beam_axes: tuple[int, ...] = (0,)
    domain: AngularDelay | None = None

    def __init__(
        self, link: Link, taps: int | None, turns: Turns | None, trained_layers: Sequence[int]
    ) -> None:
        self._link, self.turns, self._trained_layers = link, turns, trained_layers
        self.layers = link.layers
        self._taps = min(taps or subbands.delay_span(link), link.subbands)
        self.shape = (link.grid.tx, self._taps, 2)
        self.same_size = AngularDelay(Grid(link.subbands, 1, link.grid.panel), self._taps)
        """The domain of a channel that has the subbands as its tones, and one receive antenna."""

    @cached_property
    def _to_beams(self) -> Array:
        """[tx, beam], unitary."""
        return np.ascontiguousarray(self.same_size.tx_rows.T)

    @cached_property
    def _to_taps(self) -> Array:
        """[subband, tap], with orthonormal columns."""
        return subbands.delay_basis(self._link, self._taps)

    def layer_images(self, h: Array) -> tuple[Array, Array]:
        """Each sample's turn, [batch], and the images of the link's layers, [batch · layer, *shape]."""
        return next(self.layer_images_by_turn(h, 1))

    def layer_images_by_turn(self, h: Array, count: int) -> Iterator[tuple[Array, Array]]:
        """`layer_images` with each of up to `count` beams at broadside, from the strongest."""
        for turn, vectors in self._turned(h, self.layers, count):
            yield turn, self._images(vectors.reshape(-1, *vectors.shape[2:]))

    def image(self, h: Array, place: int = 0) -> Array:
        """For training: one layer of each sample, going round `trained_layers` from that place."""
        layers = np.take(self._trained_layers, place + np.arange(len(h)), mode="wrap")
        _, vectors = next(self._turned(h, max(self._trained_layers) + 1, 1))
        return self._images(vectors[np.arange(len(h)), layers])

    def first_layer_image(self, h: Array) -> Array:
        """For the validation scores, which are then those of `sgcs`."""
        _, vectors = next(self._turned(h, 1, 1))
        return self._images(vectors[:, 0])

    def realigned(self, images: Array, references: Array) -> Array:
        """The images, flat or not, with each subband's phase moved to that of its reference."""
        beams, reference_beams = (self._by_subband(self._complex(x)) for x in (images, references))
        return self._by_tap(subbands.aligned(beams, reference_beams))[..., None].view(np.float32)

    def estimate(self, image: Array, turn: Array | None = None) -> Estimate:
        """image: those of every layer, flat or not. turn: [batch], if there are turns."""
        by_port = self._by_subband(self._complex(image)).reshape(-1, self.shape[0]) @ self._to_beams.conj().T
        vectors = by_port.reshape(-1, self.layers, self._link.subbands, self.shape[0])
        if self.turns and turn is not None:
            vectors *= self.turns.steering(turn)[:, None, None]
        return subbands.as_estimate(vectors)

    def error(self, ops: Ops, decoded: Tensor, image: Tensor) -> Tensor:
        """1 − SGCS. The beams are orthonormal, so only the taps need to be undone."""
        return 1 - losses.sgcs(ops, decoded, image, self._to_judged_subbands)

    def denoised(self, h: Array, link: Link) -> Array:
        """A subband's eigenvectors already average over its tones and antennas."""
        return h

    def image_and_norm(self, h: Array) -> tuple[Array, Array]:
        return self.image(h), np.ones(len(h), np.float32)

    def trained_for(self) -> dict[str, Any]:
        link, found = self._link, dict[str, Any]()
        if link.grid.tone_numbers is not None:
            found["delay_basis"] = AngularDelay(link.grid, 1).trained_for()["delay_basis"]
        panel = list(astuple(link.grid.panel))
        return found | {"panel": panel, "tones": link.subband_tones, "image_taps": self._taps}

    @property
    def image_macc(self) -> int:
        """The UE's real multiply-accumulates for one image, given its eigenvectors."""
        return 4 * self._link.subbands * self.shape[0] * (self.shape[0] + (2 * PHASE_ROUNDS + 1) * self._taps)

    @property
    def macc(self) -> int:
        """The same for a report: the eigenvectors, the turn and each layer's image."""
        turn = 4 * self._link.subbands * self.shape[0] * self.turns.count if self.turns else 0
        return subbands.eigenvector_macc(self._link) + turn + self.layers * self.image_macc

    @cached_property
    def _to_judged_subbands(self) -> Array:
        """[tap · re/im, subband · re/im]. Subbands far finer than the taps resolve are thinned out."""
        stride = max(1, self._link.subbands // (2 * self._taps))
        inverse = self._to_taps[::stride].conj().T
        return real_form(inverse, 2 * inverse.shape[1])

    def _turned(self, h: Array, layers: int, count: int) -> Iterator[tuple[Array, Array]]:
        """Up to `count` turns, [batch], each with the turned eigenvectors, [batch, layer, subband, tx]."""
        vectors = subbands.by_layer(h, replace(self._link, layers=layers))
        if not self.turns:
            yield np.zeros(len(h), np.int64), vectors
            return
        for turn in self.turns.strongest(vectors[:, 0], count).T:
            yield turn, vectors * self.turns.steering(turn).conj()[:, None, None]

    def _complex(self, images: Array) -> Array:
        """[image, beam, tap]."""
        return np.ascontiguousarray(images, np.float32).reshape(-1, *self.shape).view(np.complex64)[..., 0]

    def _images(self, vectors: Array) -> Array:
        """From [image, subband, tx], of norm 1 each.

        A subband's phase is free. Each is first aligned with the wideband direction, and then with the
        image's strong entries, which makes the image sparser. The largest entry is made real and positive.
        """
        beams = (vectors.reshape(-1, self.shape[0]) @ self._to_beams).reshape(vectors.shape)
        g = self._by_tap(subbands.aligned(beams, subbands.wideband(beams)))
        for _ in range(PHASE_ROUNDS):
            power = np.square(g.real) + np.square(g.imag)
            strong = g * (power / (power + np.float32(STRONG_ENTRY / g[0].size)))
            g = self._by_tap(subbands.aligned(beams, self._by_subband(strong)))
        flat = g.reshape(len(g), -1)
        largest = np.take_along_axis(flat, np.abs(flat).argmax(1)[:, None], 1)
        scaled = unit_norm(flat * largest.conj()) * np.float32(math.sqrt(math.prod(self.shape)))
        images: Array = scaled.view(np.float32).reshape(-1, *self.shape)
        return images

    def _by_tap(self, beams: Array) -> Array:
        """[image, subband, beam] to [image, beam, tap]."""
        g: Array = beams.mT.reshape(-1, self._link.subbands) @ self._to_taps
        return g.reshape(len(beams), -1, self._taps)

    def _by_subband(self, g: Array) -> Array:
        """The adjoint of `_by_tap`."""
        beams: Array = g.reshape(-1, self._taps) @ self._to_taps.conj().T
        return beams.reshape(len(g), -1, self._link.subbands).mT
