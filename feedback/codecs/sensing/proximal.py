"""The part of a FISTA iteration that touches every coefficient, in one pass over them."""

import numpy as np
from numba import njit

from feedback.arrays import Array


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def advance(x: Array, y: Array, pull: Array, threshold: Array, momentum: np.float32, moved: Array) -> None:
    """Sets x to soft(y + pull, threshold), and then y to x + momentum · (x − the x before).

    x, y, pull: [batch, 2 · coefficient], float32, with real and imaginary parts side by side.
    threshold: [batch], above 0. moved: [batch], is set to the squared distance from the old y to the new x.
    """
    for row in range(len(x)):
        xs, ys, pulls, tau, distance = x[row], y[row], pull[row], threshold[row], np.float32(0)
        for pair in range(len(xs) // 2):
            re, im = 2 * pair, 2 * pair + 1
            real, imaginary = ys[re] + pulls[re], ys[im] + pulls[im]
            magnitude = np.sqrt(real * real + imaginary * imaginary)
            kept = max(magnitude - tau, np.float32(0)) / max(magnitude, tau)
            real, imaginary = kept * real, kept * imaginary
            distance += (real - ys[re]) ** 2 + (imaginary - ys[im]) ** 2
            ys[re], ys[im] = real + momentum * (real - xs[re]), imaginary + momentum * (imaginary - xs[im])
            xs[re], xs[im] = real, imaginary
        moved[row] = distance
