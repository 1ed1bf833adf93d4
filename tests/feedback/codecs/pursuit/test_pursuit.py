import numpy as np
import pytest

import linksim
from feedback.codecs.entropy import arithmetic
from feedback.codecs.pursuit.codec import Pursuit, PursuitSettings
from feedback.link import Grid, Link, Panel
from feedback.messages import Report
from tests.feedback.moving import Rays, sgcs

LINK = Link(Grid(13, 2, Panel(8, 2, 2)))


def score(h, link, bits, layer=0):
    codec = Pursuit(PursuitSettings(bits=bits), link)
    report = codec.encode(h)
    assert report.bits.shape == (len(h), bits)
    return sgcs(codec.decode(report.intact()), h, link, layer)


def test_one_ray_off_the_grid_is_found_at_any_delay():
    assert score(Rays(LINK.grid, 0, paths=1).at(0), LINK, 40) > 0.999


def test_bits_that_the_channel_does_not_need_stay_zero():
    codec = Pursuit(PursuitSettings(bits=8192), LINK)
    assert not codec.encode(Rays(LINK.grid, 0, paths=1).at(0)).bits[:, 300:].any()


def test_more_bits_are_better_from_one_bit_up():
    h = Rays(LINK.grid, 0, drops=64).at(0)
    scores = [score(h, LINK, bits) for bits in (1, 5, 10, 20, 40, 80, 160, 320, 640)]
    assert scores == sorted(scores)
    assert scores[-1] > 0.98


@pytest.mark.parametrize(
    ("grid", "layers", "subband_tones"),
    [
        (Grid(1, 1, Panel(1)), 1, 1),
        (Grid(1, 5, Panel(7)), 3, 1),
        (Grid(11, 3, Panel(3, 3)), 2, 4),
        (Grid(6, 4, Panel(1, 3, 2)), 4, 6),
        (Grid(100, 2, Panel(4), 24), 1, 1),
    ],
)
def test_every_layer_is_coded_on_any_array(grid, layers, subband_tones):
    link, h = Link(grid, layers, subband_tones), Rays(grid, 0, paths=layers + 1).at(0)
    assert min(score(h, link, 200 * layers + 1, layer) for layer in range(layers)) > 0.95
    assert 0 < score(h, link, 1) <= 1.001


def test_waves_follow_a_delay_across_guard_tones():
    numbers = np.delete(np.arange(20), [5, 10, 11, 15])
    link = Link(Grid(16, 1, Panel(8), tone_numbers=tuple(numbers.tolist())))
    late = np.exp(2j * np.pi * np.linspace(-0.4, 0.4, 9)[:, None] * numbers)
    h = (1 + 0.8 * late[..., None, None] * np.exp(2j * np.arange(8))).astype(np.complex64)
    assert score(h, link, 50) > 0.99


@pytest.mark.parametrize("bits", [3, 30, 300])
def test_any_bits_decode_to_orthonormal_eigenvectors(bits):
    codec = Pursuit(PursuitSettings(bits=bits), Link(LINK.grid, layers=2))
    noise = np.random.default_rng(0).random((200, bits)) < np.linspace(0, 1, 200)[:, None]
    w = codec.decode(Report(bits=noise).intact()).eigenvectors
    np.testing.assert_allclose(w.conj().mT @ w, np.broadcast_to(np.eye(2), (200, 13, 2, 2)), atol=1e-4)


def test_a_writer_knows_when_its_symbols_no_longer_fit():
    writer = arithmetic.start(np.zeros(8, np.uint8), arithmetic.WRITE)
    fitting = []
    for _ in range(50):
        arithmetic.uniform(writer, 3, 4)
        fitting.append(arithmetic.fits(writer))
    assert fitting == [True] * 4 + [False] * 46


@pytest.mark.parametrize(("layers", "bits"), [(1, 140), (2, 250)])
def test_half_the_bits_of_combination_6_give_its_sgcs_on_dense_urban(layers, bits):
    keys = {"drops": 64, "uplink.model": "ideal", "downlink.layers": layers, "schemes.pursuit.bits": bits}
    table = linksim.run("dense-urban", set=keys, sweep={}, only=["pursuit", "etype2-6"]).set_index("scheme")
    for column in ["sgcs", "sgcs_2"][:layers]:
        assert table.loc["pursuit", column] > table.loc["etype2-6", column]
