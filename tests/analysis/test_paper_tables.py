import json
import shutil
import subprocess

import pandas as pd
import pytest

import analysis

# Payload, and the SGCS of two layers. etype2-3 is larger than etype2-2 and no better, so it is no rival.
REPORTS = {
    "etype2-1": (100, 0.6, 0.6),
    "etype2-2": (160, 0.75, 0.75),
    "etype2-3": (250, 0.7, 0.5),
    "between": (125, 0.85, 0.54),
    "small": (50, 0.3, 0.15),
    "best": (176, 0.825, 0.9),
}


@pytest.fixture
def payloads(make_folder):
    return make_folder(
        list(REPORTS),
        cells=lambda name, _: dict(zip(["payload_bits", "sgcs", "sgcs_2"], REPORTS[name], strict=True)),
        schemes_table={f"etype2-{n}": {"codec": "etype2", "combination": n} for n in (1, 2, 3)},
    )


def test_gain_and_saving_interpolate_the_baselines_best_sizes(payloads):
    table = analysis.sgcs_by_payload(payloads, baseline="etype2").set_index("Scheme")
    against = table[["Gain, layer 1 (%)", "Gain, layer 2 (%)", "Overhead saved (%)"]]
    # eType II has 1 − SGCS = 40 / bits: 0.68 at 125 bits, and it needs 131.1 bits for a mean of 0.695.
    assert against.loc["between"].tolist() == ["+25.0", "-20.6", "4.7"]
    assert against.loc["small"].tolist() == ["≥ -50.0", "≥ -75.0", "≤ 50.0"]
    assert against.loc["best"].tolist() == ["≤ +10.0", "≤ +20.0", "≥ -10.0"]
    assert against.loc["etype2-2"].tolist() == ["", "", ""]


def test_the_default_rival_is_etype2_at_its_best(make_folder):
    results = analysis.load(
        make_folder(["etype2", "predicted", "mine"], cells=lambda *_: {"payload_bits": 99})
    )
    results.run["schemes"]["predicted"][0]["codec"] = "etype2"
    (results.folder / "run.json").write_text(json.dumps(results.run))
    assert "gain is over predicted" in analysis.sgcs_by_payload(results.folder).attrs["caption"]


def test_without_etype2_the_baseline_must_be_named(payloads):
    with pytest.raises(analysis.ResultsError, match="choose the baseline from etype2-1"):
        analysis.sgcs_by_payload(payloads)


def test_nmse_by_ratio_has_a_column_for_each_environment_across_folders(make_folder):
    def cells(name, point):
        ratio, outdoor = point.get("schemes.*.ratio", 0.25), point.get("channel") == "outdoor"
        costs = {"parameters": 4000 * ratio, "encoder_macc": 1e6 * ratio, "decoder_macc": None}
        return {"ratio": ratio, "nmse_db": -80 * ratio + 5 * outdoor} | costs

    sweep = {"schemes.*.ratio": [0.125, 0.25], "channel": ["indoor", "outdoor"]}
    theirs = analysis.load(make_folder(["theirs"], sweep, cells=cells))
    theirs.run["scenario"]["sweep"]["channel"] = [{"environment": place} for place in sweep["channel"]]
    mine = make_folder(
        ["mine"],
        name="mine",
        cells=cells,
        channel={"environment": "indoor"},
        schemes_table={"mine": {"ratio": 0.25}},
    )
    table = analysis.nmse_by_ratio([theirs, mine])
    assert list(table)[2:] == ["Parameters", "UE (MACC)", "NMSE (dB, indoor)", "NMSE (dB, outdoor)"]
    assert table.to_numpy().tolist() == [
        ["1/4", "theirs", "1,000", "250,000", "-20.00", "-15.00"],
        ["1/4", "mine", "1,000", "250,000", "-20.00", ""],
        ["1/8", "theirs", "500", "125,000", "-10.00", "-5.00"],
    ]


# Payloads and SGCS of combinations 1 to 6 on UMa.
ETYPE2 = {
    1: (63.8, 0.7517),
    2: (90.8, 0.7908),
    3: (113.3, 0.8313),
    4: (162.7, 0.8728),
    5: (201.4, 0.884),
    6: (249, 0.8987),
}
AGAINST = ["Gain (%)", "Overhead saved (%)"]
SNR = "uplink.snr_db"


