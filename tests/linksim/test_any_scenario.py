"""What `check` accepts runs, with finite results and no warning.

`SCENARIOS=1000 pytest tests/linksim/test_any_scenario.py` tries that many; `REPORTS=1` adds their reports.
"""

import os
from pprint import pprint

import numpy as np
import pytest

import analysis
import linksim
from tests.linksim.helpers import row
from tests.linksim.random_scenarios import Scenarios

ALWAYS_FILLED = ["sgcs", "rate_bps_hz", "rate_p5_bps_hz"]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::numpy.exceptions.ComplexWarning")


def accepted(scenarios):
    while True:
        scenario = scenarios.draw()
        try:
            linksim.check(scenario)
        except linksim.InputError:
            continue
        return scenario


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCENARIOS", 40))))
def test_a_scenario_that_check_accepts_runs(seed, tmp_path):
    scenario = accepted(Scenarios(seed, tmp_path))
    pprint(scenario)
    table = linksim.run(scenario, out=tmp_path / "out" if os.environ.get("REPORTS") else None)

    assert not np.isinf(table.select_dtypes("number")).any(axis=None)
    assert table[ALWAYS_FILLED].notna().all(axis=None)
    assert "network" in scenario or table.precoding_gain_db.notna().all()
    assert table.sgcs.between(0, 1.0001).all()
    assert table[table.scheme == "perfect"].sgcs.gt(0.9999).all()
    assert table.rate_bps_hz.ge(0).all()
    assert len(analysis.summary(table, [])) == len(table)


@pytest.mark.parametrize("codec", ["paths", "pca", "tracking", "hybrid"])
def test_a_spare_layer_carries_nothing(codec):
    scenario = {
        "drops": 128,
        "channel": {"model": "mmwave", "tx": 7, "rx": 2, "paths": 1},
        "uplink": {"snr_db": 0},
        "downlink": {"layers": 2, "precoders": ["svd", "water-filling"]},
        "schemes": {codec: {"codec": codec, **({"samples": 256} if codec == "hybrid" else {})}},
    }
    table = linksim.run(scenario)
    one_layer = row(linksim.run(scenario | {"downlink": {}, "schemes": {}}), "perfect").rate_bps_hz
    assert row(table, "perfect", precoder="water-filling").rate_bps_hz == pytest.approx(one_layer, rel=1e-4)
    assert table[table.scheme == codec].rate_bps_hz.between(0, one_layer).all()
