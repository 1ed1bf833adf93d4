"""Figures of chosen schemes, and of several folders."""

import pytest

import analysis
from tests.analysis.test_figures import legend_names, line

SNR = "uplink.snr_db"


def test_folders_that_differ_in_a_key_make_one_curve_against_it(make_folder):
    folders = [
        make_folder(name=f"at{snr}", downlink={"snr_db": snr}, rate=lambda *_, snr=snr: 5 + snr / 10)
        for snr in (10, 0)
    ]
    ax = analysis.plot(folders, x="downlink.snr_db", schemes=["tslr"])
    assert line(ax, "tslr").get_xydata().tolist() == [[0, 5], [10, 6]]
    assert (legend_names(ax), ax.get_xlabel()) == (["tslr"], "Downlink SNR (dB)")


def test_a_sweep_in_two_parts_is_joined_but_other_results_are_not(make_folder):
    low, high = (
        make_folder(["a"], {SNR: [0, 10]}, name="low"),
        make_folder(["a"], {SNR: [10, 20]}, name="high"),
    )
    assert line(analysis.plot([high, low]), "a").get_ydata().tolist() == [3, 4, 5]
    retrained = make_folder(["a"], {SNR: [0, 10]}, name="retrained", rate=lambda *_: 3.5)
    assert legend_names(analysis.plot([low, retrained])) == ["a (low)", "a (retrained)", "perfect", "no-csi"]


def test_folders_with_other_settings_are_kept_apart_and_the_difference_is_told(make_folder, caplog):
    folders = [
        make_folder(["a"], {SNR: snrs}, name=model, channel={"model": model})
        for model, snrs in {"uma": [0, 10], "cdl": [20, 30]}.items()
    ]
    assert legend_names(analysis.plot(folders, schemes=["a"])) == ["a (uma)", "a (cdl)"]
    assert caplog.messages == ["cdl differs from uma: channel.model = cdl against uma."]


def test_a_key_is_held_where_all_folders_have_results(make_folder):
    folders = [make_folder(["swept"], {SNR: [10, 20, 30]}, name="a"), make_folder(["fixed"], name="b")]
    ax = analysis.plot(folders, x="scheme", ylim=(1, 5))
    assert ax.get_xlim() == (1, 5)
    assert (ax.get_title(), line(ax, "fixed").get_xdata().tolist()) == ("At feedback SNR 10 dB", [4])


def test_a_folder_of_one_ratio_is_a_point_and_not_a_level(make_folder):
    swept = make_folder(["a"], {"schemes.*.ratio": ["1/8", "1/4"]}, name="swept")
    single = make_folder(["b"], name="single", schemes_table={"b": {"codec": "pca", "ratio": 0.25}})
    assert line(analysis.plot([swept, single]), "b").get_xdata().tolist() == [0.25]


def own_ratio(name, point):
    costs = dict.fromkeys(["parameters", "encoder_macc", "decoder_macc"], 100)
    return costs | {"ratio": 0.5 if name == "pretrained" else point["schemes.*.ratio"]}


@pytest.mark.parametrize("together", [False, True])
def test_a_pretrained_model_stands_at_its_own_ratio_only(make_folder, together):
    names = ["pca", "pretrained"] if together else ["pca"]
    folders = [make_folder(names, {"schemes.*.ratio": [0.125, 0.25, 0.5]}, cells=own_ratio)]
    if not together:
        folders.append(make_folder(["pretrained"], name="mine", cells=own_ratio))
    ax = analysis.plot(folders)
    assert line(ax, "pretrained").get_xdata().tolist() == [0.5]
    assert line(ax, "pca").get_xdata().tolist() == [0.125, 0.25, 0.5]
    differences = analysis.compare(folders, baseline="pca").differences
    assert differences.loc[differences["scheme"] == "pretrained", "schemes.*.ratio"].tolist() == [0.5]


