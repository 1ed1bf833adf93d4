"""The transformer's encoder and decoder.

Each is a stack of pre-norm blocks of self-attention and a gated feed-forward layer (Vaswani et al., 2017;
Shazeer, 2020), with a dense layer between it and the codeword. A stack puts out a gain and an offset for each
entry of its image. Both start near zero, so the untrained pair is the linear codec of its dense layers.
"""

from typing import Any

from feedback.arrays import Tensor
from feedback.codecs.transformer.sizes import Sizes
from feedback.networks.runtimes.backend import keras, ops
from feedback.networks.scale import noise_level

LEAST_POWER = 0.05
"""The logarithm of an entry's power sees no difference well below this. The mean power is 2."""
FIRST_GAINS = {"embedding": 0.5, "attention_out": 0.3, "feed_out": 0.3, "head": 0.02}
HEAD_GAIN = 0.25


class Side(keras.layers.Layer):  # type: ignore[misc]
    """What the two sides share. Images are held as tokens, [batch, token, entry · re/im]."""

    def __init__(self, sizes: Sizes, blocks: int) -> None:
        super().__init__()
        self.sizes = sizes
        self.named = {name: self._new_weight(name, shape) for name, shape in sizes.shapes(blocks).items()}
        self.deviation = self.add_weight((sizes.values,), "ones", trainable=False, name="deviation")
        self.built = True

    def _new_weight(self, name: str, shape: tuple[int, ...]) -> Any:
        first = keras.initializers.RandomNormal(stddev=FIRST_GAINS.get(name, 1) / shape[-2] ** 0.5)
        return self.add_weight(shape, first, name=name)

    def refined(self, x: Tensor, cue: Tensor) -> Tensor:
        """The image x after the blocks. cue: [batch, 1], a number that they are told."""
        sizes, weights = self.sizes, {name: ops.convert_to_tensor(each) for name, each in self.named.items()}
        pairs = ops.reshape(x, (-1, sizes.tokens, sizes.entries, 2))
        log_power = ops.log(ops.square(pairs[..., 0]) + ops.square(pairs[..., 1]) + LEAST_POWER)
        stream = _dense(ops.concatenate([x, log_power], axis=-1), weights["embedding"]) + weights["position"]
        stream = stream + ops.expand_dims(ops.matmul(cue, weights["noise_embedding"]), 1)
        stacks = [weights[name] for name in ("attention_in", "attention_out", "feed_in", "feed_out")]
        for attention_in, attention_out, feed_in, feed_out in zip(*map(ops.unstack, stacks), strict=True):
            stream = stream + _dense(
                self._attention(_dense(_normalised(stream), attention_in)), attention_out
            )
            gate, content = ops.split(_dense(_normalised(stream), feed_in), 2, axis=-1)
            stream = stream + _dense(ops.relu(gate) * content, feed_out)
        change = HEAD_GAIN * _dense(stream, weights["head"])
        gain = 2 * ops.sigmoid(2 * change[..., : sizes.entries])
        return ops.reshape(pairs * gain[..., None], (-1, *x.shape[1:])) + change[..., sizes.entries :]

    def _attention(self, projections: Tensor) -> Tensor:
        """[batch, token, query/key/value · width] to [batch, token, width]."""
        tokens, heads, width = self.sizes.tokens, self.sizes.heads, self.sizes.width
        by_head = ops.reshape(projections, (-1, tokens, 3, heads, width // heads))
        query, key, value = ops.unstack(ops.transpose(by_head, (2, 0, 3, 1, 4)))
        shares = ops.softmax(ops.matmul(query, ops.swapaxes(key, 2, 3)) * (heads / width) ** 0.5)
        return ops.reshape(ops.swapaxes(ops.matmul(shares, value), 1, 2), (-1, tokens, width))


class Encoder(Side):
    """From images to values, which start with a variance of 1."""

    def call(self, images: Tensor) -> Tensor:
        x = self.sizes.as_tokens(ops, images)
        centred = self.refined(x, ops.zeros_like(x[:, 0, :1])) - self.named["mean"]
        return ops.matmul(ops.reshape(centred, (-1, self.sizes.reals)), self.named["dense"]) / self.deviation


class Decoder(Side):
    """From values and their noise variances to flat images."""

    def call(self, inputs: list[Tensor]) -> Tensor:
        values, noise_var = inputs
        flat = ops.matmul(values * self.deviation, ops.transpose(self.named["dense"]))
        x = ops.reshape(flat, (-1, self.sizes.tokens, 2 * self.sizes.entries)) + self.named["mean"]
        return self.sizes.as_flat_images(ops, self.refined(x, 2 * noise_level(ops, noise_var) - 1.5))


def _dense(x: Tensor, matrix: Tensor) -> Tensor:
    """One product over all tokens, which every backend does fastest."""
    product = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), matrix)
    return ops.reshape(product, (-1, x.shape[1], matrix.shape[1]))


def _normalised(x: Tensor) -> Tensor:
    return x * ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + 1e-4)
