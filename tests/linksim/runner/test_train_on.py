import numpy as np
import pytest

import linksim
from feedback.settings import InputError
from linksim.runner.plan import Plan
from linksim.runner.weights.key import key_of
from linksim.runner.weights.provision import check_weights, untrained_codec
from linksim.scenario.study import load_study
from linksim.streams import complex_normal
from linksim.training import ChannelTraining

SMALL = {"subcarriers": 4, "columns": 2, "rows": 1, "rx": 2}
AXES = {"model": "file", "polarisations": 2, "axes": ["drop", "subcarrier", "rx", "tx"], "synchronise": False}
OWN_MODEL = """
import numpy as np
from feedback import Grid, Panel
from linksim.channels.base import ChannelModel

class Flat(ChannelModel):
    grid = Grid(4, 2, Panel(4))

    def draw(self, streams, block):
        return self

    def at(self, time_s):
        return np.full((self.block_drops, 1, 4, 2, 4), VALUE, np.complex64)
"""


def scenario(train_on, channel=None, **tables):
    schemes = {"pca": {"codec": "pca", "ratio": 0.25, "train_on": train_on}}
    return {"drops": 16, "channel": channel or {"model": "uma", **SMALL}, "schemes": schemes, **tables}


def codecs(table):
    return Plan(load_study(table)).codecs


def training(table):
    (spec,) = codecs(table)
    return ChannelTraining(spec.channel.build(), None)


def saved(path, h):
    np.save(path, h)
    return AXES | {"path": str(path)}


def distinct(count, seed=0):
    """Channels at unit power, so that a file gives them back as they are."""
    h = complex_normal(np.random.default_rng(seed), (count, 4, 2, 4))
    return h / np.sqrt(np.mean(abs(h) ** 2, (1, 2, 3), keepdims=True))


def numbers(samples, h):
    """Each sample's place in h, or -1."""
    same = abs(samples[:, None] - h).max(axis=(2, 3, 4)) < 1e-5
    return np.where(same.any(axis=1), same.argmax(axis=1), -1)


def test_a_sweep_over_the_surroundings_tests_one_set_of_weights():
    sweep = {"channel.model": ["uma", "umi"], "channel.version": [16.1, 19.2], "channel.indoor_share": [0, 1]}
    channel = {"model": "uma", "elements_per_port": 4, "electrical_tilt_deg": 102, "users": 2, **SMALL}
    (elsewhere,) = codecs(scenario({"model": "uma"}, channel, sweep=sweep))
    (at_home,) = codecs(scenario(None, channel))
    assert key_of(elsewhere, untrained_codec(elsewhere)) == key_of(at_home, untrained_codec(at_home))


def test_the_bundled_generalisation_study_has_all_its_weights():
    assert not check_weights(Plan(load_study("generalisation")))


def test_weights_from_the_tested_channel_do_best_and_a_mixtures_lie_between():
    tested, other = ({"model": "cdl", "profile": profile} for profile in "da")
    table = scenario(None, tested | SMALL | {"columns": 8}, uplink={"model": "ideal"})
    table["schemes"] = {
        name: {"codec": "pca", "ratio": "1/32", "train_on": train_on}
        for name, train_on in {"home": tested, "mixed": [other | {"share": 3}, tested], "away": other}.items()
    }
    nmse_db = linksim.run(table).set_index("scheme").nmse_db
    assert nmse_db["home"] + 0.5 < nmse_db["mixed"] < nmse_db["away"] - 0.5


def test_every_batch_of_a_mixture_holds_each_channel_in_its_share(tmp_path):
    h = distinct(100)
    source = training(
        scenario([saved(tmp_path / "h.npy", h) | {"share": 0.25}, {"model": "umi", "share": 0.75}])
    )
    found = numbers(source.channels(0, 640), h)
    assert ((found >= 0).reshape(-1, 32).sum(axis=1) == 8).all()
    assert found[found >= 0].tolist() == [number % 90 for number in range(160)]
    assert set(numbers(source.validation(64), h)) == {-1, *range(90, 100)}
    np.testing.assert_array_equal(source.channels(9_990, 300)[200:], source.channels(10_190, 100))


