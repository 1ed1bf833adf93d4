"""The greedy choice of the users who share a subband, compiled with Numba.

The metric of a set of users is Σ weight · rate. Its rates are those that zero forcing would give on the
reported directions V: stream i keeps 1/[(VᴴV)⁻¹]_ii of its gain. Users share the power equally.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from feedback.arrays import Array
from linksim.downlink.kernels import LEAST_LOADING, inverse_cholesky

SNR_GAP = 10 ** (2.0 / 10)
"""The MCS table needs about 2 dB more than Shannon's formula for the same rate."""
HIGHEST_RATE = 7.4
"""Bits per symbol and layer of the highest MCS."""


class Candidates(NamedTuple):
    """What the scheduler knows of each user."""

    directions: Array
    """[user, subband, layer, tx], complex64, unit norm."""
    sinr: Array
    """[user, subband, layer]: what a layer would get if it had all the power."""
    rank: Array
    weight: Array
    """One over the mean throughput; zero for a user who takes no new subbands."""
    queue: Array
    """The user's queue, in bits per symbol of one subband."""
    pairable: Array
    """False where the directions are unknown, so that others cannot avoid them."""
    reserved: Array
    """[user, subband], bool: where the user must be served, with `rank` layers."""
    pairing_factor: Array
    """[users in a subband − 1]: the share of its SINR that each of them is expected to keep."""


class _Streams(NamedTuple):
    """The streams of the subband being filled, followed by those on trial. Arrays start with [stream]."""

    user: Array
    layer: Array
    rate: Array
    cholesky: Array
    inverse: Array
    """L and L⁻¹, where L Lᴴ = VᴴV. A trial adds rows, and leaves the earlier ones as they are."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def fill_sectors(
    bounds: Array, by_sector: Array, users: Candidates, most_users: int, layer_by_layer: bool, layers: Array
) -> Array:
    """Fills `layers`, [subband, user], for the users `by_sector[start:stop]` of each row of `bounds`.

    Users join a subband with all the layers of their rank, or else one layer at a time. Returns `bounds`.
    """
    most = most_users * users.directions.shape[2]
    matrices = np.empty((2, most, most), np.complex128)
    streams = _Streams(
        np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most), matrices[0], matrices[1]
    )
    queue = users.queue.copy()
    for start, stop in bounds:
        members = by_sector[start:stop]
        for subband in range(len(layers)):
            count = _fill_subband(
                users, members, subband, queue, most_users, layer_by_layer, streams, layers[subband]
            )
            for stream in range(count):
                queue[streams.user[stream]] -= streams.rate[stream]
    return bounds


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")
def _fill_subband(
    users: Candidates,
    members: Array,
    subband: int,
    queue: Array,
    most_users: int,
    layer_by_layer: bool,
    streams: _Streams,
    layers: Array,
) -> int:
    """Adds whatever raises the set's metric most, for as long as anything does. Counts the streams."""
    count, paired, metric, can_pair = 0, 0, 0.0, True
    while True:
        best, best_added, best_metric = -1, 0, metric
        for user in members:
            if users.reserved[user, subband] and layers[user] == 0:
                best, best_added = user, users.rank[user]
                break
            has_room = paired == 0 or (paired < most_users and can_pair and users.pairable[user])
            has_data = users.weight[user] > 0 and queue[user] > 0
            if has_data and layers[user] < users.rank[user] and (has_room or layers[user] > 0):
                added = 1 if layer_by_layer else users.rank[user]
                trial = _metric_with(users, subband, streams, layers, count, paired, user, added)
                if trial > best_metric:
                    best, best_added, best_metric = user, added, trial
        if best < 0:
            if count:  # trials have overwritten the rates
                _metric_with(users, subband, streams, layers, count, paired, streams.user[0], 0)
            return count
        metric = _metric_with(users, subband, streams, layers, count, paired, best, best_added)
        count, paired = count + best_added, paired + (layers[best] == 0)
        can_pair &= users.pairable[best]
        layers[best] += best_added


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")
def _metric_with(
    users: Candidates,
    subband: int,
    streams: _Streams,
    layers: Array,
    count: int,
    paired: int,
    user: int,
    added: int,
) -> float:
    """The metric of the first `count` streams, of `paired` users, and `added` more layers of that user."""
    total = count + added
    for new in range(count, total):
        streams.user[new], streams.layer[new] = user, layers[user] + new - count
        direction = users.directions[user, subband, streams.layer[new]]
        for old in range(new + 1):
            other = users.directions[streams.user[old], subband, streams.layer[old]]
            streams.cholesky[new, old] = _inner(direction, other)
    inverse_cholesky(streams.cholesky, total, LEAST_LOADING, streams.inverse, count)
    sharing, metric = paired + (layers[user] == 0), 0.0
    for stream in range(total):
        owner, loss = streams.user[stream], 0.0
        for row in range(stream, total):
            loss += streams.inverse[row, stream].real ** 2 + streams.inverse[row, stream].imag ** 2
        power = users.pairing_factor[sharing - 1] / (sharing * (layers[owner] + added * (owner == user)))
        sinr = power * users.sinr[owner, subband, streams.layer[stream]] / loss
        streams.rate[stream] = min(np.log2(1 + sinr / SNR_GAP), HIGHEST_RATE)
        metric += users.weight[owner] * streams.rate[stream]
    return metric


@njit(cache=True, nogil=True, fastmath=True)
def _inner(a: Array, b: Array) -> complex:
    """aᴴb."""
    real = imag = np.float32(0)
    for i in range(len(a)):
        real += a[i].real * b[i].real + a[i].imag * b[i].imag
        imag += a[i].real * b[i].imag - a[i].imag * b[i].real
    return complex(real, imag)
