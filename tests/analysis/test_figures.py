import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import analysis
from analysis.styles import styles

SNRS = {"uplink.snr_db": [20, 0, 10]}
PAPER = ["tslr", "fista-net", "fista", "tval3", "ista-net+", "csinet", "csinet+"]
OTHERS = ["tslr-svd", "pca", "paths", "type1", "etype2", "etype2-1", "etype2-3", "etype2-6", "tracking"]


def line(ax, name):
    (found,) = (line for line in ax.lines if line.get_label() == name)
    return found


def legend_names(ax):
    return [text.get_text() for text in (ax.get_legend() or ax.figure.legends[0]).get_texts()]


def test_a_curve_has_the_tables_values_and_intervals(make_folder):
    ax = analysis.plot(analysis.load(make_folder(sweep=SNRS)).table)
    np.testing.assert_allclose(line(ax, "tslr").get_xydata(), [[0, 3.5], [10, 4.5], [20, 5.5]])
    np.testing.assert_allclose(ax.collections[1].get_segments()[0], [[0, 3.42], [0, 3.58]])
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title()) == ("Feedback SNR (dB)", "Rate (bit/s/Hz)", "")
    assert ax.figure.get_figwidth() == 3.5
    assert mpl.rcParams["font.family"] == mpl.rcParamsOrig["font.family"]


def test_other_keys_are_held_and_named(make_folder):
    results = analysis.load(
        make_folder(
            sweep=SNRS | {"channel.speed_kmh": [3, 30, 60]},
            precoders=["svd", "mrt"],
            rate=lambda scheme, point, _: 100 - point["channel.speed_kmh"],
        )
    )
    middle, chosen = analysis.plot(results), analysis.plot(results, where={"channel.speed_kmh": 3})
    assert middle.get_title() == "At speed 30 km/h, with svd precoding"
    assert line(middle, "tslr").get_ydata().tolist() == [70] * 3
    assert line(chosen, "tslr").get_ydata().tolist() == [97] * 3
    with pytest.raises(analysis.ResultsError, match="choose from 3, 30, 60"):
        analysis.plot(results, where={"channel.speed_kmh": 5})
    with pytest.raises(analysis.ResultsError, match="no nmse; choose from"):
        analysis.plot(results, "nmse")


def test_no_csi_moves_to_the_legend_when_it_would_flatten_the_curves(make_folder):
    ax = analysis.plot(analysis.load(make_folder(sweep=SNRS, rate=lambda *_: 19.0)))
    assert ax.get_ylim()[0] > 18
    assert legend_names(ax)[-1] == "no-csi: 1.500, off scale"


def test_ratios_are_placed_by_value_and_overhead_follows_each_schemes_own(make_folder):
    uses = {"1/16": 16, "1/8": 32, "1/4": 64}
    folder = make_folder(
        sweep={"schemes.tslr.ratio": list(uses)},
        cells=lambda name, at: {"channel_uses": uses[at["schemes.tslr.ratio"]] if name == "tslr" else 32},
    )
    ax = analysis.plot(analysis.load(folder))
    assert line(ax, "tslr").get_xdata().tolist() == [1 / 16, 1 / 8, 1 / 4]
    assert [label.get_text() for label in ax.get_xticklabels()] == list(uses)
    ax = analysis.plot(analysis.load(folder), x="channel_uses")
    assert line(ax, "tslr").get_xdata().tolist() == [16, 32, 64]
    assert line(ax, "fista-net").get_xdata().tolist() == [32]
    assert list(line(ax, "perfect").get_ydata()) == [20, 20]


def test_the_bound_is_a_thin_line(make_folder):
    def bound(scheme, point):
        return {"nmse_bound_db": -12 - point["uplink.snr_db"]} if scheme == "paths" else {}

    ax = analysis.plot(analysis.load(make_folder(["paths", "pca"], SNRS, cells=bound)), "nmse_db")
    thinnest = min(ax.lines, key=lambda line: line.get_linewidth())
    assert thinnest.get_ydata().tolist() == [-12, -22, -32]
    assert legend_names(ax) == ["paths", "pca", "no-csi", "paths bound"]


def test_the_distribution_is_the_uniform_fading_of_the_drops(make_folder):
    ax = analysis.plot_distribution(analysis.load(make_folder(drops=lambda _: 5000)))
    rates, shares = ax.lines[0].get_data()
    assert np.abs(shares - np.clip((rates - 3) / 2, 0, 1)).max() < 0.03


def test_the_timeline_joins_each_report_to_its_own_end(awkward_folder):
    ax = analysis.plot_timeline(analysis.load(awkward_folder))
    arrived, lost = (line.get_xdata().reshape(-1, 3)[:, :2].tolist() for line in ax.lines[:2])
    assert (arrived[:2], lost[0]) == ([[0, 1], [4, 5]], [2, 3])


def test_names_are_drawn_as_typed_on_the_users_axes(awkward_folder, awkward_names):
    ax = Figure().subplots()
    assert analysis.plot(analysis.load(awkward_folder), ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert legend_names(ax) == [*awkward_names, "perfect", "no-csi"]
    assert not any(text.get_parse_math() for text in ax.get_legend().get_texts())


def test_markers_alone_tell_schemes_apart_and_built_in_styles_are_fixed():
    chosen = styles([*PAPER, *OTHERS, "hybrid", "pursuit", "transformer", *"abcde"])
    assert len({(style.marker, style.filled) for style in chosen.values()}) == len(chosen)
    assert all(styles([name, "mine"])[name] == chosen[name] for name in PAPER + OTHERS)