def test_no_generated_sample_comes_twice_in_training_validation_or_test():
    table = scenario([{"model": "uma"}, {"model": "uma", "site_distance_m": 200.001}], seed=0)
    source, (experiment,) = training(table), Plan(load_study(table)).experiments
    tested = experiment.channel.build().draw(linksim.streams.Streams(0), 0).at(0)[:, 0]
    h = np.concatenate([source.channels(0, 300), source.channels(9_900, 300), source.validation(200), tested])
    shapes = abs(h).reshape(len(h), -1)
    apart = np.linalg.norm(shapes[:, None] - shapes, axis=-1) + np.eye(len(h))
    assert apart.min() > 0.01


def test_files_lose_the_drops_that_are_tested_on_or_in_an_earlier_file(tmp_path):
    h = distinct(100)
    parts = {"test": h[:30], "first": 1j * h[20:70], "second": h[60:]}
    test, first, second = (saved(tmp_path / f"{name}.npy", part) for name, part in parts.items())
    source = training(scenario([first, second], test))
    trained, held_out = (
        set(numbers(abs(x), abs(h))) for x in (source.channels(0, 200), source.validation(50))
    )
    assert trained | held_out == set(range(30, 100))
    assert not trained & held_out
    with pytest.raises(InputError, match="0 drops that are neither tested on"):
        linksim.check(scenario(test, test))


def test_a_file_that_holds_the_test_draws_is_refused(tmp_path):
    linksim.export(scenario(None), tmp_path / "h.npz")
    table = scenario({"model": "file", "path": str(tmp_path / "h.npz")})
    with pytest.raises(InputError, match="holds channels that seed 1 tests on"):
        linksim.check(table)
    assert "16 drops of h.npz are for training and validation." in linksim.check(table | {"seed": 2})


def test_a_file_with_another_panel_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"read as Panel\(columns=4, rows=1, polarisations=1\)"):
        linksim.check(scenario(saved(tmp_path / "h.npy", distinct(16)) | {"polarisations": 1}))


def test_a_codec_that_learns_nothing_refuses_the_key():
    schemes = {"codebook": {"codec": "type1", "train_on": {"model": "umi"}}}
    with pytest.raises(InputError, match="type1 has nothing to learn; remove train_on"):
        linksim.check(scenario(None, {"model": "uma"}) | {"schemes": schemes})


def test_a_model_trains_for_a_file_with_the_files_tones_and_antennas(tmp_path):
    tested = saved(tmp_path / "h.npy", distinct(16)) | {"spacing_khz": 360.0}
    (spec,) = codecs(scenario({"model": "umi"}, tested))
    assert spec.channel.model.grid == spec.link.grid


def test_a_change_in_a_mixed_in_model_of_ones_own_needs_new_weights(tmp_path):
    keys = []
    for value in ("1", "1j"):
        (tmp_path / "flat.py").write_text(OWN_MODEL.replace("VALUE", value))
        (spec,) = codecs(scenario([{"model": "uma"}, {"model": f"{tmp_path / 'flat.py'}:Flat"}]))
        keys.append(key_of(spec, untrained_codec(spec)))
    assert keys[0] != keys[1]


@pytest.mark.parametrize(
    ("train_on", "message"),
    [
        ({"version": "19.2"}, 'schemes.pca: train_on: needs model = "NAME"'),
        ([{"model": "uma"}, {"model": "umi", "vresion": 1}], "train_on.1.vresion; did you mean version"),
        ({"model": "uma", "share": 0}, "train_on.share: should be greater than 0"),
        (
            {"model": "mmwave"},
            r"are \[1, 2, 4\] as \[subcarrier, rx, tx\], but the tested ones are \[4, 2, 4\]",
        ),
        ("uma", "train_on"),
    ],
)
def test_a_mistake_is_named(train_on, message):
    with pytest.raises(InputError, match=message):
        linksim.check(scenario(train_on))
