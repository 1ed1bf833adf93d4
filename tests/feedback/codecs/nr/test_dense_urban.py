"""The codebooks' search and the bundled `hybrid` weights, on the channel that they are compared on."""

import pytest

import linksim


@pytest.fixture(scope="module")
def sgcs():
    schemes = ["etype2-1", "etype2-3", "etype2-6", "hybrid"]
    keys = {"schemes.etype2-3": {"codec": "etype2", "combination": 3}}
    table = linksim.run("dense-urban", set=keys, only=schemes, sweep={"uplink.snr_db": [-4.5, -1.5, 20]})
    return table.set_index(["scheme", "uplink.snr_db"]).sgcs


@pytest.mark.parametrize(("combination", "independent"), [(1, 0.683), (3, 0.772), (6, 0.855)])
def test_etype2_is_as_strong_as_an_independent_search(sgcs, combination, independent):
    assert sgcs[f"etype2-{combination}", 20] > independent - 0.015


def test_hybrid_beats_the_best_combination_with_3_db_less(sgcs):
    assert sgcs["hybrid", -4.5] > max(sgcs[f"etype2-{combination}", -1.5] for combination in (1, 3, 6))
