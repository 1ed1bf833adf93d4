import numpy as np
import pytest

from feedback.link import Grid, Panel
from feedback.numerics.phasors import phasor
from linksim.channels.cdl import Cdl, CdlSettings
from linksim.channels.mmwave import MmWave, MmWaveSettings
from linksim.channels.synthesis import Multipath, Tones
from linksim.streams import Streams, complex_normal


def relative_error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def turned(delay_s, tones):
    return np.exp(
        -2j * np.pi * delay_s[..., None] * (np.arange(tones.count) - tones.count // 2) * tones.spacing_hz
    )


@pytest.mark.parametrize("count", [1, 7, 52, 3276])
def test_paths_equal_their_defining_sum_even_after_an_hour(count):
    rng, tones = np.random.default_rng(0), Tones(count, 30e3)
    grid = Grid(count, rx=6, panel=Panel(columns=5, rows=3, polarisations=2))
    has_tap = (rng.random((6, 4)) < 0.6) | (np.arange(4) == 1)
    gain, turns = complex_normal(rng, (2, 2, 6, 4, 5)) * has_tap[..., None], rng.random((3, 6, 4, 5))
    doppler_hz, delay_s = rng.normal(0, 100, (6, 4, 5)).astype(np.float32), rng.uniform(0, 5e-6, (6, 4))
    ue, column, row = (
        np.exp(2j * np.pi * t[..., None] * np.arange(n)) for t, n in zip(turns, (3, 5, 3), strict=True)
    )
    listed = gain[:, :, has_tap], phasor(turns[:, has_tap]), doppler_hz[has_tap]
    for time_s in (0.0, 3600.001):
        shifted = gain * np.exp(2j * np.pi * doppler_hz.astype(float) * time_s)
        by_tap = np.einsum("abltm,ltmk,ltmc,ltmr->ltakbcr", shifted, ue, column, row).reshape(6, 4, -1)
        expected = (turned(delay_s, tones).mT @ by_tap).reshape(2, 3, *grid.shape)
        got = Multipath(*listed, has_tap, delay_s, grid, tones, users=3).at(time_s)
        assert got.dtype == np.complex64
        assert relative_error(got, expected) < 1e-5


@pytest.mark.parametrize("paths", [10, 700])
@pytest.mark.parametrize("count", [131, 1024])
def test_few_and_many_paths_of_any_delay_equal_their_defining_sum(paths, count):
    rng, tones = np.random.default_rng(0), Tones(count, 20e3)
    gain, delay_s = complex_normal(rng, (3, 3 * paths)), rng.uniform(-1e-5, 2e-4, 3 * paths)
    row = np.sort(rng.choice([0, 1, 3], 3 * paths))
    expected = np.einsum(
        "ap,pk,pr->rka", gain, turned(delay_s, tones), row[:, None] == np.arange(4), optimize=True
    )
    assert relative_error(tones.sum_paths(gain, delay_s, row, 4), expected) < 1e-5


def test_mmwave_has_unit_power_and_one_rank_for_each_path():
    model = MmWave(MmWaveSettings(paths=3, users=16))
    h = model.draw(Streams(0), 0).at(0)
    assert np.mean(np.abs(h) ** 2) == pytest.approx(1, abs=0.05)
    assert np.median(np.linalg.matrix_rank(h[:, 0, 0], 1e-3)) == 3


def test_256_ports_by_3276_tones_come_in_small_blocks():
    model = Cdl(CdlSettings(subcarriers=3276, spacing_khz=30.0, columns=16, rows=8))
    h = model.draw(Streams(0), 0).at(0)
    assert h.shape == (2, 1, 3276, 4, 256)
    assert np.mean(np.abs(h) ** 2) == pytest.approx(1, abs=0.3)
