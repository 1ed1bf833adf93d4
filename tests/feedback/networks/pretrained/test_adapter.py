"""The adapter around models whose NMSE has a closed form, on every uplink."""

import numpy as np
import pytest

import linksim
from feedback.arrays import energy, unit_norm
from feedback.codecs.quantized import Quantized
from feedback.contract import check_codec
from feedback.link import Grid, Link, Panel
from feedback.networks.pretrained.codec import PretrainedCodec
from feedback.settings import InputError
from linksim.streams import complex_normal
from tests.feedback.test_contract import few_paths
from tests.feedback.trials import Drawn, error_db, nmse_db, ready, trained, training_on, unseen

GRID = Grid(16, 1, Panel(8))
REALS = 2 * GRID.entries
WHITE = Drawn(GRID, lambda rng, count: complex_normal(rng, (count, *GRID.shape)))
SPARSE = few_paths(GRID)
MIXING = np.linalg.qr(np.random.default_rng(0).standard_normal((REALS, REALS)))[0].astype(np.float32)
BIAS = np.linspace(-3, 20, REALS, dtype=np.float32)


def codec_of(encoder, decoder):
    class Functions(PretrainedCodec):
        def read_model(self):
            return {}

        def open_model(self, model):
            return lambda images: encoder(images.reshape(len(images), -1)), decoder

    return Functions


def linear(values=REALS):
    """An orthonormal projection, with a large gain and offset that its decoder relies on."""
    matrix, bias = MIXING[:, :values], BIAS[:values]
    return codec_of(
        lambda x: 8 * (np.clip(x, 0, 1) - 0.5) @ matrix + bias, lambda v: (v - bias) @ matrix.T / 8 + 0.5
    )


def squashed():
    """Lossless, with codewords in (0, 1). Outside that range its decoder gives NaN."""

    def decoder(v):
        with np.errstate(all="ignore"):
            return np.log(v / (1 - v)) / 8 + 0.5

    return codec_of(lambda x: 1 / (1 + np.exp(-8 * (x - 0.5))), decoder)


@pytest.mark.parametrize("channel", [WHITE, SPARSE], ids=["white", "sparse"])
def test_a_lossless_model_meets_the_lmmse_bound(channel):
    codec, h = trained(linear(), channel), unseen(channel)
    assert nmse_db(codec, h) < -80
    assert nmse_db(codec, h, 100) < -70
    for snr_db in (-10, 0, 7, 25):
        assert nmse_db(codec, h, snr_db) == pytest.approx(-10 * np.log10(1 + 10 ** (snr_db / 10)), abs=0.1)


