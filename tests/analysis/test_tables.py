import re

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt

import analysis


def test_summary_has_units_and_leaves_out_what_does_not_apply():
    table = pd.DataFrame(
        {
            "scheme": ["a", "perfect"],
            "precoder": "svd",
            "uplink.snr_db": -5.0,
            "nmse_db": [-10.0, np.nan],
            "nmse_db_lo": [-10.3, np.nan],
            "nmse_db_hi": [-9.8, np.nan],
            "nmse_domain_db": [-10.0, np.nan],
            "precoding_gain_db": [-0.001, 12],
            "payload_bits": np.nan,
            "report_loss": 0.0,
            "drops": 10,
        }
    )
    assert analysis.summary(table, ["uplink.snr_db"]).to_dict("list") == {
        "Feedback SNR (dB)": ["-5", "-5"],
        "Scheme": ["a", "perfect"],
        "NMSE (dB)": ["-10.00 ± 0.30", ""],
        "Gain (dB)": ["0.00", "12.00"],
    }


def test_summary_fits_the_width_and_keeps_the_rate(make_folder):
    more = ["sum_rate_bps_hz", "rate_p5_bps_hz", "throughput_bps_hz", "bler", "payload_bits", "csi_age_ms"]
    folder = make_folder(precoders=["zf", "rzf"], cells=lambda *_: dict.fromkeys(more, 11.0))
    table = analysis.load(folder).table
    everything = analysis.summary(table, [], width=None)
    for width in (40, 70, 100):
        text = analysis.summary(table, [], width)
        widths = [max(map(len, [*re.split(r" (?=\()", header), *text[header]])) + 2 for header in text]
        assert width - 12 < sum(widths) <= width
        assert text["Rate (bit/s/Hz)"].equals(everything["Rate (bit/s/Hz)"])
        assert set(text) < set(everything)


def test_a_markdown_parser_reads_the_names_back_as_plain_text(awkward_names):
    names = [*awkward_names, "`x`", "~~y~~", "&amp;", "back\\|slash\\"]
    text = analysis.to_markdown(pd.DataFrame({"Scheme": names, "a_b_c": "-1.0 ± 0.1"}))
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert [cell[0].content for cell in cells[::2]] == ["Scheme", *names]


def test_latex_escapes_names_and_sets_numbers_as_mathematics():
    table = pd.DataFrame({"Scheme": ["[a]_b & 5%", "\\x{$}--^"], "NMSE (dB)": ["-1.50 ± 0.10", ""]})
    assert analysis.to_latex(table).splitlines()[1:] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Scheme & NMSE \\",
        r" & (dB) \\",
        r"\midrule",
        r"{[}a{]}\_b \& 5\% & $-1.50 \pm 0.10$ \\",
        r"\textbackslash{}x\{\$\}-{}-\textasciicircum{} &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert r"\begin{longtable}" in analysis.to_latex(pd.concat([table] * 40))
