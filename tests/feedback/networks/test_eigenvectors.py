"""`input = "eigenvectors"`: the image, the loss, the report, and networks that learn on them."""

from dataclasses import replace

import numpy as np
import pytest

import linksim
from feedback import Grid, InputError, Link, Panel, Received
from feedback.codecs.csinet.codec import CsiNet
from feedback.codecs.fista_net.codec import FistaNet
from feedback.codecs.tslr.codec import Tslr
from feedback.codecs.tslr.svd import TslrSvd
from feedback.contract import check_codec
from feedback.networks.eigenvectors.broadside import Turns
from feedback.networks.eigenvectors.image import EigenvectorImage
from feedback.networks.eigenvectors.report import AnalogReport
from feedback.networks.eigenvectors.statistics import CodewordStatistics
from feedback.networks.scale import UNSENT, noise_level
from feedback.networks.training.images import CHUNK_ENTRIES, ImageSet
from feedback.networks.training.uplinks import AnalogUplink, ShorteningUplink
from feedback.numerics.waveform import papr
from tests.feedback.trials import Drawn, over_awgn, ready, training_on, unseen

GRID = Grid(10, 2, Panel(4, 1, 2))
LINK = Link(GRID, layers=2, subband_tones=2)


def few_paths(grid, paths=2):
    def sample(rng, count):
        def waves(size, spread):
            return np.exp(2j * np.pi * spread * rng.random((count, paths, 1)) * np.arange(size))

        panel = grid.panel
        gains = rng.standard_normal((count, paths, grid.rx, 2 * panel.polarisations)).view(complex)
        parts = waves(grid.subcarriers, -0.1), gains, waves(panel.columns, 1), waves(panel.rows, 1)
        return np.einsum("npf,nprq,npc,npv->nfrqcv", *parts).reshape(count, *grid.shape) / (2 * paths) ** 0.5

    return Drawn(grid, sample)


def sgcs(estimate, h, tones):
    """Of each layer, against LAPACK's singular vectors."""
    found = estimate.eigenvectors
    parts = [
        h[:, start : start + tones].reshape(len(h), -1, h.shape[-1]) for start in range(0, h.shape[1], tones)
    ]
    true = np.stack([np.linalg.svd(part)[2][:, : found.shape[-1]] for part in parts], 1)
    return np.mean(np.abs(np.einsum("bslt,bstl->bsl", true, found)) ** 2, axis=(0, 1))


@pytest.mark.parametrize(
    "link",
    [
        LINK,
        Link(Grid(7, 4, Panel(3, 2, 2)), layers=4, subband_tones=3),
        Link(Grid(1, 2, Panel(1, 5)), layers=1),
        Link(Grid(6, 1, Panel(4), tone_numbers=(0, 1, 2, 5, 6, 7))),
    ],
)
def test_the_images_and_the_turn_hold_the_eigenvectors_of_any_array(link):
    h = unseen(few_paths(link.grid, 5), 1)
    representation = EigenvectorImage(link, None, Turns(link.grid.panel), [0])
    turn, images = representation.layer_images(h)
    np.testing.assert_allclose(np.mean(images**2, axis=(1, 2, 3)), 1, rtol=1e-4)
    np.testing.assert_allclose(
        sgcs(representation.estimate(images, turn), h, link.subband_tones), 1, atol=1e-3
    )


def test_a_plane_wave_from_any_direction_and_delay_becomes_one_real_entry():
    link, tones = Link(Grid(5, 1, Panel(4))), np.arange(5)[:, None]
    h = np.stack([np.exp(2j * np.pi * (k * np.arange(4) / 16 - 0.13 * k * tones)) for k in range(16)])
    turn, images = EigenvectorImage(link, None, Turns(link.grid.panel), [0]).layer_images(h[:, :, None])
    assert sorted(turn) == list(range(16))
    np.testing.assert_allclose(images[:, 2, 2, 0], 40**0.5, rtol=1e-4)


def test_the_loss_is_one_less_the_sgcs_of_the_estimate():
    link = replace(LINK, layers=1)
    h, representation = unseen(few_paths(GRID), 1), EigenvectorImage(link, None, None, [0])
    images = representation.image(h)
    decoded = 3 * (images + np.random.default_rng(0).standard_normal(images.shape, np.float32))
    expected = sgcs(representation.estimate(decoded), h, 2)[0]
    assert 0.3 < expected < 0.7
    assert 1 - representation.error(np, decoded, images).mean() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("chunk_size", [128, 16, 1])
def test_training_shows_every_layer_however_few_channels_are_drawn_at_once(chunk_size):
    link = Link(Grid(4, 4, Panel(4, 1, 2)), layers=4)
    codec = FistaNet(FistaNet.Settings(input="eigenvectors", ratio=0.5), link)
    training, entries = training_on(few_paths(link.grid, 6)), CHUNK_ENTRIES // chunk_size
    shown = ImageSet(training, codec.chunk_images, codec.recipe, entries, any_phase=False).take(0, 256)
    by_layer = codec.representation.layer_images(training.channels(0, 256))[1].reshape(256, 4, -1)
    layers = np.linalg.norm(by_layer - shown.reshape(256, 1, -1), axis=2).argmin(1)
    in_turn = [0] * 27 + [0, 1] + [0, 1, 2] + [0, 1, 2, 3]
    assert layers.tolist() == (4 * in_turn)[:128] * 2


