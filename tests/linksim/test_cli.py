"""The commands, as a user runs them."""

import json
import subprocess
import sys
import tomllib

import pandas as pd
import pytest
from typer.testing import CliRunner

import analysis
import linksim
from linksim.cli import app
from tests.linksim.helpers import row, small

HEAVY = ("tensorflow", "keras", "sionna", "numba", "pandas", "matplotlib", "scipy")


def command(*arguments, cwd=None, flags=()):
    words = [sys.executable, *flags, "-m", "linksim", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize(
    "arguments", ["--help", "list", "show mobility", "check mmwave", "check dense-urban"]
)
def test_quick_commands_load_no_heavy_library(arguments):
    result = command(*arguments.split(), flags=["-X", "importtime"])
    assert result.returncode == 0
    assert {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}.isdisjoint(HEAVY)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run mmwave --set uplink.snr=3", "did you mean snr_db?"),
        ("run mmwave --set drops", "should be KEY=VALUE"),
        ("run mmwave --only fistanet", "did you mean fista-net?"),
        ("sweep mmwave uplink.snr_db=10:0:5", "never lead from 10 to 0"),
        ("run mmwave --workers 0", "1 or more"),
        ("run gone.toml", "neither a file nor a bundled scenario"),
        ("export mobility h.npy", "pin channel.speed_kmh with --set"),
        ("compare nowhere", "nowhere"),
        ("plot nowhere --ylim 1", "two numbers with a comma"),
        ("table nmse nowhere --baseline a", "takes no --baseline"),
    ],
)
def test_bad_input_exits_with_2_and_one_line_before_any_work(arguments, message, tmp_path):
    result = command(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    (line,) = result.stderr.splitlines()
    assert message in line


def test_an_absent_gpu_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    result = command("run", "mmwave", "--device", "gpu", cwd=tmp_path)
    assert result.returncode == 2
    assert "GPU" in result.stderr


def test_a_run_prints_its_table_without_noise_and_its_recipe_gives_it_again(tmp_path):
    result = command("run", "mmwave", "--only", "tslr-svd", "--set", "drops=64", cwd=tmp_path)
    assert all(word in result.stdout for word in ("NMSE", "Rate", "Gain", "tslr-svd", "perfect", "no-csi"))
    assert {line.partition(":")[0] for line in result.stderr.splitlines()} <= {"mmwave", "Simulating"}
    (folder,) = (tmp_path / "results").iterdir()
    record = json.loads((folder / "run.json").read_text())
    assert {"channel", "encode", "uplink", "decode", "precode"} < set(record["seconds"])

    again = command(*record["command"].split()[1:], "--out", "again", cwd=folder, flags=["-X", "importtime"])
    assert (folder / "again/results.csv").read_text() == (folder / "results.csv").read_text()
    if record["device"] == "cpu (tensorflow)":
        assert "| tensorflow" not in again.stderr  # the compiled networks were cached


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".h5"])
def test_an_export_reads_back_to_the_same_results(suffix, tmp_path):
    scenario = {
        "drops": 150,
        "channel": {"model": "cdl", "subcarriers": 6, "columns": 2, "speed_kmh": 50, "users": 2},
        "timing": {"slots": 4, "delay_slots": 1, "period_slots": 2},
        "schemes": {"etype2": {"codec": "etype2"}},
    }
    read_back = scenario | tomllib.loads(linksim.export(scenario, tmp_path / f"h{suffix}"))
    pd.testing.assert_frame_equal(linksim.run(read_back), linksim.run(scenario), rtol=1e-4)
    with pytest.raises(linksim.InputError, match="exists"):
        linksim.export(scenario, tmp_path / f"h{suffix}")


@pytest.mark.parametrize(("ratio", "nmse_db"), [(16, -17.46), (32, -11.16), (64, -8.58)])
def test_the_authors_checkpoints_give_their_figures(ratio, nmse_db, shared_data, tmp_path):
    linksim.import_weights(shared_data / f"fistanet_authors/indoor_cr{ratio}", tmp_path / "w.npz")
    scenario = {
        "channel": {"model": "file", "path": shared_data / "cost2100_indoor.mat"},
        "uplink": {"model": "ideal"},
        "schemes": {"theirs": {"codec": "fista-net", "ratio": f"1/{ratio}", "weights": tmp_path / "w.npz"}},
    }
    assert row(linksim.run(scenario), "theirs").nmse_domain_db == pytest.approx(nmse_db, abs=0.1)


def test_awgn_at_100_db_is_within_half_a_db_of_ideal():
    table = linksim.run(
        "mmwave", set={"uplink.snr_db": 100, "drops": 128}, sweep={"uplink.model": "awgn,ideal"}
    )
    assert table.groupby("scheme").nmse_db.agg(lambda pair: pair.max() - pair.min()).max() < 0.5


def test_a_papers_figure_and_table_come_from_a_result_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(analysis, "write_report", lambda folder: None)
    scenario = small(drops=16, schemes={"pca": {"codec": "pca", "label": "P&CA"}})
    linksim.run(scenario, sweep={"schemes.*.ratio": ["1/8", "1/4"], "uplink.snr_db": [0, 10]}, out="r")
    for words in (
        "plot r -y nmse_db -x ratio --at uplink.snr_db=0 --only pca --ylim -9, --size 3x2 -o paper/a.pdf",
        "table nmse r --at uplink.snr_db=0 -o paper/a.tex",
        "table sweep r --metric nmse_db -o paper/b.md",
    ):
        assert CliRunner().invoke(app, words.split(), catch_exceptions=False).exit_code == 0
    assert b"/MediaBox [ 0 0 216 144 ]" in (tmp_path / "paper/a.pdf").read_bytes()
    # PCA keeps 8 of the 32 real values, so each side multiplies by a matrix of 256 entries.
    assert r"1/4 & P\&CA & $" in (text := (tmp_path / "paper/a.tex").read_text())
    assert "$256$ & $256$" in text
    assert (tmp_path / "paper/b.md").read_text().startswith("| Scheme | 0 dB | 10 dB |")
