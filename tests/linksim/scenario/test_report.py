"""Labels and `[report]` change what is shown, and nothing else."""

import tomllib

import pytest

import analysis
import linksim
from linksim import InputError
from linksim.runner.record import scenario_fingerprint
from linksim.scenario.study import load_study
from tests.linksim.helpers import small

REPORTED = small(
    drops=128,
    schemes={"a": {"codec": "pca", "label": "Linear"}, "b": {"codec": "pca", "ratio": "1/8"}},
    sweep={"uplink.snr_db": [0, 10, 20]},
    report={"baseline": "b", "at": {"uplink": {"snr_db": 20}}},
)


def test_a_finished_run_takes_new_labels_without_simulating_or_training(tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "write_report", lambda folder: None)
    monkeypatch.setenv("LINKSIM_CACHE", str(tmp_path / "cache"))
    out = tmp_path / "out"
    first = linksim.run(REPORTED, out=out)
    stored = [out / "drops.npz", *(tmp_path / "cache").rglob("*.npz")]
    written = [path.stat().st_mtime_ns for path in stored]
    assert analysis.finding(analysis.load(out)).startswith("At feedback SNR 20 dB, Linear gives")

    changes = {"schemes.a.label": "PCA, 1/4", "report.metric": "nmse_db", "report.at.uplink.snr_db": 10}
    assert linksim.run(REPORTED, set=changes, out=out).equals(first)
    assert [path.stat().st_mtime_ns for path in [stored[0], *(tmp_path / "cache").rglob("*.npz")]] == written
    assert "At feedback SNR 10 dB, PCA, 1/4 gives the lowest NMSE" in analysis.finding(analysis.load(out))
    assert tomllib.loads((out / "scenario.toml").read_text())["schemes"]["a"]["label"] == "PCA, 1/4"


def test_bundled_weights_and_the_fingerprint_ignore_them():
    changes = {"schemes.tslr.label": "TSLR", "report.baseline": "csinet"}
    assert linksim.check("mmwave", set=changes) == linksim.check("mmwave")
    assert scenario_fingerprint(load_study("mmwave", changes)) == scenario_fingerprint(load_study("mmwave"))


def test_a_typed_scenario_keeps_its_labels():
    assert load_study(linksim.load(REPORTED)).resolved()["schemes"]["a"]["label"] == "Linear"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"report.metric": "nmse"}, "did you mean nmse_db"),
        ({"report.baseline": "c"}, "no scheme c"),
        ({"report.at.uplink.snr_db": 5}, "choose from 0, 10, 20"),
        ({"report.at.uplink.snr": 10}, "did you mean uplink.snr_db"),
        ({"report.at.precoder": "zf"}, "choose from svd"),
        ({"report": 3}, "should be a table"),
        ({"schemes.a.label": " "}, "is blank"),
    ],
)
def test_mistakes_are_found_before_the_run(changes, message):
    with pytest.raises(InputError, match=message):
        linksim.check(REPORTED, set=changes)


def test_a_report_does_not_stop_changes_to_its_scenario(tmp_path):
    assert load_study(REPORTED, {"uplink.snr_db": 5}).scenario.report.at == {}
    assert load_study(REPORTED, sweep={"uplink.snr_db": [1, 2]}).scenario.report.at == {}
    assert load_study(REPORTED, sweep={"uplink.snr_db": [1, 20]}).scenario.report.at == {"uplink.snr_db": 20}
    (tmp_path / "parent.toml").write_text(load_study(REPORTED).toml())
    child = {"extends": tmp_path / "parent.toml", "schemes": {"b": False}, "report": {"metric": "sgcs"}}
    assert linksim.load(child).report.model_dump() == {
        "metric": "sgcs",
        "baseline": None,
        "at": {"uplink.snr_db": 20},
    }
