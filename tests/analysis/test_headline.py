import re

import analysis


def sentence(folder):
    return analysis.finding(analysis.load(folder))


def test_a_clear_lead_comes_with_its_cost_and_where_it_holds(make_folder):
    folder = make_folder(
        ["flat", "rising"],
        {"uplink.snr_db": [0, 10, 20]},
        rate=lambda scheme, point, _: 4.0 if scheme == "flat" else 3 + 0.2 * point["uplink.snr_db"],
        cells=lambda scheme, _: {"channel_uses": 64 if scheme == "flat" else 128},
    )
    assert re.sub(r"± 0.0\d+", "± e", sentence(folder)) == (
        "At feedback SNR 10 dB, rising gives the highest rate, 5.00 bit/s/Hz (25.0 % of perfect CSI's), "
        "1.000 ± e more than flat, spending 128 channel uses against 64; "
        "rising has the highest mean at 2 of the 3 points of the sweep."
    )


def test_a_lead_within_the_interval_is_not_claimed(make_folder):
    text = sentence(make_folder(rate=lambda scheme, point, order: 4 + 0.002 * order))
    assert "no clear lead over fista-net" in text
    assert "highest" not in text


def test_useless_feedback_is_called_useless(make_folder):
    assert "no scheme is shown to beat no-csi" in sentence(make_folder(rate=lambda *_: 1.5))


def test_one_scheme_and_none(make_folder):
    assert "2.500 ± 0.0" in sentence(make_folder(["only"], name="one"))
    assert sentence(make_folder([])) == "In this run, perfect CSI gives 20.00 bit/s/Hz and no CSI 1.50."


def test_the_report_table_chooses_the_metric_the_rival_and_the_point(make_folder):
    folder = make_folder(
        ["a", "b", "c"],
        {"uplink.snr_db": [0, 10, 20]},
        schemes_table={"c": {"label": "Ours"}},
        report={"metric": "nmse_db", "baseline": "a", "at": {"uplink.snr_db": 20}},
    )
    # The NMSE falls by 2.5 dB for each bit of rate, and c has one bit more than a.
    assert re.fullmatch(
        r"At feedback SNR 20 dB, Ours gives the lowest NMSE, -14\.\d\d dB, 2\.\d\d ± 0\.0\d less than a; "
        r"Ours has the lowest mean at every point of the sweep\.",
        sentence(folder),
    )
    assert analysis.compare([folder]).metric == "nmse_db"


def test_a_baseline_that_is_ahead_is_said_to_be(make_folder):
    assert " less than perfect" in sentence(make_folder(report={"baseline": "perfect"}))


def test_a_metric_or_baseline_that_the_run_lacks_is_named(make_folder):
    results = analysis.load(make_folder(report={"metric": "bler", "baseline": "etype2"}))
    assert "tslr gives the highest rate" in analysis.finding(results)
    assert [("bler" in note, "etype2" in note) for note in analysis.notes(results)] == [(1, 0), (0, 1)]


def test_sounding_does_not_take_the_lead_from_the_feedback_schemes(make_folder):
    assert "tslr gives the highest rate" in analysis.finding(
        analysis.load(make_folder(["pca", "tslr", "srs"]))
    )
    assert "srs gives" in analysis.finding(analysis.load(make_folder(["srs"], name="alone")))
