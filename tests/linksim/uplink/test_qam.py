import numpy as np
import pytest
from scipy.stats import norm

from linksim.streams import complex_normal
from linksim.uplink import qam


def transmit(order, snr_db, uses):
    rng, noise_var = np.random.default_rng(order), 10 ** (-snr_db / 10)
    bits = rng.integers(0, 2, (4, uses * order), np.uint8)
    symbols = qam.modulate(bits, order) + noise_var**0.5 * complex_normal(rng, (4, uses))
    return bits, symbols, qam.demodulate(symbols, np.full(symbols.shape, noise_var, np.float32), order)


@pytest.mark.parametrize("order", [2, 4, 6])
def test_points_and_likelihoods_equal_sionnas(order):
    from sionna.phy.mapping import Demapper, Mapper

    bits, symbols, llr = transmit(order, 8, 200)
    np.testing.assert_allclose(qam.modulate(bits, order), Mapper("qam", order)(bits), atol=1e-6)
    np.testing.assert_allclose(llr, -Demapper("app", "qam", order)(symbols, 10**-0.8), atol=1e-4)


@pytest.mark.parametrize(("order", "snr_db"), [(2, 4), (4, 12), (6, 18)])
def test_uncoded_error_rate_is_that_of_gray_coded_qam(order, snr_db):
    bits, _, llr = transmit(order, snr_db, 25_000)
    points = 2**order
    expected = 4 / order * (1 - points**-0.5) * norm.sf(np.sqrt(3 * 10 ** (snr_db / 10) / (points - 1)))
    assert np.mean((llr < 0) != bits) == pytest.approx(expected, rel=0.04)