def test_a_projection_loses_what_it_leaves_out():
    codec, h = trained(linear(REALS // 4), WHITE), unseen(WHITE)
    assert nmse_db(codec, h) == pytest.approx(10 * np.log10(3 / 4), abs=0.03)
    assert nmse_db(codec, h, 0) == pytest.approx(10 * np.log10(1 - 1 / 8), abs=0.03)


def test_on_the_ideal_uplink_a_linear_model_has_its_own_nmse_however_much_each_channel_keeps():
    first_angles = np.arange(REALS).reshape(2, 8, 16)[:, :4].ravel()
    selection = np.eye(REALS, dtype=np.float32)[:, first_angles]
    model, h = codec_of(lambda x: x @ selection, lambda v: (v - 0.5) @ selection.T + 0.5), unseen(SPARSE)
    beams = np.fft.fftshift(np.fft.fft(unit_norm(h), norm="ortho"), axes=-1)
    own_db = 10 * np.log10(energy(beams[..., 4:]).mean())
    assert nmse_db(trained(model, SPARSE, input_gain=0.5), h) == pytest.approx(own_db, abs=0.01)
    # At CsiNet's scale each channel has a gain of its own, which the BS can only estimate.
    assert nmse_db(trained(model, SPARSE), h) == pytest.approx(own_db, abs=0.1)


@pytest.mark.parametrize(("bits", "max_db"), [(1, -4.40), (2, -9.30), (4, -20.22)])
def test_quantised_it_has_the_distortion_in_max_s_table(bits, max_db):
    codec = ready(Quantized(trained(linear(), WHITE, input_gain=0.5), bits), WHITE)  # Gaussian values
    assert nmse_db(codec, unseen(WHITE)) == pytest.approx(max_db, abs=0.15)


def test_a_deeply_faded_value_counts_as_a_lost_one():
    codec, h = trained(linear(), WHITE), unseen(WHITE)
    received = linksim.transmit(codec.encode(h), model="fading", profile="tdl-a", antennas=1, snr_db=10)
    lmmse = np.mean(received.noise_var / (1 + received.noise_var))
    assert error_db(codec, received, h) == pytest.approx(10 * np.log10(lmmse), abs=0.2)


def test_the_image_is_csinets():
    seen = []
    spy = codec_of(lambda x: seen.append(x) or x, lambda v: v)
    codec = trained(spy, SPARSE)
    third_tap_at_broadside = 1j * np.exp(-2j * np.pi * 3 * np.arange(16) / 16)[:, None, None] * np.ones(8)
    codec.encode(third_tap_at_broadside[None].astype(np.complex64))
    expected = np.full((2, 8, 16), 0.5)
    expected[1, 4, 3] = 1
    np.testing.assert_allclose(seen[-1].reshape(2, 8, 16), expected, atol=1e-6)
    assert min(x.min() for x in seen) > -1e-6 and max(x.max() for x in seen) < 1 + 1e-6
    trained(spy, SPARSE, input_gain="peak").encode(unseen(SPARSE))
    np.testing.assert_allclose(np.hypot(*np.hsplit(seen[-1] - 0.5, 2)).max(axis=1), 0.5, atol=1e-6)
    trained(spy, SPARSE, input_gain=0.1).encode(unseen(SPARSE))
    np.testing.assert_allclose(energy(seen[-1] - 0.5), 0.01, rtol=1e-4)


def test_the_input_scale_that_a_model_needs_is_found():
    """One model rounds as if to a fixed grid, and so wants the largest input; the other saturates early."""
    coarse = trained(codec_of(lambda x: np.round(64 * x), lambda v: v / 64), WHITE)
    saturating = trained(codec_of(lambda x: np.clip(x, 0.47, 0.53), lambda v: v), WHITE)
    h = unseen(WHITE)
    g = np.fft.ifft(np.fft.fft(h), axis=1).reshape(len(h), -1)
    norm_at_full_scale = energy(g / (2 * abs(g).max(axis=1, keepdims=True)))
    rounding_db = 10 * np.log10(np.mean(REALS / 64**2 / 12 / norm_at_full_scale))
    assert nmse_db(coarse, h) == pytest.approx(rounding_db, abs=0.2)
    assert nmse_db(saturating, h) < -50


def own_nmse_db(encoder, decoder, h):
    """As CsiNet's evaluation has it, with each image's true scale."""
    g = np.fft.fftshift(np.fft.fft(np.fft.ifft(h[:, :, 0], axis=1)), axes=-1).swapaxes(1, 2)
    g /= 2 * abs(g).max(axis=(1, 2), keepdims=True)
    x = np.stack([g.real, g.imag], axis=1).reshape(len(h), -1)
    return 10 * np.log10(np.mean(energy(decoder(encoder(x + 0.5)) - 0.5 - x) / energy(x)))


@pytest.mark.parametrize(
    ("encoder", "decoder"),
    [
        (lambda x: np.tanh(x - 0.5) @ MIXING[:, :200], lambda v: v @ MIXING[:, :200].T + 0.5),
        (lambda x: (x - 0.5) @ MIXING[:, :240], lambda v: 0.7 * v @ MIXING[:, :240].T + 0.5),
    ],
    ids=["a little better on smaller inputs", "outputs too small"],
)
def test_by_default_a_model_has_the_nmse_of_its_own_evaluation(encoder, decoder):
    codec, h = trained(codec_of(encoder, decoder), SPARSE), unseen(SPARSE)
    assert nmse_db(codec, h) == pytest.approx(own_nmse_db(encoder, decoder, h), abs=0.05)


def test_csinets_scale_is_kept_where_another_is_a_little_better_and_the_nmse_is_recorded():
    def encoder(x):
        return np.clip(x - 0.5, -0.3, 0.3) @ MIXING[:, :200]

    def decoder(v):
        return v @ MIXING[:, :200].T + 0.5

    model = codec_of(encoder, decoder)
    default, smaller = (
        model(model.Settings(input_gain=gain), Link(GRID)).fit(training_on(SPARSE)) for gain in (None, 0.25)
    )
    assert default.recipe["input_gain"] == "peak"
    assert 0.15 < default.scores["training_nmse_db"] - smaller.scores["training_nmse_db"] < 1
    assert default.scores["training_nmse_db"] == pytest.approx(
        own_nmse_db(encoder, decoder, unseen(SPARSE)), abs=0.2
    )


def test_a_model_that_recovers_nothing_is_refused_even_where_its_taps_miss_much_of_the_channel():
    with pytest.raises(InputError, match=r"NMSE without noise is .*checkpoint.*convention.*kind of channel"):
        trained(codec_of(lambda x: x, lambda v: v[:, ::-1]), WHITE, taps=8)


def test_a_model_trained_through_a_radio_gets_its_codewords_as_the_radio_gives_them():
    received = []

    def decoder(v):
        received.append(v)
        return (v / 0.3) ** 3 * 1e-4 * (energy(v)[:, None] / REALS - 1) + 0.5 + v / 64

    codec, h = trained(codec_of(lambda x: 300 * (x - 0.5), decoder), WHITE), unseen(WHITE)
    assert nmse_db(codec, h) < -50
    noisy = linksim.transmit(codec.encode(h), snr_db=0)
    codec.decode(noisy)
    np.testing.assert_allclose(received[-1], noisy.values, atol=1e-5)


@pytest.mark.parametrize("model", [linear(40), squashed()], ids=["linear", "squashed"])
def test_it_keeps_the_contract(model):
    codec, h = trained(model, SPARSE), unseen(SPARSE, 1)[:32]
    check_codec(codec, h, trained(model, SPARSE))
    check_codec(ready(Quantized(codec, 3), SPARSE), h)


def test_pilot_noise_is_not_taken_for_channel():
    noisy = linear()(linear().Settings(), Link(GRID, estimate_noise_var=1.0))
    h = unseen(SPARSE)
    report = ready(noisy, SPARSE).encode(h + complex_normal(np.random.default_rng(1), h.shape))
    assert error_db(noisy, report.intact(), h) < -3  # the LMMSE estimate of a white channel


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (lambda x: x - x.mean(axis=0), "encoder's output is random or depends on the other samples"),
        (lambda x: x * np.nan, "encoder gives NaN"),
        (lambda x: x[:, :100], r"shape \[batch, 100\], but this scenario's are \[batch, 2, 8, 16\]"),
        (lambda x: x.reshape(-1, 128), r"shape \[6, 128\] for 3 samples"),
    ],
)
def test_a_faulty_model_is_refused(encoder, message):
    with pytest.raises(InputError, match=message):
        trained(codec_of(encoder, lambda v: v), WHITE)


def test_a_ratio_must_agree_with_the_model():
    assert trained(linear(64), WHITE, ratio="1/4").format.values == 64
    with pytest.raises(InputError, match=r"\[batch, 64\], but this scheme sends \[batch, 32\]"):
        trained(linear(64), WHITE, ratio="1/8")