def codebook_folder(
    make_folder, combinations, mine, sweep=None, loss=lambda bits, point: 0, labelled=(), **options
):
    """eType II at these combinations, and `mine` with a payload and an SGCS."""
    reports = {f"etype2-{n}": ETYPE2[n] for n in combinations} | {"mine": mine}

    def cells(name, point):
        bits, sgcs = reports[name]
        return {
            "payload_bits": bits,
            "sgcs": sgcs * (1 - loss(bits, point)),
            "report_loss": loss(bits, point),
        }

    table = {
        f"etype2-{n}": {"codec": "etype2", "combination": n} | ({"label": "large"} if n in labelled else {})
        for n in combinations
    }
    return make_folder(
        list(reports),
        sweep,
        cells=cells,
        schemes_table=table,
        built=lambda name: [{"codec": name[:6]}],
        **options,
    )


def against(folder, **options):
    table = analysis.sgcs_by_payload(folder, **options).set_index("Scheme")
    return table.reindex(columns=AGAINST, fill_value="").loc["mine"].tolist()


def test_etype2_saves_nothing_against_its_own_close_sizes(make_folder):
    gain, saved = map(float, against(codebook_folder(make_folder, [1, 2, 3, 4, 6], ETYPE2[5])))
    assert abs(gain) < 0.5 and abs(saved) < 5


@pytest.mark.parametrize("left_out", [2, 4, 5])
def test_between_distant_sizes_a_range_holds_the_truth(make_folder, left_out):
    folder = codebook_folder(make_folder, [1, 3, 6], ETYPE2[left_out])
    for cell in against(folder):
        least, most = map(float, cell.split(" to "))
        assert least < 0 < most
    assert "$ to $" in analysis.to_latex(analysis.sgcs_by_payload(folder))


def test_at_a_size_that_was_run_the_gain_is_no_range(make_folder):
    assert against(codebook_folder(make_folder, [1, 3, 6], (113.3, 0.8987))) == ["+8.1", "54.5"]


def test_sizes_that_share_a_label_stay_in_the_baseline(make_folder):
    folder = codebook_folder(make_folder, [1, 3, 4, 6], (162.7, 0.8987), labelled=(4, 6))
    table = analysis.sgcs_by_payload(folder, baseline="etype2-1")
    assert table.loc[table["Gain (%)"] != "", ["Scheme", *AGAINST]].to_numpy().tolist() == [
        ["mine", "+3.0", "34.7"]
    ]


def test_gains_are_taken_at_the_highest_snr_and_only_without_losses(make_folder):
    def loss(bits, point):
        return 0.3 if bits > {15: 999, 5: 200, 0: 0}[point[SNR]] else 0.005 * (point[SNR] == 5)

    folder = codebook_folder(make_folder, [1, 3, 6], (113.3, 0.8987), {SNR: [15, 5, 0]}, loss)
    assert against(folder) == ["+8.1", "54.5"]
    assert "At feedback SNR 15 dB" in analysis.sgcs_by_payload(folder).attrs["caption"]
    assert against(folder, where={SNR: 5}) == ["+8.1", ""]  # the saving would rest on combination 6
    assert against(folder, where={SNR: 0}) == ["", ""]
    lossy = codebook_folder(
        make_folder, [1, 3], (100, 0.9), loss=lambda bits, _: 0.02 * (bits == 100), name="lossy"
    )
    assert against(lossy) == ["", ""]


def test_no_gain_is_taken_across_channels(make_folder):
    folders = [
        codebook_folder(make_folder, [3], (113.3, sgcs), name=f"run{sgcs}", channel={"model": model})
        for model, sgcs in {"uma": 0.8987, "umi": 0.8313}.items()
    ]
    with pytest.raises(analysis.ResultsError, match="different channels, uma and umi"):
        analysis.sgcs_by_payload(folders)
    assert against(folders, where={"channel": "umi"})[0] == "+0.0"


