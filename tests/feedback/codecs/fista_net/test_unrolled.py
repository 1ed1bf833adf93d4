"""FISTA-Net and both forms of TSLR."""

import numpy as np
import pytest

import linksim
from benchmarks.plain_network import PlainFistaNet, plain_form
from feedback.codecs.fista_net.codec import FistaNet
from feedback.codecs.fista_net.kernel.form import KernelForm
from feedback.codecs.tslr.codec import Tslr
from feedback.codecs.tslr.column_space import LowRankStart
from feedback.codecs.tslr.svd import TslrSvd, sparse_factors
from feedback.link import Grid, Link, Panel
from feedback.networks.measuring import first_matrix
from feedback.networks.runtimes.backend import ops, to_numpy
from feedback.networks.runtimes.gradients import loss_and_gradients
from feedback.networks.scale import restore_scale
from feedback.settings import InputError
from linksim.streams import complex_normal
from tests.feedback.networks.random_weights import with_random_weights

ODD, EVEN = Grid(3, 1, Panel(5)), Grid(1, 6, Panel(8))


def noisy_codewords(codec, count=17):
    rng = np.random.default_rng(1)
    return rng.standard_normal((count, codec.values), np.float32), rng.random(
        (count, codec.values), np.float32
    )


def assert_close(found, expected):
    found, expected = ops.convert_to_numpy(found), ops.convert_to_numpy(expected)
    np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize(
    ("grid", "oversampling"), [(EVEN, 1), (EVEN, 2), (ODD, 1), (Grid(3, 2, Panel(3, 2, 2)), 2)]
)
def test_both_forms_of_fista_net_equal_plain_keras_layers(grid, oversampling):
    codec = with_random_weights(FistaNet, grid, stages=3, oversampling=oversampling)
    values, noise_var = noisy_codewords(codec)
    plain = plain_form(codec).decode(*map(ops.convert_to_tensor, (values, noise_var)))
    expected = restore_scale(np, to_numpy(plain), noise_var, codec.arrays["gain"])
    assert_close(codec.decode_image(values, noise_var), expected)
    assert_close(codec.network.decode(*map(ops.convert_to_tensor, (values, noise_var))), expected)


@pytest.mark.parametrize(
    ("codec_class", "grid", "keys"), [(Tslr, EVEN, {}), (Tslr, ODD, {"start": "zero"}), (TslrSvd, EVEN, {})]
)
def test_the_stored_encoder_and_the_stated_size_are_those_that_train(codec_class, grid, keys):
    codec = with_random_weights(codec_class, grid, stages=2, **keys)
    inputs = np.random.default_rng(2).standard_normal((3, *codec.input_shape), np.float32)
    assert_close(codec.encode_input(inputs), codec.network.encoder(inputs))
    assert codec.complexity().parameters == sum(to_numpy(w).size for w in codec.network.trainable_weights)


def test_the_papers_loss_adds_every_stages_error_and_the_symmetry():
    codec = with_random_weights(FistaNet, ODD, stages=2, training={"recipe": "paper"})
    values, noise_var = map(ops.convert_to_tensor, noisy_codewords(codec, 4))
    image = codec.image(complex_normal(np.random.default_rng(2), (4, *ODD.shape)))
    plain, expected = PlainFistaNet(codec.arrays, codec.image_shape), 0
    for stage in (stages := list(plain.stages)):
        features = []
        stage.r.activation = lambda x, features=features: features.append(x) or x
        plain.stages = stages[: stages.index(stage) + 1]
        h = to_numpy(plain.decode(values, noise_var))
        h /= np.sqrt(np.mean(h**2, 1, keepdims=True))
        symmetry = np.mean(np.square(to_numpy(stage.s_inverse(stage.s(features[-1])) - features[-1])))
        expected += 0.01 * np.mean((h - image.reshape(4, -1)) ** 2, 1) + 0.01 * symmetry
    assert_close(
        codec.network.decoder.with_loss(values, noise_var, ops.convert_to_tensor(image))[1], expected
    )


@pytest.mark.parametrize(
    ("ratio", "published"),
    [
        ("1/4", (1.09, 1.05, 74.71)),
        ("1/8", (0.56, 0.52, 53.74)),
        ("1/16", (0.30, 0.26, 43.26)),
        ("1/32", (0.17, 0.13, 38.01)),
        ("1/64", (0.10, 0.07, 35.39)),
    ],
)
def test_complexity_matches_table_one(ratio, published):
    size = FistaNet(
        FistaNet.Settings(ratio=ratio), Link(Grid(1024, 1, Panel(32), delay_taps=32))
    ).complexity()
    assert size.parameters / 1e6 == pytest.approx(published[0], abs=0.006)
    assert (round(size.encoder_macc / 1e6, 2), round(size.decoder_macc / 1e6, 2)) == published[1:]


