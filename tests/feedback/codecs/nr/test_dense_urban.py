"""The codebooks' search and the bundled `hybrid` weights, on the channel that they are compared on."""

import pytest

import linksim


@pytest.fixture(scope="module")
def sgcs():
    schemes = ["type1-wideband", "etype2-1", "etype2-3", "etype2-6", "hybrid"]
    table = linksim.run("dense-urban", only=schemes, sweep={"uplink.snr_db": [-8, -4.5, 20]})
    return table.set_index(["scheme", "uplink.snr_db"]).sgcs


@pytest.mark.parametrize(("combination", "independent"), [(1, 0.683), (3, 0.772), (6, 0.855)])
def test_etype2_is_as_strong_as_an_independent_search(sgcs, combination, independent):
    assert sgcs[f"etype2-{combination}", 20] > independent - 0.015


@pytest.mark.parametrize("snr_db", [-8, -4.5, 20])
def test_hybrid_beats_these_codebooks_on_a_weak_uplink_and_on_a_strong_one(sgcs, snr_db):
    at_snr = sgcs.xs(snr_db, level="uplink.snr_db")
    assert at_snr["hybrid"] > at_snr.filter(like="type").max() + 0.02
