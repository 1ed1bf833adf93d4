import math

import numpy as np
import pytest

from feedback import Grid, Panel
from feedback.codecs.entropy import arithmetic, clusters
from feedback.codecs.paths import syntax
from feedback.codecs.paths.space import PathSpace
from feedback.domain import AngularDelay

LAYOUT = syntax.Layout.of(PathSpace(AngularDelay(Grid(64, 1, Panel(32)))), 40)


def rows_of(rng, rings, cells):
    order = sorted(zip(rings, cells, strict=True), key=lambda path: (-int(path[0]).bit_length(), path[1]))
    rows = []
    for ring, cell in order:
        places = [rng.integers(syntax.places(LAYOUT, axis, ring)) for axis in range(2)]
        rows.append([ring, rng.integers(syntax.phases(ring)), cell, *places])
    return np.array(rows, np.int64)


def length_of(rows):
    coder = arithmetic.start(np.zeros(0, np.uint8), arithmetic.COUNT)
    syntax.transcode(coder, LAYOUT, rows, len(rows))
    return arithmetic.information(coder)


def test_uniform_symbols_take_the_logarithm_of_their_number():
    rng, bits = np.random.default_rng(0), np.zeros(math.ceil(100 * math.log2(3)), np.uint8)
    symbols = rng.integers(3, size=100).tolist()
    writer = arithmetic.start(bits, arithmetic.WRITE)
    for symbol in symbols:
        arithmetic.uniform(writer, symbol, 3)
    assert arithmetic.information(writer) == pytest.approx(100 * math.log2(3))
    arithmetic.finish(writer, bits)
    reader = arithmetic.start(bits, arithmetic.READ)
    assert [arithmetic.uniform(reader, 0, 3) for _ in symbols] == symbols


def test_paths_read_back_from_no_more_bits_than_their_information():
    rng = np.random.default_rng(0)
    for count in rng.integers(1, 41, 200):
        rings = (clusters.RINGS ** rng.random(count) ** 3).astype(int) - 1
        rows = rows_of(rng, rings, rng.integers(rng.choice([1, 1020]), size=count) + rng.choice([0, 4]))
        bits = np.zeros(math.ceil(length_of(rows)), np.uint8)
        writer = arithmetic.start(bits, arithmetic.WRITE)
        syntax.transcode(writer, LAYOUT, rows, count)
        arithmetic.finish(writer, bits)
        read = np.zeros((40, 5), np.int64)
        assert syntax.transcode(arithmetic.start(bits, arithmetic.READ), LAYOUT, read, 0) == count
        np.testing.assert_array_equal(read[:count], rows)


def test_any_bits_read_as_paths_inside_the_grid():
    rng = np.random.default_rng(0)
    for ones in np.linspace(0, 1, 200):
        bits, rows = (rng.random(300) < ones).astype(np.uint8), np.zeros((40, 5), np.int64)
        syntax.transcode(arithmetic.start(bits, arithmetic.READ), LAYOUT, rows, 0)
        assert (rows >= 0).all()
        assert (rows[:, syntax.CELL] < 1024).all()
        assert (rows[:, syntax.RING] < clusters.RINGS).all()


def test_a_cluster_takes_fewer_bits_than_scattered_paths():
    rng, rings = np.random.default_rng(0), [0] * 30
    scattered = length_of(rows_of(rng, rings, rng.integers(1024, size=30)))
    clustered = length_of(rows_of(rng, rings, 32 * rng.integers(8, 12, 30) + rng.integers(20, 24, 30)))
    # Among 16 cells instead of 1024, each path has 6 bits less to tell.
    assert 3 < (scattered - clustered) / 30 < 9
