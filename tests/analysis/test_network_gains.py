import numpy as np
import pytest
from scipy import stats

import analysis
import linksim
from analysis.network_gains import paired_gain_percent

SCENARIO = {
    "drops": 3,
    "channel": {"model": "uma", "columns": 2, "rows": 1, "rx": 2, "subcarriers": 8},
    "network": {"sites": 1, "users_per_sector": 4},
    "timing": {"warmup_slots": 10, "slots": 30},
    "schemes": {
        "type1": {"codec": "type1"},
        "coarse": {"codec": "etype2", "combination": 1},
        "fine": {"codec": "etype2", "combination": 2},
    },
    "sweep": {"network.p0_dbm": [-100, -80]},
}


def test_the_interval_of_a_gain_over_a_steady_baseline_is_students():
    ours = np.random.default_rng(0).uniform(2, 3, (6, 5))
    gain, error = paired_gain_percent(ours, np.full((6, 5), 2.0), np.nanmean)
    low, high = stats.ttest_1samp(100 * (ours.mean(1) / 2 - 1), 0).confidence_interval()
    assert (gain - error, gain + error) == pytest.approx((low, high))


def test_what_the_drops_have_in_common_does_not_widen_the_interval():
    theirs = np.random.default_rng(0).lognormal(size=(50, 20))
    assert paired_gain_percent(1.1 * theirs, theirs, np.nanmedian) == pytest.approx((10, 0), abs=1e-6)


def test_a_networks_report_opens_with_the_gains_over_the_best_etype2(tmp_path):
    linksim.run(SCENARIO, out=tmp_path)
    results = analysis.load(tmp_path)
    for _, rows in analysis.network_gains(results).groupby("network.p0_dbm"):
        rows = rows.set_index("scheme")
        best = rows.loc[["coarse", "fine"], "throughput_bps_hz"].idxmax()
        assert set(rows["baseline"]) == {best}
        for name in ("throughput", "throughput_p5"):
            expected = 100 * (rows[f"{name}_bps_hz"] / rows.loc[best, f"{name}_bps_hz"] - 1)
            np.testing.assert_allclose(rows[f"{name}_gain_percent"], expected, atol=1e-3)
    assert "% in mean throughput" in analysis.finding(results)

    page = analysis.write_report(tmp_path).read_text()
    opening = ["throughput_gain_percent_vs_channel_uses", "throughput_p5_gain_percent_vs_network_p0_dbm"]
    later = ["throughput_distribution", "report_loss_vs_coupling_loss", "map", "sgcs_vs_network_p0_dbm"]
    places = [page.index(f"figures/{name}.pdf") for name in opening + later]
    assert places == sorted(places)
    dots = analysis.plot_users(results).collections[0].get_offsets()
    np.testing.assert_array_equal(dots[:, 0], results.drops(0)["x_m"][0])
