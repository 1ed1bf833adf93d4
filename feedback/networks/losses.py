"""What training minimises, for any runtime."""

import math

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.networks.scale import Ops

SNR_GROUP = 8


def squared_error(ops: Ops, decoded: Tensor, image: Tensor) -> Tensor:
    """[batch]: the mean square of decoded − image, which is the NMSE for an image of mean square 1."""
    flat = (-1, math.prod(image.shape[1:]))
    error = ops.reshape(decoded, flat) - ops.reshape(image, flat)
    return ops.mean(error * error, axis=1)


def sgcs(ops: Ops, decoded: Tensor, image: Tensor, to_subbands: Array) -> Tensor:
    """[batch]: the mean over subbands of |vᴴ v̂|² / (‖v‖² ‖v̂‖²), for images of [batch, beam, tap, re/im].

    to_subbands: the real matrix [tap · re/im, subband · re/im] that turns a beam's taps into its subbands.
    """
    pairs = np.eye(to_subbands.shape[1] // 2, dtype=np.float32)
    add_pairs, times_j = pairs.repeat(2, axis=0), np.kron(pairs, np.array([[0, 1], [-1, 0]], np.float32))

    def by_subband(x: Tensor, matrix: Array) -> Tensor:
        product = ops.matmul(ops.reshape(x, (-1, len(matrix))), matrix)
        return ops.reshape(product, (-1, image.shape[1], matrix.shape[1]))

    def dot(a: Tensor, b: Tensor) -> Tensor:
        return ops.matmul(ops.sum(a * b, axis=1), add_pairs)

    v_hat, v = by_subband(decoded, to_subbands), by_subband(image, to_subbands)
    real, imaginary = dot(v_hat, v), dot(v_hat, by_subband(image, to_subbands @ times_j))
    return ops.mean((real * real + imaginary * imaginary) / (dot(v_hat, v_hat) * dot(v, v) + 1e-9), axis=1)


def batch_loss(ops: Ops, errors: Tensor, floor: float | None) -> Tensor:
    """The mean of `errors`, [batch], or with a floor the mean of log(error + floor) over small groups.

    Neighbours in a batch have like SNRs, so the second is the error in dB, averaged over the SNR range.
    """
    if floor is None:
        return ops.mean(errors)
    groups = ops.reshape(errors, (-1, math.gcd(errors.shape[0], SNR_GROUP)))
    return ops.mean(ops.log(ops.mean(groups, axis=1) + floor))


def loss_db(loss: float, floor: float | None) -> float:
    """A value of `batch_loss` in dB."""
    return 10 * (math.log10(max(loss, 1e-30)) if floor is None else loss / math.log(10))
