import numpy as np
import pytest

from feedback.link import Grid, Panel
from linksim.channels.cdl import Cdl, CdlSettings
from linksim.channels.cost2100.model import Cost2100, Cost2100Settings
from linksim.channels.mmwave import MmWave, MmWaveSettings
from linksim.channels.synchronisation import TimingEstimator, synchronised
from linksim.streams import Streams, complex_normal

WIFI_TONES = tuple(n + 26 for n in range(-26, 27) if n not in (-21, -7, 0, 7, 21))


def errors(numbers, paths, noise=0.0, antennas=4):
    """The estimates' errors in taps, for paths given as {delay in taps: amplitude} after a random offset."""
    rng, band = np.random.default_rng(0), numbers[-1] + 1
    offset = rng.uniform(0, band, 100)
    h = noise * complex_normal(rng, (100, len(numbers), 1, antennas))
    for delay, amplitude in paths.items():
        ramp = np.exp(-2j * np.pi * np.outer(offset + delay, numbers) / band)
        h += amplitude * ramp[..., None, None] * np.exp(2j * np.pi * rng.random((100, 1, 1, antennas)))
    grid = Grid(len(numbers), 1, Panel(antennas), tone_numbers=tuple(numbers))
    return (TimingEstimator(grid).offsets(h * 1e-25) - offset + band / 2) % band - band / 2


@pytest.mark.parametrize("tones", [2, 3, 4, 5, 8, 12, 52, 1024])
def test_one_path_lands_on_tap_0(tones):
    assert abs(errors(range(tones), {0: 1})).max() < 0.01


@pytest.mark.parametrize("numbers", [range(64), WIFI_TONES])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_weaker_first_path_lands_near_tap_0(numbers, noise):
    assert abs(errors(numbers, {0: 0.5, 7.3: 1, 15.8: 0.3}, noise)).max() < 1.6


def test_the_alias_of_every_other_tone_is_not_taken_for_a_path():
    intel_5300 = [n + 28 for n in (*range(-28, -1, 2), -1, *range(1, 28, 2), 28)]
    assert abs(errors(intel_5300, {0: 1, 1.3: 0.7, 3.1: 0.4}, 0.05, antennas=1)).max() < 1.6


def test_a_faint_first_path_stays_in_the_window():
    assert abs(errors(range(128), {0: 0.06, 9.4: 1})).max() < 2.1


@pytest.mark.parametrize("antennas", [1, 32])
def test_noise_is_not_taken_for_a_path(antennas):
    assert abs(errors(range(256), {0: 1}, noise=1, antennas=antennas)).max() < 1.1


def test_an_empty_channel_gets_a_finite_offset():
    assert np.isfinite(TimingEstimator(Grid(8, 1, Panel(2))).offsets(np.zeros((1, 8, 1, 2), np.complex64)))


def test_a_model_with_absolute_delays_is_synchronised():
    class Late(Cdl):
        def rays(self, streams, block):
            rays, *rest = super().rays(streams, block)
            rays.delay_s[:] += 25 / (52 * 360e3)
            return rays, *rest

    settings = CdlSettings(columns=1, speed_kmh=30, users=2)
    late, early = (synchronised(cls(settings)).draw(Streams(0), 0).at(2e-3) for cls in (Late, Cdl))
    np.testing.assert_allclose(late, early, atol=0.05)
    power = np.mean(abs(np.fft.ifft(late, axis=2)) ** 2, (0, 1, 3, 4))
    assert power[np.arange(-2, 14)].sum() > 0.97 * power.sum()


@pytest.mark.parametrize("model", [MmWave(MmWaveSettings()), Cost2100(Cost2100Settings())])
def test_one_tone_and_fixed_taps_are_left_alone(model):
    assert synchronised(model) is model
