import pandas as pd
import pytest

from benchmarks import paper


def test_a_figure_leaves_out_what_has_no_weights_and_says_how_to_get_them(monkeypatch, tmp_path, capsys):
    schemes = {"untrained": {"codec": "ista-net+", "stages": 1}, "fista": {"codec": "fista"}}
    monkeypatch.setitem(paper.FIGURES, "fig4", schemes)
    monkeypatch.setattr(paper, "SNR_DB", [0, 30])
    paper.main(["fig4", "--out", str(tmp_path)])
    table, printed = pd.read_csv(tmp_path / "fig4.csv"), capsys.readouterr().out
    assert list(table["scheme"]) == ["fista", "fista"]
    assert "| fista | 2 | 256 | {:.1f} | {:.1f} |".format(*table["nmse_db"]) in printed
    assert "| untrained | 1 | not trained |  |  |" in printed
    assert "--minutes N" in printed
    assert (tmp_path / "fig4.pdf").read_bytes().startswith(b"%PDF")


def test_table_1_sets_our_figures_beside_the_published_ones(monkeypatch, tmp_path):
    cells = [("1/4", "fista"), ("1/8", "csinet+")]
    monkeypatch.setattr(paper, "TABLE_1", {cell: paper.TABLE_1[cell] for cell in cells})
    paper.main(["table1", "--out", str(tmp_path)])
    fista, csinet = pd.read_csv(tmp_path / "table1.csv").to_dict("records")
    for place, published in (("Indoor", -10.46), ("Outdoor", -6.35)):
        ours, theirs = fista[f"{place} (dB)"].split()
        assert theirs == f"({published})"
        assert float(ours) < published  # our baseline is no weaker than the paper's
    assert (csinet["Indoor samples"], csinet["Decoder MACC (M)"]) == ("not trained", "22.73 (22.73)")


def test_an_impossible_training_time_is_refused(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(paper.FIGURES, "fig3", {"untrained": {"codec": "ista-net+", "stages": 1}})
    with pytest.raises(SystemExit, match="2"):
        paper.main(["fig3", "--out", str(tmp_path), "--minutes", "-1"])
    assert "minutes should be a time above 0" in capsys.readouterr().err
