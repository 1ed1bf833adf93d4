import re
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest

import linksim
from analysis import load
from feedback.settings import InputError
from linksim.channels.tr38901.cellular import Cellular, Uma
from linksim.network.harq import Harq
from linksim.scenario.study import load_study
from tests.linksim.helpers import Verbatim, row

CHANNEL = {"model": "uma", "columns": 2, "rows": 1, "rx": 2, "subcarriers": 8, "speed_kmh": 3}
TIMING = {"period_slots": 5, "delay_slots": 2, "warmup_slots": 20, "slots": 40}
SCHEMES = {"type1": {"codec": "type1"}}


def small(network=(), **tables):
    base = {"drops": 1, "channel": CHANNEL, "timing": TIMING, "schemes": SCHEMES}
    return base | {"network": {"sites": 1, "users_per_sector": 4, **dict(network)}} | tables


@pytest.fixture
def lone_sectors(monkeypatch):
    """21 sectors that cannot hear each other. Each has one user, at 10 dB, on a single cell's channel."""

    def deploy(model, streams, drop, sites, users_per_sector):
        single_cell = model.draw(streams, drop)
        noise_dbm = -174 + 10 * np.log10(8 * 180e3) + 9
        return SimpleNamespace(
            site_xy_m=np.zeros((7, 2)),
            user_xyz_m=np.zeros((21, 3)),
            coupling_gain=np.eye(21) * 10 ** ((10 + noise_dbm - 41) / 10),
            links=lambda user, sector: SimpleNamespace(at=lambda time_s: single_cell.at(time_s)[user]),
        )

    monkeypatch.setattr(Cellular, "deploy", deploy)
    return {"sites": 7, "users_per_sector": 1, "paired_users": 1, "interferers": 1}


def test_one_sector_with_equal_losses_is_the_single_cell(lone_sectors, tmp_path):
    downlink = {
        "layers": 2,
        "throughput": True,
        "precoders": "svd",
        "subband_tones": 4,
        "block_symbols": 8 * 144,
    }
    schemes = SCHEMES | {"own": {"codec": Verbatim}}
    same = {"downlink": downlink, "uplink": {"model": "ideal"}, "schemes": schemes}
    same["timing"] = TIMING | {"warmup_slots": 60, "slots": 160}
    network = linksim.run(small(lone_sectors | {"transmissions": 1}, **same), out=tmp_path / "network")
    cell = {"drops": 21, "channel": CHANNEL, **same, "downlink": downlink | {"snr_db": 10}}
    cell = linksim.run(cell, out=tmp_path / "cell")
    for index in range(4):
        ours, theirs = (load(tmp_path / name).drops(index).ravel() for name in ("network", "cell"))
        for field in ("rate_bps_hz", "sgcs"):
            np.testing.assert_allclose(ours[field], theirs[field], rtol=1e-3)
    # The outer loops start differently and draw other block errors.
    np.testing.assert_allclose(network["throughput_bps_hz"], cell["throughput_bps_hz"], rtol=0.02)


def test_at_a_low_load_a_file_is_sent_at_the_speed_of_a_full_buffer(lone_sectors):
    timing, channel = TIMING | {"warmup_slots": 200, "slots": 500}, CHANNEL | {"speed_kmh": 0}
    files = {"traffic": "files", "file_mb": 0.01, "load_mbps": 0.8, "transmissions": 1}
    loaded = linksim.run(small(lone_sectors | files, timing=timing, channel=channel, schemes={}))
    full = linksim.run(small(lone_sectors, timing=timing | {"slots": 230}, channel=channel, schemes={}))
    loaded, full = row(loaded, "perfect"), row(full, "perfect")
    assert loaded["sector_throughput_mbps"] == pytest.approx(0.8, rel=0.3)
    assert loaded["resource_use"] == pytest.approx(
        loaded["sector_throughput_mbps"] / full["sector_throughput_mbps"], rel=0.2
    )
    assert 0.78 < loaded["throughput_bps_hz"] / full["throughput_bps_hz"] < 1