def test_weights_for_something_else_are_refused():
    arrays = with_random_weights(FistaNet, EVEN, stages=1).arrays
    for codec_class, grid, ratio in [
        (FistaNet, EVEN, 0.5),
        (FistaNet, Grid(1, 8, Panel(6)), 0.25),
        (Tslr, EVEN, 0.25),
    ]:
        with pytest.raises(InputError, match="the weights are for"):
            codec_class(codec_class.Settings(ratio=ratio), Link(grid)).load(arrays)
    with pytest.raises(InputError, match="NaN"):
        FistaNet(FistaNet.Settings(), Link(EVEN)).load(arrays | {"step": np.array([np.nan])})


@pytest.mark.parametrize("codec_class", [Tslr, TslrSvd])
def test_two_codewords_need_two_values(codec_class):
    with pytest.raises(InputError, match="ratio of 2/96"):
        codec_class(codec_class.Settings(ratio="1/96"), Link(EVEN))


@pytest.mark.parametrize("width", [2, 5])  # fewer unknowns than values, and more
def test_the_low_rank_start_is_exact_without_noise(width):
    rng = np.random.default_rng(0)
    h = complex_normal(rng, (3, 9, 2)) @ complex_normal(rng, (3, 2, 7))
    first = (h @ complex_normal(rng, (7, width)))[..., None].view(np.float32).astype(float)
    image, matrix = h.view(np.float32).reshape(3, -1), rng.standard_normal((126, 40))
    start = LowRankStart(KernelForm(), matrix, 9, np.array([-2.0, 0.0]))(
        first, image @ matrix, np.zeros((3, 40))
    )
    np.testing.assert_allclose(start, image, atol=1e-3)


@pytest.mark.parametrize("width", [1, 4])
def test_the_low_rank_starts_gradients_are_its_slopes(width):
    rng = np.random.default_rng(0)
    shapes = {"first": (2, 5, width, 2), "matrix": (30, 9), "values": (2, 9), "ridge": (2,)}
    point = {name: 0.5 * rng.standard_normal(shape) for name, shape in shapes.items()}
    noise_var, probe = rng.random((2, 9)), rng.standard_normal((2, 30))

    def loss(x):
        start = LowRankStart(KernelForm(), x["matrix"], 5, x["ridge"])
        return (probe * start(x["first"], x["values"], noise_var)).sum()

    for name, gradient in loss_and_gradients(loss, point)[1].items():
        step = 1e-6 * rng.standard_normal(shapes[name])
        rise = loss(point | {name: point[name] + step}) - loss(point | {name: point[name] - step})
        assert np.vdot(gradient, step) == pytest.approx(rise / 2, rel=1e-4)


def test_the_factors_multiply_to_the_truncated_svd():
    g = complex_normal(np.random.default_rng(0), (5, 6, 9))
    left, right = np.split(sparse_factors(g, 3), [6], 1)
    u, singular, vh = np.linalg.svd(g)
    np.testing.assert_allclose(left @ right.mT, u[..., :3] * singular[:, None, :3] @ vh[:, :3], atol=1e-4)


def test_the_factors_separate_paths_that_the_svd_mixes():
    g = np.zeros((1, 6, 9), np.complex64)
    g[0, 1, 2], g[0, 4, 7], g[0, 1, 7] = 1j, -0.99, 0.02
    assert abs(np.linalg.svd(g)[0][0, :, 0]).max() < 0.9
    left = sparse_factors(g, 2)[0, :6]
    np.testing.assert_allclose(left, np.eye(6)[:, [1, 4]], atol=0.02)


def test_the_first_encoder_is_orthonormal_and_spans_data_of_low_rank():
    rng = np.random.default_rng(0)
    images = (complex_normal(rng, (50, 3)) @ complex_normal(rng, (3, 20))).view(np.float32)
    matrix = first_matrix(images, 7)
    np.testing.assert_allclose(matrix.T @ matrix, np.eye(7), atol=1e-5)
    assert np.sum((images @ first_matrix(images, 6)) ** 2) > 0.99 * np.sum(images**2)


@pytest.mark.parametrize(
    ("name", "goals_db"), [("fista-net", [-9, -20, -30, -37]), ("tslr-svd", [-8, -18, -26, -33])]
)
def test_the_bundled_weights_meet_their_goals(name, goals_db):
    table = linksim.run("mmwave", only=[name], set={"drops": 256})
    nmse_db = table[table["scheme"] == name].sort_values("uplink.snr_db")["nmse_db"]
    assert (nmse_db < goals_db).all()
