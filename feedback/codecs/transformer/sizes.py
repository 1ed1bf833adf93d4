"""The transformer's weights and costs, known without loading Keras."""

import math
from dataclasses import dataclass

from feedback.arrays import Tensor
from feedback.networks.scale import Ops

HEAD_WIDTH = 32
EXPANSION = 2
"""A feed-forward layer is this many times wider than a token."""


@dataclass(frozen=True)
class Sizes:
    """An image has `groups` · `tokens` rows and `columns` columns. A token holds one row of each group."""

    groups: int
    tokens: int
    columns: int
    width: int
    values: int

    @property
    def entries(self) -> int:
        """The complex entries of a token."""
        return self.groups * self.columns

    @property
    def reals(self) -> int:
        return 2 * self.tokens * self.entries

    @property
    def heads(self) -> int:
        return math.gcd(self.width, max(1, self.width // HEAD_WIDTH))

    def shapes(self, blocks: int) -> dict[str, tuple[int, ...]]:
        """Of one side's trained weights. Matrices are [input, output], with those of the blocks stacked."""
        width, hidden = self.width, EXPANSION * self.width
        return {
            "embedding": (3 * self.entries, width),
            "position": (self.tokens, width),
            "noise_embedding": (1, width),
            "attention_in": (blocks, width, 3 * width),
            "attention_out": (blocks, width, width),
            "feed_in": (blocks, width, 2 * hidden),
            "feed_out": (blocks, hidden, width),
            "head": (width, 3 * self.entries),
            "mean": (self.tokens, 2 * self.entries),
            "dense": (self.reals, self.values),
        }

    def parameters(self, blocks: int) -> int:
        return sum(map(math.prod, self.shapes(blocks).values()))

    def macc(self, blocks: int) -> int:
        """Of one side, for one image."""
        block = (4 + 3 * EXPANSION) * self.width**2 + 2 * self.tokens * self.width
        return self.tokens * (blocks * block + 6 * self.entries * self.width) + self.reals * self.values

    def as_tokens(self, ops: Ops, images: Tensor) -> Tensor:
        """[batch, token, entry · re/im]."""
        by_group = ops.reshape(images, (-1, self.groups, self.tokens, 2 * self.columns))
        return ops.reshape(ops.swapaxes(by_group, 1, 2), (-1, self.tokens, 2 * self.entries))

    def as_flat_images(self, ops: Ops, tokens: Tensor) -> Tensor:
        """The inverse of `as_tokens`."""
        by_token = ops.reshape(tokens, (-1, self.tokens, self.groups, 2 * self.columns))
        return ops.reshape(ops.swapaxes(by_token, 1, 2), (-1, self.reals))
