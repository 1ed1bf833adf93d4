from math import comb

import numpy as np
import pytest

from linksim.streams import Draws, Streams
from linksim.uplink import UplinkSettings
from linksim.uplink.radio import Awgn, Fading, Noise

ROWS = 20_000
DRAWS = Draws(Streams(3), ROWS, block_rows=ROWS)
AT_0_DB = Noise.known(1)


def fading(uses, **keys):
    return Fading(UplinkSettings(model="fading", **keys), uses)


@pytest.mark.parametrize("profile", ["rayleigh", "tdl-b"])
@pytest.mark.parametrize("estimation", ["perfect", "lmmse"])
@pytest.mark.parametrize("antennas", [1, 2, 4])
def test_qpsk_error_rate_is_that_of_mrc_in_rayleigh_fading(profile, estimation, antennas):
    # With no delay spread, the taps of any profile without a line of sight sum to one Rayleigh fade.
    keys = {"profile": profile, "estimation": estimation, "antennas": antennas}
    radio = fading(16, pilots=4, delay_spread_ns=0, subcarriers=2, **keys)
    symbols = radio(np.full((ROWS, 16), (1 + 1j) / np.sqrt(2), np.complex64), DRAWS, AT_0_DB).symbols
    error_var = 1 / (1 + 4) if estimation == "lmmse" else 0
    snr_per_bit = (1 - error_var) / (1 + error_var) / 2
    p = (1 - np.sqrt(snr_per_bit / (1 + snr_per_bit))) / 2
    expected = p**antennas * sum(comb(antennas - 1 + k, k) * (1 - p) ** k for k in range(antennas))
    assert np.mean(symbols.view(np.float32) < 0) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("profile", ["tdl-a", "tdl-b", "tdl-c", "tdl-d", "tdl-e"])
def test_tdl_has_unit_power_and_the_delay_spread_asked_for(profile):
    radio = fading(2, profile=profile, subcarriers=2, delay_spread_ns=100, subcarrier_spacing_khz=15)
    h, _ = radio.channel(DRAWS, AT_0_DB)
    power = np.mean(np.abs(h) ** 2, axis=(0, 1))
    np.testing.assert_allclose(power, 1, rtol=0.02)
    # For close tones, the squared correlation is 1 − (2π · spacing · delay spread)².
    squared = np.abs(np.mean(h[..., 0] * h[..., 1].conj())) ** 2 / power.prod()
    assert np.sqrt(1 - squared) / (2 * np.pi * 15e3) == pytest.approx(100e-9, rel=0.03)


def test_a_line_of_sight_fades_by_its_k_factor():
    h, _ = fading(1, profile="tdl-d").channel(DRAWS, AT_0_DB)
    specular = 0.8878  # TDL-D's share of power in its line of sight
    assert np.var(np.abs(h) ** 2) == pytest.approx(1 - specular**2, rel=0.05)


@pytest.mark.parametrize(("snr_db", "pilots"), [(0, 12), (30, 2), (100, 60)])
def test_the_bs_knows_the_variance_of_its_errors(snr_db, pilots):
    sent = np.ones((ROWS, 24), np.complex64)
    noise = Noise.known(10 ** (-snr_db / 10))
    symbols, variance, _ = fading(24, profile="tdl-c", pilots=pilots)(sent, DRAWS, noise)
    whitened = (symbols - sent) / np.sqrt(variance)
    np.testing.assert_allclose(np.mean(np.abs(whitened) ** 2, axis=0), 1, rtol=0.04)
    assert abs(whitened.mean()) < 0.02


@pytest.mark.parametrize("radio", [Awgn(), fading(8, profile="tdl-c")])
def test_each_report_meets_its_own_noise(radio):
    sent, draws, variance = np.ones((3, 8), np.complex64), Draws(Streams(3), 3), np.array([[0.01], [1], [5]])
    together = radio(sent, draws, Noise(variance, variance))
    for row, [own] in enumerate(variance):
        alone = radio(sent, draws, Noise.known(own))
        np.testing.assert_allclose(together.symbols[row], alone.symbols[row], rtol=1e-4)
        np.testing.assert_allclose(together.noise_var[row], alone.noise_var[row], rtol=1e-4)


@pytest.mark.parametrize("radio", [Awgn(), fading(8)])
def test_the_bs_is_told_the_noise_that_it_measured_and_not_the_true_one(radio):
    sent = np.ones((ROWS, 8), np.complex64)
    received = radio(sent, DRAWS, Noise(np.array([[1e-4]]), measured=np.array([[1e-2]])))
    assert np.median(abs(received.symbols - sent) ** 2 / received.noise_var) < 0.02