def test_the_scrambling_likelihood_is_the_gaussian_one():
    rng = np.random.default_rng(0)
    mean, factors = 0.3 * rng.standard_normal(6), 0.3 * rng.standard_normal((6, 2))
    values, noise_var, signs = rng.standard_normal((1, 6)), rng.random((1, 6)), rng.choice([-1, 1], (5, 6))
    rest = 1 - np.mean(mean**2 + (factors**2).sum(1))
    precision = np.linalg.inv(factors @ factors.T + np.diag(rest + noise_var[0]))
    expected = [-(x @ precision @ x) / 2 for x in signs * values - mean]
    found = CodewordStatistics(mean, factors).log_likelihoods(values, noise_var, signs)[0]
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=1e-6)


def test_the_codewords_help_to_tell_the_turn():
    rng, turns = np.random.default_rng(0), Turns(Panel(8, 2, 2))
    report = AnalogReport(256, Link(GRID), 1000, turns, shortens=True, digital=False)
    codewords = (rng.standard_normal((2000, 8)) @ rng.standard_normal((8, 240))).astype(np.float32)
    turn, fitted = rng.integers(128, size=500), CodewordStatistics.fit(codewords[500:])
    sent = report.assemble(turn, codewords[:500])
    np.testing.assert_allclose(np.mean(sent.values**2, axis=1), 1, rtol=1e-4)
    white = CodewordStatistics(0 * fitted.mean, 0 * fitted.factors)
    errors = [np.mean(report.read(over_awgn(sent, 3), model)[0] != turn) for model in (fitted, white)]
    assert errors[0] < 0.05 < 0.2 < errors[1]


@pytest.mark.parametrize(
    ("layers", "uses", "values"), [(1, 128, 256), (1, 112, 224), (2, 111, 222), (3, 90, 208)]
)
def test_a_report_gives_up_a_few_values_to_fit_its_budget(layers, uses, values):
    link = Link(Grid(52, 4, Panel(8, 2, 2)), layers, 4, channel_uses=uses)
    codec = FistaNet(FistaNet.Settings(input="eigenvectors", ratio="1/32"), link)
    assert (codec.format.values, codec.values) == (values, 240)


def test_too_few_values_for_the_layers_are_refused():
    with pytest.raises(InputError, match="cannot carry 2 layers"):
        CsiNet(CsiNet.Settings(input="eigenvectors", ratio="1/320"), LINK)


def test_training_sends_a_shortened_codeword_as_the_uplink_would():
    uplink = ShorteningUplink(AnalogUplink(training_on(None), 40, None, None), [40, 20])
    noise, noise_var = uplink.noise(1, 8)
    received = uplink.send(np.random.default_rng(0).random((8, 40)), noise, np)
    assert np.count_nonzero(received, axis=1).tolist() == [40] * 6 + [20] * 2
    np.testing.assert_array_equal(received == 0, noise_var == UNSENT)
    np.testing.assert_allclose(np.sum(received**2, axis=1), [40] * 6 + [20] * 2, rtol=1e-5)
    np.testing.assert_allclose(noise_level(np, noise_var), 0, atol=1e-6)


def test_a_scheme_may_train_under_a_peak_limit_of_its_own():
    values = np.random.default_rng(0).standard_normal((16, 96), np.float32)
    sent = AnalogUplink(training_on(None), 96, None, 5).send(values, 0, np)
    assert 10 * np.log10(papr(sent).max()) < 5.3 < 10 * np.log10(papr(values).min())
    assert not FistaNet(FistaNet.Settings(training={"peak_limit_db": 5}), LINK).trains_through_uplink


@pytest.mark.parametrize(
    ("codec_class", "keys"), [(FistaNet, {}), (FistaNet, {"compander": False}), (Tslr, {}), (TslrSvd, {})]
)
def test_networks_learn_both_layers(codec_class, keys):
    model, training = few_paths(GRID), {"samples": 3200, "snr_db": [10, 30]}
    settings = codec_class.Settings(input="eigenvectors", ratio=0.25, stages=2, training=training, **keys)
    codec, h = ready(codec_class(settings, LINK), model), unseen(model, 1)
    check_codec(codec, h)
    assert sgcs(codec.decode(over_awgn(codec.encode(h), 0.01)), h, 2).min() > 0.7
    rank_1 = codec_class(settings, replace(LINK, layers=1))
    assert (rank_1.trained_for() == codec.trained_for()) == codec.serves_all_ranks
    if codec.serves_all_ranks:
        rank_1.load(codec.arrays)
        assert sgcs(rank_1.decode(over_awgn(rank_1.encode(h), 0.01)), h, 2)[0] > 0.9
        sent = rank_1.encode(h)
        noise = Received(sent.bits, 0 * sent.values, sent.values**0, True, np.zeros(len(h), bool))
        assert sgcs(rank_1.decode(noise), h, 2)[0] < 0.4


def test_a_quantised_scheme_adapts_to_the_rank_and_sends_its_turn_as_bits():
    scheme = {"codec": "fista-net", "input": "eigenvectors", "ratio": "5/8", "stages": 1, "quantizer_bits": 4}
    scenario = {
        "channel": {"model": "mmwave", "tx": 16, "rx": 4},
        "uplink": {"model": "ideal"},
        "downlink": {"layers": 2, "throughput": True},
        "drops": 64,
        "schemes": {"it": scheme | {"training": {"samples": 1600}}},
    }
    table = linksim.run(scenario, sweep={"downlink.snr_db": [-20, 40]}).set_index("scheme")
    weak, strong = table.loc["it"].itertuples()
    ri_and_cqi, turn, layer = 1 + 4, 6, 32 * 4  # 64 turns, and 4 bits for each real of 16 ports
    assert weak.payload_bits == ri_and_cqi + turn + layer
    assert strong.payload_bits == pytest.approx(ri_and_cqi + turn + 2 * layer, abs=4)  # the odd rank 1
    assert np.isnan(weak.sgcs_2)
    assert min(weak.sgcs, strong.sgcs, strong.sgcs_2) > 0.9
