import html
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.image import imread

import analysis
from analysis.shortfalls import crowded_shortfalls


@pytest.fixture(scope="module")
def report(awkward_folder):
    return analysis.write_report(awkward_folder)


def test_every_figure_comes_in_three_formats_under_a_safe_name(report):
    names = [
        *(f"{y}_vs_uplink_snr_db" for y in ("nmse_db", "sgcs", "rate_bps_hz")),
        *(f"{y}_vs_schemes_up_50_ratio" for y in ("nmse_db", "rate_bps_hz")),
        "rate_bps_hz_vs_channel_uses",
        "precoding_gain_db_vs_scheme",
        "rate_distribution",
        "channels",
        "timeline",
    ]
    figures = report.parent / "figures"
    assert {path.name for path in figures.iterdir()} == {
        f"{name}.{suffix}" for name in names for suffix in ("png", "pdf", "svg")
    }
    for path in figures.glob("*.pdf"):
        assert b"/MediaBox [ 0 0 252 " in path.read_bytes()  # 3.5 inches
        assert b"/Type3" not in path.read_bytes()
    assert len((report.parent / "results.md").read_text("utf-8").splitlines()) == 2 + 60


def test_the_page_is_one_file_and_holds_the_recipe(report):
    page = report.read_text("utf-8")
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    for text in ("linksim run scenario.toml", "seed = 1", "ab" * 32, "65,536", np.__version__):
        assert text in page


def test_a_long_sweep_of_several_keys_gives_a_short_page(make_folder):
    sweep = {"channel.model": ["uma", "cdl"], "uplink.snr_db": list(range(20)), "seed": [1, 2]}
    folder = make_folder(["a"], sweep, precoders=["svd", "mrt"], drops=lambda _: 2)
    page = analysis.write_report(folder).read_text("utf-8")
    assert "At channel.model = cdl, seed = 2, with svd precoding: 60 of 480 rows" in page
    assert (folder / "figures" / "precoding_gain_db_vs_precoder.svg").is_file()


def test_curves_that_crowd_under_perfect_get_a_logarithmic_figure(make_folder):
    folder = make_folder(
        list("abcd"), {"uplink.snr_db": [0, 10]}, rate=lambda _, at, order: 24.75 - order / 4
    )
    ((column, shortfalls),) = crowded_shortfalls(analysis.load(folder).table)
    assert shortfalls[column][:4].tolist() == pytest.approx([0.01, 0.02, 0.03, 0.04])
    assert shortfalls[[f"{column}_lo", f"{column}_hi"]].iloc[0].tolist() == pytest.approx([0.006, 0.014])
    assert not list(crowded_shortfalls(analysis.load(make_folder(list("abcd"), name="apart")).table))


def test_a_run_of_one_drop_with_no_scheme_and_no_sweep(make_folder):
    page = analysis.write_report(make_folder([], drops=lambda _: 1)).read_text("utf-8")
    assert re.findall(r"figures/(\w+)\.pdf", page) == ["rate_bps_hz_vs_scheme", "rate_distribution"]


def test_chromium_shows_the_figures_and_the_names_as_text(report, awkward_names, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    alone = shutil.copy(report, tmp_path / "alone.html")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom window-size=1300,900"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    paths = [f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={tmp_path / 'page.png'}"]
    command = [browser, *(f"--{flag}" for flag in flags.split()), *paths, alone.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout

    assert set(awkward_names) <= set(map(html.unescape, re.findall(r"<td>([^<]*)</td>", dom)))
    assert "<h1>&lt;i&gt;run</h1>" in dom
    assert "<b>x" not in dom
    pixels = imread(tmp_path / "page.png")[300:, :, :3]  # below the heading, only figures have colour
    strongly_coloured = (np.ptp(pixels, axis=-1) > 0.5) & (pixels.min(axis=-1) < 0.1)
    assert all(third.sum() > 300 for third in np.array_split(strongly_coloured, 3, axis=1))
