from dataclasses import replace

import numpy as np
import pytest

import linksim
from feedback.codecs.hybrid.classes import Classes, turns_of
from feedback.codecs.hybrid.codec import Hybrid, HybridSettings
from feedback.codecs.hybrid.mixture import AnalogCode, Cluster
from feedback.codecs.hybrid.signatures import Signatures
from feedback.link import Grid, Link, Panel
from feedback.settings import InputError
from linksim.streams import Draws, Streams, complex_normal
from linksim.uplink import Uplink, UplinkSettings
from tests.feedback.moving import Rays, sgcs
from tests.feedback.trials import Drawn, training_on, unseen

LINK = Link(Grid(5, 2, Panel(4, 1, 2)), channel_uses=128)


def model(grid):
    return Drawn(grid, lambda rng, count: Rays(grid, 0, 3, count, rng).at(0))


def fitted(link):
    return Hybrid(HybridSettings(samples=1024), link).fit(training_on(model(link.grid))).arrays


def hybrid(arrays, link=LINK, **keys):
    codec = Hybrid(HybridSettings(**keys), link)
    codec.load(arrays)
    return codec


def over_uplink(codec, **settings):
    h = unseen(model(codec.link.grid))
    settings = UplinkSettings(**{"channel_uses": codec.link.channel_uses} | settings)
    received = Uplink(settings, codec.format).send(codec.encode(h), Draws(Streams(1), len(h)))
    return sgcs(codec.decode(received), h, codec.link)


@pytest.fixture(scope="module")
def arrays():
    return fitted(LINK)


def test_one_set_of_weights_improves_with_the_snr_and_has_no_cliff(arrays):
    curve = [over_uplink(hybrid(arrays), snr_db=snr_db) for snr_db in range(-14, 8, 2)]
    assert np.diff(curve).min() > 0
    assert np.diff(curve).max() < 0.25
    assert curve[5] > 0.75  # −4 dB; a random precoder has 1/8


@pytest.mark.parametrize(("uses", "values"), [(None, 256), (16, 32), (61, 122), (1000, 256)])
def test_the_same_weights_fill_any_budget_with_unit_energy(arrays, uses, values):
    codec = hybrid(arrays, replace(LINK, channel_uses=uses))
    sent = codec.encode(unseen(model(LINK.grid), 1)).values
    assert sent.shape[1] == codec.format.values == values
    np.testing.assert_allclose(np.mean(sent**2, axis=1), 1, atol=1e-4)
    assert over_uplink(codec, snr_db=15) > 0.85


def test_a_fading_uplink_is_decoded_with_each_values_own_noise(arrays):
    codec = hybrid(arrays, replace(LINK, channel_uses=116))
    assert over_uplink(codec, model="fading", profile="tdl-c", antennas=1, snr_db=5, channel_uses=128) > 0.8


def test_many_subbands_are_sent_in_groups():
    link = Link(Grid(67, 2, Panel(3)), channel_uses=128)
    assert over_uplink(hybrid(fitted(link), link), snr_db=20) > 0.7


def test_a_tiny_budget_and_weights_for_another_array_are_refused(arrays):
    with pytest.raises(InputError, match="needs 16 channel uses and has 15"):
        Hybrid(HybridSettings(), replace(LINK, channel_uses=15))
    with pytest.raises(InputError, match="weights are for another"):
        hybrid(arrays, Link(Grid(5, 2, Panel(8, 1, 2))))


def test_the_class_share_trades_a_weak_uplink_against_a_good_one(arrays):
    usual, small = hybrid(arrays), hybrid(arrays, class_share=0.3)
    assert usual.trained_for() == small.trained_for()
    assert over_uplink(usual, snr_db=-12) > over_uplink(small, snr_db=-12) + 0.05
    assert over_uplink(usual, snr_db=0) < over_uplink(small, snr_db=0) - 0.02


def test_weights_with_bases_across_the_subbands_still_serve():
    """As version 0.1.0 stored them. These hold the whole space of vectors."""
    mean = np.full((1, 5, 8), 0.1)
    stored = {
        "means": np.stack([mean, 0 * mean], axis=-1)[None],
        "bases": np.stack([np.eye(40), np.zeros((40, 40))], axis=-1)[None],
        "variances": np.full((1, 40), 0.01),
        "shape_counts": np.ones(1),
        "turn_counts": np.ones(16),
    }
    assert over_uplink(hybrid(stored), snr_db=30) > 0.98


def test_signatures_are_as_alike_as_their_directions():
    directions = Classes(
        turns_of(Panel(8, 1, 2)).reshape(-1, 16), np.ones((1, 1, 16), np.complex64)
    ).directions
    reports = Signatures(directions, np.full(128, 1 / 128, np.float32), 0.9).modulate(
        np.arange(128), np.zeros((128, 128), np.complex64)
    )
    similarity = np.abs(directions[0].conj() @ directions[0].T) ** 2
    assert np.corrcoef(similarity.ravel(), (reports @ reports.T).ravel())[0, 1] > 0.85


def test_components_that_share_a_coefficient_are_told_apart_by_their_profile():
    variances = np.full((3, 64), 1e-6, np.float32)
    variances[np.arange(3)[:, None], np.arange(16, 64).reshape(3, 16)[:, :4]] = 0.25
    variances[:, :9] = 0.1
    cluster = Cluster(np.zeros((1, 1, 64), np.complex64), np.eye(64, dtype=np.complex64), variances)
    vectors = cluster.vectors(
        complex_normal(np.random.default_rng(0), (90, 64)) * np.tile(variances, (30, 1)) ** 0.5
    )
    code = AnalogCode(cluster, uses=24)
    found = code.decode(code.encode(vectors), np.full(90, 1e-5, np.float32))
    assert np.mean(np.abs(found - vectors) ** 2) < 0.15 * np.mean(np.abs(vectors) ** 2)


def test_the_bundled_weights_pass_wideband_type_i_on_a_weak_uplink_and_combination_6_on_a_good_one():
    schemes, sweep = ["hybrid", "type1-wideband", "etype2-6"], {"uplink.snr_db": [-8, 15]}
    table = linksim.run("dense-urban", set={"drops": 128}, only=schemes, sweep=sweep)
    best = table[table.scheme.isin(schemes)].set_index("scheme").groupby("uplink.snr_db").sgcs.idxmax()
    assert list(best) == ["hybrid", "hybrid"]