def test_the_report_does_not_move_a_pretrained_model(make_folder, monkeypatch):
    monkeypatch.setattr("analysis.report._write_figures", lambda results: [])
    sweep = {"schemes.*.ratio": [0.125, 0.25]}
    results = analysis.load(make_folder(["pca", "pretrained"], sweep, cells=own_ratio))
    assert "At compression ratio 0.25, pca " in analysis.write_report(results.folder).read_text("utf-8")
    table = analysis.summary(results.table, results.swept)
    assert table.loc[table["Scheme"] == "pretrained", "Compression ratio"].tolist() == ["0.5"]


def test_a_codebook_is_a_point_against_the_bits_that_others_sweep(make_folder):
    folder = make_folder(
        ["pursuit", "etype2"],
        {"schemes.*.bits": [60, 120]},
        cells=lambda name, point: {"payload_bits": 111 if name == "etype2" else point["schemes.*.bits"]},
    )
    ax = analysis.plot(folder)
    assert [line(ax, name).get_xdata().tolist() for name in ("pursuit", "etype2")] == [[60, 120], [111]]


@pytest.mark.parametrize(
    ("key", "curves"),
    [
        (SNR, ["m (old)", "m (new)"]),
        ("schemes.m.taps", ["m"]),
        ("schemes.other.taps", ["m (old)", "m (new)"]),
    ],
)
def test_other_weights_make_another_curve_unless_the_swept_key_explains_them(make_folder, key, curves):
    folders = [
        make_folder(["m"], {key: values}, name=name, built=lambda _, name=name: [{"weights_sha256": name}])
        for name, values in {"old": [4, 8], "new": [12, 16]}.items()
    ]
    assert legend_names(analysis.plot(folders, schemes=["m"])) == curves


def test_sizes_of_one_codec_make_one_curve(make_folder):
    bits = {"etype2-6": 279, "etype2-1": 62, "mine": 100}
    folder = make_folder(
        list(bits),
        cells=lambda name, _: {"payload_bits": bits[name]},
        schemes_table={f"etype2-{n}": {"codec": "etype2", "combination": n} for n in (1, 6)},
    )
    ax = analysis.plot(folder, "sgcs", "payload_bits", labels={"mine": "Ours"})
    assert line(ax, "etype2").get_xydata().tolist() == [[62, 0.18], [279, 0.16]]
    assert legend_names(ax) == ["etype2", "Ours", "perfect", "no-csi"]


def test_one_metric_against_another_follows_the_sweep(make_folder):
    ax = analysis.plot(make_folder(["a"], {SNR: [0, 20]}), "rate_bps_hz", "sgcs")
    assert line(ax, "a").get_xydata().tolist() == [[0.12, 3], [0.2, 5]]


@pytest.mark.parametrize("size", [None, (3.5, 2.6), (7.16, 2.0)])
def test_fourteen_schemes_differ_in_greyscale_and_the_legend_covers_nothing(make_folder, size):
    names = [f"scheme-{number}" for number in range(14)]
    ax = analysis.plot(make_folder(names, {SNR: [0, 10]}), schemes=names, size=size, ylim=(2, None))
    ax.figure.draw_without_rendering()
    assert len({(it.get_marker(), it.get_markerfacecolor() == "white") for it in ax.lines}) == 14
    legend, page = ax.figure.legends[0].get_window_extent(), ax.figure.bbox
    assert not legend.overlaps(ax.get_tightbbox())
    assert page.x0 <= legend.x0 < legend.x1 <= page.x1
    assert ax.get_ylim()[0] == 2
    assert size is None or tuple(ax.figure.get_size_inches()) == size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schemes": ["tlsr"]}, "no scheme tlsr"),
        ({"y": "nmse_db", "schemes": ["perfect", "tslr"]}, "perfect has no nmse_db"),
        ({"y": "scheme"}, "not a column of numbers"),
        ({"y": "nmse_db", "log_y": True}, "needs positive values"),
        ({"size": (89, 60)}, "in inches"),
        ({"size": (1.5, 1.1)}, "needs a height"),
    ],
)
def test_what_cannot_be_drawn_is_refused(make_folder, options, message):
    with pytest.raises(analysis.ResultsError, match=message):
        analysis.plot(make_folder(sweep={SNR: [0, 10]}), **options)
