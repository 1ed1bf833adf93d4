import json
import shutil
import subprocess

import pandas as pd
import pytest

import analysis

# Payload, and the SGCS of two layers. etype2-3 is larger than etype2-2 and no better, so it is no rival.
REPORTS = {
    "etype2-1": (100, 0.6, 0.4),
    "etype2-2": (200, 0.8, 0.6),
    "etype2-3": (250, 0.7, 0.5),
    "between": (150, 0.84, 0.46),
    "small": (50, 0.3, 0.2),
    "best": (220, 0.88, 0.9),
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
    # At 150 bits eType II has 0.7 and 0.5, and it needs 175 bits for a mean of 0.65.
    assert against.loc["between"].tolist() == ["+20.0", "-8.0", "14.3"]
    assert against.loc["small"].tolist() == ["≥ -50.0", "≥ -50.0", "≤ 50.0"]
    assert against.loc["best"].tolist() == ["≤ +10.0", "≤ +50.0", "≥ -10.0"]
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