def ratio_folder(make_folder, cells, name="run", labels=None, **options):
    """A scheme for each entry of `cells`. Those without a payload are analog, and the ratio is 1/4."""
    return make_folder(
        list(cells),
        name=name,
        cells=lambda scheme, _: (
            {"ratio": 0.25, "parameters": None, "encoder_macc": None, "decoder_macc": None} | cells[scheme]
        ),
        built=lambda scheme: [{"analog_values": "payload_bits" not in cells[scheme]}],
        schemes_table={
            scheme: {"checkpoint_path": name + scheme, "label": label}
            for scheme, label in (labels or {}).items()
        },
        **options,
    )


def lines(table):
    return [list(table), *table.to_numpy().tolist()]


def test_folders_of_two_channels_get_a_column_each_and_other_differences_are_told(make_folder):
    indoor = ratio_folder(
        make_folder, {"m": {"nmse_db": -20}}, "a", {"m": "CRNet"}, channel={"environment": "indoor"}
    )
    outdoor = ratio_folder(
        make_folder,
        {"m": {"nmse_db": -9}},
        "b",
        {"m": "CRNet"},
        channel={"environment": "outdoor", "k_factor_db": 0},
        uplink={"snr_db": 10, "channel_uses": 32},
    )
    table = analysis.nmse_by_ratio([indoor, outdoor])
    assert lines(table) == [
        ["Ratio", "Scheme", "NMSE (dB, indoor)", "NMSE (dB, outdoor)"],
        ["1/4", "CRNet", "-20.00", "-9.00"],
    ]
    assert "uplink.channel_uses = 32 against unset" in table.attrs["caption"]


def test_a_channel_that_is_almost_a_swept_one_gets_its_own_column(make_folder):
    theirs = analysis.load(
        ratio_folder(make_folder, {"theirs": {"nmse_db": -9}}, sweep={"channel": ["indoor"]})
    )
    theirs.run["scenario"]["sweep"]["channel"] = [{"environment": "indoor"}]
    mine = ratio_folder(
        make_folder, {"m": {"nmse_db": -20}}, "near", channel={"environment": "indoor", "tx": 4}
    )
    assert list(analysis.nmse_by_ratio([theirs, mine]))[2:] == [
        "NMSE (dB, indoor)",
        "NMSE (dB, that of near)",
    ]


def test_a_name_is_added_only_where_a_label_repeats_at_one_ratio(make_folder):
    cells = {
        "r4": {"nmse_db": -20},
        "r8": {"nmse_db": -12, "ratio": 0.125},
        "q8": {"nmse_db": -10, "ratio": 0.125, "payload_bits": 512},
    }
    assert lines(
        analysis.nmse_by_ratio(ratio_folder(make_folder, cells, labels=dict.fromkeys(cells, "CRNet")))
    ) == [
        ["Ratio", "Scheme", "Payload (bits)", "NMSE (dB)"],
        ["1/4", "CRNet", "", "-20.00"],
        ["1/8", "CRNet (r8)", "", "-12.00"],
        ["1/8", "CRNet (q8)", "512", "-10.00"],
    ]


def test_two_models_of_one_name_do_not_share_a_line_across_snrs(make_folder):
    folders = [
        ratio_folder(make_folder, {"m": {}}, name, {"m": "CRNet"}, sweep={SNR: [snr_db]})
        for name, snr_db in {"old": 0, "new": 10}.items()
    ]
    assert analysis.nmse_by_ratio(folders)["Scheme"].tolist() == ["CRNet (old)", "CRNet (new)"]


def test_pretrained_models_keep_their_own_ratios_under_a_sweep(make_folder):
    cells = {"r4": {"nmse_db": -20}, "r32": {"nmse_db": -8, "ratio": 1 / 32}}
    folder = ratio_folder(make_folder, cells, sweep={"schemes.*.ratio": ["1/8", "1/4"]})
    assert lines(analysis.nmse_by_ratio(folder))[1:] == [["1/4", "r4", "-20.00"], ["1/32", "r32", "-8.00"]]


