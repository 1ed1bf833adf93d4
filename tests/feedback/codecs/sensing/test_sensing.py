from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from feedback.arrays import energy
from feedback.codecs.sensing.codec import Misfit
from feedback.codecs.sensing.fista import Fista
from feedback.codecs.sensing.tval3 import Tval3
from feedback.contract import check_codec
from feedback.domain import AngularDelay
from feedback.link import Grid, Link, Panel
from feedback.settings import InputError
from linksim.channels.mmwave import MmWave
from linksim.streams import complex_normal
from tests.feedback.trials import Drawn, error_db, nmse_db, over_awgn, trained, training_on, unseen

GRID = Grid(1, 9, Panel(11))


def three_beams(rng, count):
    chosen = rng.random((count, 99)).argsort(axis=1) < 3
    return AngularDelay(GRID).inverse((complex_normal(rng, (count, 99)) * chosen).reshape(-1, 9, 11))


def one_patch(rng, count):
    rows, columns = (rng.permuted(np.tile(np.arange(n), (count, 1)), axis=1)[:, :1] for n in (9, 11))
    patch = ((np.arange(9) - rows) % 9 < 5)[:, :, None] & ((np.arange(11) - columns) % 11 < 6)[:, None]
    return AngularDelay(GRID).inverse(complex_normal(rng, (count, 1, 1)) * patch)


SPARSE = Drawn(GRID, three_beams)


@pytest.fixture(scope="module")
def fista():
    return trained(Fista, SPARSE, ratio="1/3")


def small_problem(codec_class, threshold, **keys):
    """The solver's image for a 4×5 problem, and the dense form of its misfit."""
    rng = np.random.default_rng(0)
    phases = np.exp(2j * np.pi * rng.random(20)).astype(np.complex64)
    weight = (rng.random(40) * (rng.random(40) < 0.6)).astype(np.float32)
    target = rng.standard_normal(40, np.float32)
    codec = codec_class(codec_class.Settings(**keys), Link(Grid(1, 4, Panel(5))))
    x = codec.solve(
        Misfit(phases, target[None], weight[None]), np.full((600, 1, 1, 1), threshold, np.float32)
    )
    matrix = np.exp(-2j * np.pi * np.outer(range(20), range(20)) / 20) / np.sqrt(20) * phases
    return x[0], matrix, target, weight


def test_fista_meets_the_optimality_conditions_of_the_lasso():
    image, matrix, target, weight = small_problem(Fista, 0.3)
    x = image.ravel().astype(complex)
    pull = matrix.conj().T @ (weight * (target - (matrix @ x).view(float))).view(complex)
    active = x != 0
    assert 0 < active.sum() < 20
    np.testing.assert_allclose(pull[active], 0.3 * x[active] / abs(x[active]), atol=1e-3)
    assert abs(pull[~active]).max() <= 0.3


def test_oversampled_fista_finds_the_lassos_image_for_a_dictionary_of_plane_waves():
    image, matrix, target, weight = small_problem(Fista, 0.6, oversampling=3)
    rx, tx = (np.exp(2j * np.pi * np.outer(range(3 * n), range(n)) / (3 * n)) / n**0.5 for n in (4, 5))
    atoms = AngularDelay(Grid(1, 4, Panel(5))).forward(np.kron(rx, tx).reshape(-1, 1, 4, 5)).reshape(-1, 20).T
    measured, x = matrix @ atoms, np.zeros(180, complex)
    for _ in range(20_000):  # ISTA, on atoms of norm 1
        x = x + measured.conj().T @ (weight * (target - (measured @ x).view(float))).view(complex) / 9
        x *= np.maximum(1 - 0.6 / 9 / np.maximum(abs(x), 1e-12), 0)
    assert np.count_nonzero(x) > 3
    np.testing.assert_allclose(image.ravel(), atoms @ x, atol=0.01)