def test_a_rows_numbers_do_not_depend_on_the_other_rows():
    alone = linksim.run(small(drops=2, downlink={"layers": 2}))
    schemes = {"srs": {"codec": "srs"}, **SCHEMES}
    sweep = {"network.p0_dbm": [-115, -80], "network.paired_users": [1, 2]}
    downlink = {"layers": 2, "precoders": ["svd", "rzf"]}
    among = linksim.run(small(drops=2, downlink=downlink, schemes=schemes), sweep=sweep)
    point = {"precoder": "rzf", "network.paired_users": 2}
    columns = ["throughput_bps_hz", "throughput_p5_bps_hz", "sgcs", "feedback_sinr_db"]
    strong, weak = (row(among, "type1", **point, **{"network.p0_dbm": p0}) for p0 in (-80, -115))
    assert list(strong[columns]) == pytest.approx(list(row(alone, "type1")[columns]), rel=1e-5)
    assert weak["feedback_sinr_db"] < strong["feedback_sinr_db"] - 10
    assert weak["throughput_bps_hz"] < 0.9 * strong["throughput_bps_hz"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"uplink": {"snr_db": 0}}, "network.p0_dbm"),
        ({"sweep": {"downlink.snr_db": [0, 10]}}, "network.power_dbm"),
        ({"channel": CHANNEL | {"users": 2}}, "users_per_sector"),
        ({"channel": {"model": "cdl"}}, "use uma, umi or rma"),
        ({"network": {"sites": 3}}, "1, 7 or 19"),
        ({"downlink": {"throughput": False}}, "always adapts"),
        ({"channel": CHANNEL | {"spacing_khz": 1}}, "narrowest subband"),
        ({"network": {"sites": 19, "users_per_sector": 200, "interferers": 56}}, "network.interferers"),
    ],
)
def test_what_a_network_cannot_do_is_refused_by_name(tables, message):
    with pytest.raises(InputError, match=re.escape(message)):
        linksim.run(small() | tables)


def test_perfect_csi_expects_the_sinr_that_it_gets_under_interference():
    timing = {"period_slots": 1, "delay_slots": 0, "warmup_slots": 1, "slots": 4}
    tables = {
        "channel": CHANNEL | {"speed_kmh": 0},
        "downlink": {"layers": 2},
        "timing": timing,
        "schemes": {},
    }
    expected, real, (blocks, decode) = [], [], (Harq.blocks, Harq.decode)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Harq, "blocks", lambda *args: expected.append(args[3]) or blocks(*args))
        patch.setattr(Harq, "decode", lambda *args: real.append(args[2]) or decode(*args))
        # With one user in a sector, the interference stays as it was measured.
        linksim.run(small({"sites": 7, "users_per_sector": 1, "paired_users": 1}, **tables))
    expected, real = expected[-2][:, 0], real[-2][:, :4].mean(1)
    two_layers = expected[:, 1] > 0
    assert two_layers.sum() > 3
    assert np.median(10 * np.log10(expected[two_layers] / real[two_layers])) == pytest.approx(0, abs=0.5)


@pytest.mark.parametrize(
    "sweep", [{"network.traffic": ["full-buffer", "files"]}, {"timing.warmup_slots": [40, 200]}]
)
def test_the_default_slots_follow_each_point_in_a_saved_or_typed_scenario(sweep):
    study = load_study({"channel": CHANNEL, "network": {}}, sweep=sweep)
    typed = load_study(linksim.Scenario.model_validate({"channel": CHANNEL, "network": {}}), sweep=sweep)
    second = range(500, 2500) if "network.traffic" in sweep else range(200, 300)
    for each in (study, typed, load_study(tomllib.loads(study.toml()))):
        assert [point.scenario.timing.measured for point in each.points] == [range(40, 140), second]


def test_a_network_can_extend_a_single_cell_or_come_from_a_sweep():
    (point,) = load_study({"extends": "dense-urban", "network": {"sites": 1}}).points
    assert (point.scenario.drops, point.scenario.uplink.channel_uses) == (4, 128)
    swept = load_study({"channel": CHANNEL}, sweep={"network.p0_dbm": [-90, -80]})
    assert load_study(tomllib.loads(swept.toml())).scenario.network is not None


def test_a_channel_model_of_ones_own_can_fill_a_network():
    class Mine(Uma):
        pass

    own, built_in = (linksim.run(small(channel=CHANNEL | {"model": model})) for model in (Mine, "uma"))
    assert list(own["throughput_bps_hz"]) == list(built_in["throughput_bps_hz"])
    assert list(own["throughput_mbps"]) == pytest.approx(list(own["throughput_bps_hz"] * 8 * 0.18 * 0.8))


def test_a_sector_keeps_its_last_analog_report_while_new_ones_are_noisier():
    network = {"sites": 7, "users_per_sector": 1, "uplink_load": 1}
    tables = {"channel": CHANNEL | {"speed_kmh": 0}, "schemes": SCHEMES | {"analog": {"codec": Verbatim}}}
    table = linksim.run(small(network, **tables), sweep={"network.report_ageing_per_ms": [0, 1e9]})
    best_kept, newest = (rows for _, rows in table.groupby("network.report_ageing_per_ms"))
    assert row(best_kept, "analog").sgcs > row(newest, "analog").sgcs + 0.01
    assert row(best_kept, "analog").csi_age_ms > row(newest, "analog").csi_age_ms + 1
    assert row(best_kept, "type1").csi_age_ms == row(newest, "type1").csi_age_ms