@pytest.mark.parametrize("other_floor_db", [None, -25])
def test_schemes_that_keep_different_taps_are_compared_on_all_tones(make_folder, other_floor_db):
    cells = {
        "lossless": {"nmse_db": -16.7, "nmse_domain_db": -90, "nmse_floor_db": -16.7},
        "pca": {"nmse_db": -20, "nmse_domain_db": -20, "nmse_floor_db": other_floor_db},
    }
    folder = ratio_folder(make_folder, cells, report={"metric": "nmse_domain_db"})
    assert lines(analysis.nmse_by_ratio(folder)) == [
        ["Ratio", "Scheme", "NMSE (dB)", "Floor (dB)"],
        ["1/4", "lossless", "-16.70", "-16.70"],
        ["1/4", "pca", "-20.00", "-25.00" if other_floor_db else ""],
    ]
    with pytest.raises(analysis.ResultsError, match="keep different delay taps"):
        analysis.nmse_by_ratio(folder, metric="nmse_domain_db")
    alone = analysis.nmse_by_ratio(folder, schemes=["lossless"])
    assert lines(alone)[1:] == [["1/4", "lossless", "-90.00"]]
    assert "not counted: -16.7 dB" in alone.attrs["caption"]


def test_latex_compiles_with_any_text(payloads, awkward_names, tmp_path):
    if shutil.which("pdflatex") is None:
        pytest.skip("pdfLaTeX is not on PATH")
    every_character = "".join(map(chr, [*range(0x250), *range(0x370, 0x460), *range(0x2000, 0x2070)]))
    names = [*awkward_names, every_character, "信道 🙂 e\u0301\u0328", "\\input{x}", "^^5c", "١٢"]
    odd = pd.DataFrame({"Scheme": names, "本 (%)": "≥ -1.5", "n": "١٢"})
    odd.attrs["caption"] = "50% of\n本"
    tables = [odd, analysis.sgcs_by_payload(payloads, baseline="etype2")]
    body = "\n".join(map(analysis.to_latex, tables))
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout


def test_latex_writes_greek_and_accents_as_commands():
    text = analysis.to_latex(pd.DataFrame({"Scheme": ["Café β×2"]}))
    assert r"Caf\'{e} $\beta$$\times$2 \\" in text


@pytest.fixture
def analog_and_digital(make_folder):
    return make_folder(
        ["small", "large", "mine"],
        {"channel.users": [1, 2], "uplink.snr_db": [10, -5]},
        rate=lambda _, point, order: 5 * point["channel.users"] + point["uplink.snr_db"] / 10 + order,
        cells=lambda name, _: {"payload_bits": {"small": 62, "large": 91, "mine": 4}[name]},
        schemes_table={
            "small": {"codec": "etype2", "combination": 1, "label": "eType II, 62 bits"},
            "large": {"codec": "etype2", "combination": 2, "label": "eType II, 91 bits"},
            "mine": {"label": "Ours"},
        },
        built=lambda name: [{"analog_values": 240} if name == "mine" else {"codec": "etype2"}],
    )


def test_the_sweep_table_sets_analog_and_digital_schemes_side_by_side(analog_and_digital):
    table = analysis.metric_by_sweep(analog_and_digital, where={"channel.users": 1})
    assert table.columns.tolist() == ["Scheme", "−5 dB", "10 dB"]
    assert table["Scheme"].tolist() == ["eType II, 62 bits", "eType II, 91 bits", "Ours"]
    assert table.iloc[:, 1:].astype(float).to_numpy().tolist() == [[4.5, 6], [5.5, 7], [6.5, 8]]
    assert "by feedback SNR. At users 1." in table.attrs["caption"]


def test_the_sweep_table_runs_along_the_key_that_is_not_held(analog_and_digital):
    where = {"uplink.snr_db": 10}
    table = analysis.metric_by_sweep(
        analog_and_digital, metric="sgcs", schemes=["perfect", "Ours"], where=where
    )
    assert table.to_numpy().tolist() == [["perfect", "0.800", "0.800"], ["Ours", "0.320", "0.520"]]
    with pytest.raises(analysis.ResultsError, match="needs a swept key"):
        analysis.metric_by_sweep(analog_and_digital, where=where | {"channel.users": 1})


def test_the_sgcs_caption_names_the_rival_without_its_sizes_and_the_analog_schemes(analog_and_digital):
    caption = analysis.sgcs_by_payload(analog_and_digital).attrs["caption"]
    assert "gain is over eType II at" in caption
    assert "left out: Ours." in caption