def test_oversampling_recovers_paths_between_the_beams():
    model = MmWave(MmWave.Settings(rx=6, tx=11, paths=1))
    coarse, fine = (trained(Fista, model, oversampling=factor, iterations=30) for factor in (1, 4))
    h = unseen(model, 1)
    assert nmse_db(fine, h, 30) < min(-24, nmse_db(coarse, h, 30) - 10)
    check_codec(fine, h[:32])


def test_a_grid_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="lower oversampling"):
        Fista(Fista.Settings(oversampling=16), Link(Grid(52, 4, Panel(8, 4, 2))))


def test_tval3_finds_the_minimum_that_a_general_optimiser_finds():
    image, matrix, target, weight = small_problem(Tval3, 0.05)

    def objective(reals):
        x = reals.view(complex).reshape(4, 5)
        squares = abs(x - x[[1, 2, 3, 0]]) ** 2 + abs(x - x[:, [1, 2, 3, 4, 0]]) ** 2
        return (
            weight @ ((matrix @ x.ravel()).view(float) - target) ** 2 / 2
            + 0.05 * np.sqrt(squares + 1e-8).sum()
        )

    best = minimize(objective, np.zeros(40), method="BFGS", options={"maxiter": 150}).fun
    assert objective(image.ravel().astype(complex).view(float)) == pytest.approx(best, rel=2e-3)


def test_the_measurements_are_orthonormal_for_an_odd_count():
    codec = trained(Fista, SPARSE, ratio=33 / 198, iterations=1)
    matrix = codec.encode(codec.domain.from_image(np.eye(198))).values
    np.testing.assert_allclose(matrix.T @ matrix, np.eye(33), atol=1e-5)


def test_fista_recovers_sparse_channels_and_their_scale(fista):
    h = unseen(SPARSE)
    assert nmse_db(fista, h) < -35
    assert nmse_db(fista, h, 100) == pytest.approx(nmse_db(fista, h), abs=0.1)


def test_tval3_recovers_piecewise_constant_channels():
    model = Drawn(GRID, one_patch)
    assert nmse_db(trained(Tval3, model, ratio="1/2"), unseen(model, 1)) < -25


@pytest.mark.parametrize("snr_db", [0, 10, 20])
def test_fista_is_near_least_squares_on_the_true_support(fista, snr_db):
    oracle_db = 10 * np.log10(6 / 66) - snr_db
    assert oracle_db - 0.5 < nmse_db(fista, unseen(SPARSE), snr_db) < oracle_db + 5


def test_pure_noise_gives_almost_no_estimate(fista):
    received = over_awgn(fista.encode(unseen(SPARSE)), 1e4)
    assert energy(fista.decode(received).channel).mean() < 0.02


def test_faded_values_count_for_less(fista):
    h = unseen(SPARSE)
    faded = over_awgn(fista.encode(h), np.where(np.arange(66) < 6, 30, 0.01))
    unaware = replace(faded, noise_var=np.full_like(faded.noise_var, faded.noise_var.mean()))
    assert error_db(fista, faded, h) < error_db(fista, unaware, h) - 10


@pytest.mark.parametrize(("ratio", "encoder", "decoder"), [(4, 1.05, 41.94), (32, 0.13, 5.24)])
def test_fista_costs_what_table_1_says(ratio, encoder, decoder):
    cost = Fista(
        Fista.Settings(ratio=1 / ratio, iterations=20), Link(Grid(1024, 1, Panel(32), 32))
    ).complexity()
    assert (round(cost.encoder_macc / 1e6, 2), round(cost.decoder_macc / 1e6, 2)) == (encoder, decoder)


def test_weights_for_another_ratio_are_refused(fista):
    other = Fista(Fista.Settings(iterations=1), Link(GRID))
    with pytest.raises(InputError, match=r"'rows' has shape \(50,\), and \(66,\) is needed"):
        fista.load(other.fit(training_on(SPARSE)).arrays)
