"""Stored weights are found for what they were trained for, and for nothing else."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import linksim
from feedback.codecs.hybrid.codec import Hybrid
from feedback.codecs.pca import Pca
from feedback.codecs.tslr.codec import Tslr
from feedback.storage.weights import Weights
from linksim.channels.mmwave import MmWave
from linksim.scenario import defaults
from tests.linksim.helpers import row, small

PCA = small(schemes={"pca": {"codec": "pca"}})
RELEASED = Path(__file__).with_name("release-0.1.0")
"""A scenario, and the weights that release 0.1.0 cached for it. It kept 32 of the 40 taps by default."""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LINKSIM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def must_train(scenario, **options):
    return any("no weights yet" in note for note in linksim.check(scenario, **options))


def add_key(monkeypatch, owner, default, table=None):
    """Gives a built-in class, or one of its tables, the key `new`, as a later release might."""
    base = owner.Settings.model_fields[table].annotation if table else owner.Settings

    class Extended(base):
        new: int = default

    class WithTable(owner.Settings):
        training: Extended = Extended()

    monkeypatch.setattr(owner, "Settings", WithTable if table else Extended)


@pytest.mark.filterwarnings("ignore:Field name")
@pytest.mark.parametrize(
    ("scenario", "scheme", "owner", "table", "key"),
    [
        ("mmwave", "pca", Pca, None, "schemes.pca.new"),
        ("mmwave", "tslr", Tslr, "training", "schemes.tslr.training.new"),
        ("mmwave", "pca", MmWave, None, "channel.new"),
        (PCA, "pca", Pca, None, "schemes.pca.new"),
        (PCA, "pca", MmWave, None, "channel.new"),
    ],
)
def test_a_new_key_orphans_no_weights_until_its_value_changes(
    monkeypatch, scenario, scheme, owner, table, key
):
    linksim.train(scenario, only=[scheme])
    with monkeypatch.context() as next_release:
        add_key(next_release, owner, 1, table)
        assert not must_train(scenario, only=[scheme])
        assert must_train(scenario, only=[scheme], set={key: 2})

    monkeypatch.setitem(defaults._recorded(), "add_key.<locals>.Extended.new", 1)
    add_key(monkeypatch, owner, 2, table)  # the release after it changes the default
    assert must_train(scenario, only=[scheme])
    assert not must_train(scenario, only=[scheme], set={key: 1})


def test_weights_with_a_key_that_this_release_lacks_are_not_used():
    path = linksim.train(PCA)["pca"]
    weights = Weights.load(path)
    path.unlink()
    later = replace(weights.key, settings=weights.key.settings | {"new": 2})
    Weights(later, weights.fitted).save(path.with_name(f"pca-{'0' * 12}.npz"))
    assert must_train(PCA)


def test_weights_that_were_trained_again_are_never_found_in_place_of_the_new_ones():
    linksim.train(PCA)
    linksim.train(PCA, minutes=0.1)["pca"].unlink()
    assert must_train(PCA)


def test_the_cache_of_the_first_release_serves_the_taps_that_it_was_trained_with(cache, capsys):
    shutil.copytree(RELEASED, cache / "weights")
    linksim.run(RELEASED / "study.toml", set={"schemes.*.taps": 32})
    assert "Training" not in capsys.readouterr().err
    for scheme in ("pca", "fista"):
        assert must_train(RELEASED / "study.toml", set={"schemes.*.taps": 40}, only=[scheme])


@pytest.mark.parametrize(("scheme", "released_nmse_db"), [("pca", -20.96), ("fista", -15.02)])
def test_named_weights_of_the_first_release_give_its_result(scheme, released_nmse_db):
    (path,) = RELEASED.glob(f"{scheme}-*.npz")
    table = linksim.run(RELEASED / "study.toml", set={f"schemes.{scheme}.weights": path}, only=[scheme])
    assert row(table, scheme).nmse_db == pytest.approx(released_nmse_db, abs=0.01)


@pytest.mark.parametrize("taps", [{"schemes.pca.taps": 8}, {"schemes.pca.taps": 40}, {}])
@pytest.mark.parametrize("band", [{}, {"channel.subcarriers": 256, "channel.spacing_khz": 15}])
def test_a_named_file_decides_the_taps_unless_the_scheme_sets_them(taps, band):
    scenario, only = linksim.load(RELEASED / "study.toml", set=band), ["pca"]
    named = {"schemes.pca.weights": linksim.train(scenario, set=taps, only=only)["pca"]}
    expected = row(linksim.run(scenario, set=taps, only=only), "pca")
    assert row(linksim.run(scenario, set=named, only=only), "pca").nmse_db == expected.nmse_db
    with pytest.raises(linksim.InputError, match=r"was made for taps = \d+, but here it is 16"):
        linksim.check(scenario, set=named | {"schemes.pca.taps": 16}, only=only)


def test_weights_for_the_default_delays_never_serve_as_many_dft_taps():
    """The default may be a window of oversampled taps, and its ratio counts no more than 32 of them."""
    for band in [{}, {"channel.subcarriers": 256, "channel.spacing_khz": 15}]:
        scenario, only = linksim.load(RELEASED / "study.toml", set=band), ["pca"]
        path = linksim.train(scenario, only=only)["pca"]
        as_many = {"schemes.pca.taps": Weights.load(path).key.settings["taps"]}
        assert must_train(scenario, set=as_many, only=only)
        with pytest.raises(linksim.InputError, match="was made for"):
            linksim.check(scenario, set=as_many | {"schemes.pca.weights": path}, only=only)


def test_weights_of_an_earlier_revision_open_by_name_but_are_not_served_from_the_cache():
    scenario, trained_for = small(schemes={"hybrid": {"codec": "hybrid", "samples": 256}}), Hybrid.trained_for
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Hybrid, "trained_for", lambda codec: trained_for(codec) | {"revision": 1})
        path = linksim.train(scenario)["hybrid"]
    assert must_train(scenario)
    assert row(linksim.run(scenario, set={"schemes.hybrid.weights": path}), "hybrid").sgcs > 0.8
