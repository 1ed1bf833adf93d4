"""TSLR with the factoring at the UE, which sends the two factors of a truncated SVD."""

import numpy as np
from pydantic import Field

from feedback.arrays import Array
from feedback.codec import Complexity
from feedback.codecs.fista_net.settings import UnrolledSettings
from feedback.codecs.fista_net.stages import Form, Net, Weights, layout_for
from feedback.codecs.fista_net.unrolled import UnrolledCodec
from feedback.codecs.tslr.networks import SIDES, FactorNetworks
from feedback.link import Link
from feedback.networks import measuring
from feedback.numerics.threads import map_rows

ROUNDS = 6


class TslrSvdSettings(UnrolledSettings):
    """Our variant of TSLR, with the factoring at the UE."""

    codec: str = "tslr-svd"
    rank: int = Field(2, ge=1, le=64)
    """The singular values kept, if the image has that many."""


def sparse_factors(g: Array, rank: int) -> Array:
    """The best A Bᵀ for g, [batch, rows, columns], as A above B: [batch, rows + columns, rank].

    A unitary T leaves (A T)(B T̄)ᵀ the same, so it is chosen to make the factors easy to clean: each column as
    sparse as can be (quartimax), the strongest first, and the largest entry of each of A's real and positive.
    """
    rows = g.shape[1]
    u, singular, vh = np.linalg.svd(g, full_matrices=False)
    both = np.concatenate([u[..., :rank], vh[:, :rank].conj().mT], 1) * np.sqrt(singular[:, None, :rank])
    turned = both
    for _ in range(ROUNDS):
        left, _, right = np.linalg.svd(both.conj().mT @ (np.abs(turned) ** 2 * turned))
        turned = both @ (left @ right)
    power = np.sum(np.abs(turned) ** 2, 1, keepdims=True)
    turned = np.take_along_axis(turned, np.argsort(-power, 2), 2)
    peaks = np.take_along_axis(turned, np.abs(turned[:, :rows]).argmax(1)[:, None], 1)
    turned *= np.exp(-1j * np.angle(peaks))
    return np.concatenate([turned[:, :rows], turned[:, rows:].conj()], 1)


class TslrSvd(UnrolledCodec):
    Settings = TslrSvdSettings
    error_floor = 3e-3  # clean factors need no network, so training would chase errors of −40 dB

    def __init__(self, settings: TslrSvdSettings, link: Link) -> None:
        super().__init__(settings, link)
        rows, columns = self.image_size
        self.rank = min(settings.rank, rows, columns)
        self.input_shape = (rows + columns, self.rank, 2)
        self.codewords = self.divide_values(rows / (rows + columns))

    def nets(self) -> dict[str, Net]:
        return {
            side: Net(self.fine_grid.along(axis, self.rank), self.codewords[axis])
            for axis, side in enumerate(SIDES)
        }

    def other_shapes(self) -> dict[str, tuple[int, ...]]:
        sides = zip(SIDES, self.image_size, self.codewords, strict=True)
        return {f"{side}matrix": (2 * size * self.rank, values) for side, size, values in sides}

    def complexity(self) -> Complexity:
        """The SVD is estimated at 4 m n² + 8 n³ complex operations, for the short side n."""
        short, long = sorted(self.image_size)
        svd = 2 * (4 * long * short**2 + 8 * short**3)
        encoder = svd + sum(reals * values for reals, values in self.other_shapes().values())
        return self.report_complexity(
            self.parameters(), encoder, self.stages_macc() + 2 * self.rank * self.reals
        )

    def encoder_input(self, image: Array) -> Array:
        factors = map_rows(lambda g: sparse_factors(g, self.rank), image.view(np.complex64)[..., 0])
        return factors.astype(np.complex64, copy=False)[..., None].view(np.float32)

    def start_from(self, images: Array) -> dict[str, Array]:
        factors, weights = np.split(self.encoder_input(images), [self.image_size[0]], 1), {}
        for axis, side in enumerate(SIDES):
            weights[f"{side}matrix"] = measuring.first_matrix(factors[axis], self.codewords[axis])
            beam_axes = (0,) if axis in self.representation.beam_axes else ()
            weights[f"{side}layout"] = layout_for(factors[axis], self.nets()[side].grid, beam_axes)
        return weights

    def networks_in(self, form: Form, weights: Weights) -> FactorNetworks:
        return FactorNetworks(form, weights, self.recipe.paper, self.fine_grid, self.rank)
