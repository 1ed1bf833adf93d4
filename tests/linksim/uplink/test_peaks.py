from pathlib import Path

import numpy as np
import pytest

import linksim
from feedback.messages import Report
from feedback.networks.runtimes import numpy_ops
from feedback.networks.runtimes.gradients import loss_and_gradients
from feedback.numerics.waveform import limit_peaks, papr
from linksim.runner.plan import Plan
from linksim.runner.weights.key import key_of
from linksim.scenario.study import load_study
from linksim.standalone import transmit
from linksim.training import ChannelTraining


def gaussian(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def peak_power(values):
    """Of whole OFDM symbols, as a sum of subcarriers, by the formulas of TS 38.211."""
    uses = np.ascontiguousarray(values).view(np.complex64).reshape(len(values), -1, 48)
    k, t = np.arange(48), np.arange(192) / 192
    spread = uses @ np.exp(-2j * np.pi * np.outer(k, k) / 48) / 48**0.5
    return (abs(spread @ np.exp(2j * np.pi * np.outer(k - 24, t))) ** 2).max((1, 2)) / 48


def test_the_ratio_is_that_of_the_standards_waveform():
    values = gaussian(20, 192)
    np.testing.assert_allclose(papr(values), peak_power(values) / (2 * np.mean(values**2, 1)), rtol=1e-4)
    assert papr(np.ones((1, 96), np.float32)) == pytest.approx(1, rel=1e-4)
    assert papr(np.eye(1, 60, dtype=np.float32)) == pytest.approx(30, rel=1e-4)


@pytest.mark.parametrize("limit_db", [2, 4, 6])
def test_what_reaches_the_bs_is_within_the_limit_and_the_bs_is_not_told(limit_db):
    report = Report(values=gaussian(100, 288))
    free, limited = (transmit(report, snr_db=200, peak_limit_db=db) for db in (None, limit_db))
    assert peak_power(limited.values).max() <= 2 * 10 ** (limit_db / 10) * 1.001
    assert 10 * np.log10(papr(limited.values).mean()) < limit_db + 0.06
    assert 0.98 < np.mean(limited.values**2) < 1.0001
    assert 1e-3 < np.mean((limited.values - free.values) ** 2) < 0.15
    np.testing.assert_array_equal(limited.noise_var, free.noise_var)


def test_a_report_within_the_limit_is_unchanged():
    values = np.vstack([gaussian(3, 77), np.zeros((1, 77), np.float32)])
    np.testing.assert_allclose(limit_peaks(values, 15), values, atol=1e-6)


def test_coded_qpsk_meets_6_db_and_bits_suffer_from_a_lower_limit_too():
    def lost(bits, snr_db, limit_db):
        report = Report(bits=gaussian(400, bits) > 0)
        return transmit(report, snr_db=snr_db, channel_uses=128, peak_limit_db=limit_db).lost.mean()

    assert lost(111, 0, 6) == pytest.approx(lost(111, 0, None), abs=0.01)
    assert lost(500, 18, 2) > lost(500, 18, None) + 0.5


def test_training_meets_the_same_limiter_with_its_gradient():
    values, direction = gaussian(8, 101), gaussian(101, 8).T
    training = ChannelTraining(None, Path(), peak_limit_db=5)
    received = transmit(Report(values=values[:, :100]), snr_db=200, peak_limit_db=5)
    np.testing.assert_allclose(training.send(values[:, :100], 0, np), received.values, atol=1e-3)

    def loss(weights):
        return numpy_ops.sum(training.send(weights["values"], 0, numpy_ops) * direction)

    gradient = loss_and_gradients(loss, {"values": values})[1]["values"]
    ahead, behind = (loss({"values": values + step * direction.astype(float)}) for step in (1e-6, -1e-6))
    assert np.vdot(gradient, direction) == pytest.approx((ahead - behind) / 2e-6, rel=1e-2)


def test_only_weights_that_learn_through_the_limit_depend_on_it():
    def changed(scheme, **keys):
        specs = (
            Plan(load_study("mmwave", keys | limit, sweep={}, only=[scheme])).codecs[0]
            for limit in ({}, {"uplink.peak_limit_db": 6})
        )
        free, limited = (key_of(spec, spec.without_weights) for spec in specs)
        assert "peak_limit_db" not in free.settings
        return free != limited

    assert changed("fista-net")
    assert not changed("pca")
    assert not changed("fista-net", **{"uplink.model": "ideal"})
    assert not changed("fista-net", **{"schemes.fista-net.quantizer_bits": 4})


def test_a_run_gives_each_schemes_ratio():
    scenario = {
        "drops": 64,
        "channel": {"model": "mmwave"},
        "uplink": {"channel_uses": 128},
        "schemes": {"bits": {"codec": "type1", "n1": 8}, "values": {"codec": "paths", "ratio": "1/4"}},
    }
    for limit in ({}, {"uplink.peak_limit_db": 4}):
        ratio_db = linksim.run(scenario, set=limit).set_index("scheme").papr_db
        if limit:
            assert list(ratio_db[["bits", "values"]]) == pytest.approx([4, 4], abs=0.1)
        else:
            assert 5 < ratio_db["bits"] < 6.2
        assert np.isnan(ratio_db["perfect"])


def test_pca_spreads_its_values_and_so_loses_little_to_the_limit():
    sweep = {"uplink.peak_limit_db": [6, 100]}
    table = linksim.run("dense-urban", set={"drops": 64}, only=["pca"], sweep=sweep).set_index("scheme")
    free = linksim.run("dense-urban", set={"drops": 64}, only=["pca"], sweep={}).set_index("scheme")
    assert list(table.sgcs["pca"]) == pytest.approx([free.sgcs["pca"]] * 2, abs=0.006)
    assert table.papr_db["pca"].max() < free.papr_db["pca"] - 2
