"""A sample of each bundled scenario's numbers, which only a change of physics or weights may move.

After such a change, `python -m tests.scenarios.test_bundled_numbers [NAME...]` stores the new numbers.
"""

import sys
from pathlib import Path

import pandas as pd
import pytest

import linksim

STORED = Path(__file__).with_name("numbers")
COLUMNS = [
    "scheme",
    "precoder",
    "nmse_db",
    "sgcs",
    "rate_bps_hz",
    "throughput_bps_hz",
    "report_loss",
    "payload_bits",
    "channel_uses",
]
SAMPLES = {
    "cdl-c": {"uplink.snr_db": 20},
    "cost2100-indoor": {},
    "cost2100-outdoor": {},
    "dense-urban": {"uplink.snr_db": 5},
    "generalisation": {"channel.model": "umi", "channel.version": "19.2", "channel.indoor_share": 0.4},
    "mmwave": {"uplink.snr_db": 20},
    "mobility": {"channel.speed_kmh": 30, "timing.warmup_slots": 44, "timing.slots": 49},
    "multi-cell": {"drops": 1, "network.sites": 1, "timing.warmup_slots": 4, "timing.slots": 6},
    "multi-user": {"downlink.snr_db": 10},
    "paper-fig3": {"uplink.snr_db": 20},
    "paper-fig4": {"uplink.snr_db": 20, "downlink.throughput": True, "timing.warmup_slots": 0},
    "paper-table1": {"schemes.*.ratio": "1/4"},
    "payload": {},
}
# Rounding can tip a search's choice in the odd drop.
TOLERANCES = {"nmse_db": 0.05, "sgcs": 0.002, "rate_bps_hz": 0.01, "throughput_bps_hz": 0.02}
TOLERANCES |= {"report_loss": 1e-4, "payload_bits": 0.01, "channel_uses": 1e-4}


def sample(name):
    return linksim.run(name, set={"drops": 32, **SAMPLES[name]})[COLUMNS]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_bundled_scenario_gives_its_stored_numbers(name):
    found, stored = sample(name), pd.read_csv(STORED / f"{name}.csv")
    assert found[["scheme", "precoder"]].to_numpy().tolist() == stored[COLUMNS[:2]].to_numpy().tolist()
    for column, tolerance in TOLERANCES.items():
        assert list(found[column]) == pytest.approx(list(stored[column]), abs=tolerance, nan_ok=True), column


if __name__ == "__main__":
    for name in sys.argv[1:] or SAMPLES:
        sample(name).to_csv(STORED / f"{name}.csv", index=False, float_format="%.4f")
