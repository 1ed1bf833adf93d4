import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from feedback.settings import InputError
from linksim import api
from linksim.channels.tr38901 import calibration
from linksim.channels.tr38901.cellular import Rma, RmaSettings, Uma, UmaSettings
from linksim.channels.tr38901.environments import UrbanMacro, UrbanMicro
from linksim.channels.tr38901.large_scale import draw_large_scale
from linksim.channels.tr38901.layout import Layout
from linksim.channels.tr38901.parameters import LOS
from linksim.streams import Streams

STREAMS = Streams(0, "validation")
REFERENCE = Path(__file__).parents[5] / "shared/data/calibration.json"
DENSE_URBAN = {"elements_per_port": 4, "electrical_tilt_deg": 102.0}


@pytest.mark.parametrize(("sites", "rings"), [(7, [1] * 6), (19, [1] * 6 + [3**0.5] * 6 + [2] * 6)])
def test_with_wrap_around_every_site_is_in_the_middle(sites, rings):
    layout = Layout(sites, 200)
    distances = np.sort(abs(layout.seen_from_sites(layout.site_positions)))
    np.testing.assert_allclose(distances, np.tile([0, *rings], (sites, 1)) * 200, atol=1e-9)
    with pytest.raises(InputError, match="1, 7 or 19"):
        Layout(sites + 1, 200)


def test_users_are_uniform_over_the_hexagons_and_floors():
    layout, rng = Layout(7, 200), np.random.default_rng(0)
    distance = abs(layout.draw_points(rng, 50_000, 21)[:, None] - layout.site_positions)
    assert np.bincount(distance.argmin(axis=1)) / 50_000 == pytest.approx([1 / 7] * 7, abs=0.006)
    assert np.mean(distance.min(axis=1) < 100) == pytest.approx(np.pi / 12**0.5, abs=0.005)

    users = Uma(UmaSettings()).drop_users(rng, layout, 21, 20_000)
    assert (abs(users.offset) - users.depth_m).min() == pytest.approx(35, abs=0.1)
    assert set(users.height_m[~users.indoor]) == {1.5}
    on_floor = [np.mean([(floor < top) / top for top in range(4, 9)]) for floor in range(8)]
    floors = np.bincount(((users.height_m[users.indoor] - 1.5) / 3).astype(int))
    assert floors / floors.sum() == pytest.approx(on_floor, abs=0.01)


@pytest.mark.parametrize(
    ("model", "indoor_db", "outdoor_db"),
    [
        (Uma(UmaSettings()), 20 + 12.5 / 2, 0),
        (Uma(UmaSettings(carrier_ghz=30.0)), (18.23 + 38.55) / 2 + 25 / 6, 0),
        (Uma(UmaSettings(carrier_ghz=30.0, version="19.2")), (18.23 + 35.25) / 2 + 25 / 6, 0),
        (Rma(RmaSettings()), 11.83 + 10 / 6, 9),
    ],
)
def test_walls_rooms_and_cars_cost_what_the_standard_says(model, indoor_db, outdoor_db):
    users = model.drop_users(np.random.default_rng(0), Layout(1, 2000), 1, 40_000)
    means_db = [users.penetration_loss_db[0, where].mean() for where in (users.indoor, ~users.indoor)]
    assert means_db == pytest.approx([indoor_db, outdoor_db], abs=0.2)


def test_urban_path_loss_near_the_bs_and_beyond_the_breakpoint():
    distance, rng = np.array([40.0, 900]), np.random.default_rng(0)
    uma, _ = UrbanMacro(2, "16.1").path_loss_db(distance, np.array(1.5), rng)
    umi, _ = UrbanMicro(2, "16.1").path_loss_db(distance, np.array(1.5), rng)
    assert [*uma, *umi] == pytest.approx([70.68, 107.07, 72.27, 117.06], abs=0.01)


def test_large_scale_parameters_are_correlated_in_space_on_each_floor():
    model, rng = Uma(UmaSettings(indoor_share=1.0)), np.random.default_rng(0)
    users = model.drop_users(rng, Layout(1, 200), 1, 8000)
    users.offset[0, 1::2] = users.offset[0, ::2] + 5
    links = draw_large_scale(rng, model.environment, users, site=0, users_per_drop=2)
    log_delay_spread, log_asd = np.log10([links.delay_spread_s, links.angle_spreads_deg[0]])
    same_floor = users.height_m[::2] == users.height_m[1::2]
    near, apart = (
        np.corrcoef(log_delay_spread.reshape(-1, 2)[pairs].T)[0, 1] for pairs in (same_floor, ~same_floor)
    )
    # The delay spread is half shadowing, whose correlation distance is 7 m; the rest has 10 m.
    assert (near, apart) == pytest.approx((np.exp(-5 / 7) / 4 + 3 / 4 * np.exp(-5 / 10), 0), abs=0.07)
    assert np.corrcoef(log_delay_spread, log_asd)[0, 1] == pytest.approx(0.4, abs=0.04)


def test_a_link_is_the_same_whichever_others_are_asked_for():
    network = Uma(UmaSettings(subcarriers=4, speed_kmh=3.0)).deploy(STREAMS, 3, 7, 2)
    user, sector = np.random.default_rng(0).integers([42, 21], size=(60, 2)).T
    h = network.links(user, sector).at(0.02)
    assert h.shape == (60, 1, 4, 4, 32)
    np.testing.assert_allclose(network.links(user[[41, 7]], sector[[41, 7]]).at(0.02), h[[41, 7]], atol=1e-5)
    assert np.mean(abs(h) ** 2) == pytest.approx(1, abs=0.15)


def test_a_sites_sectors_share_rays_and_the_direct_path_has_its_phase():
    keys = {"subcarriers": 8, "columns": 1, "rows": 1, "polarisations": 1, "rx": 1, "downtilt_deg": 0.0}
    model = Uma(UmaSettings(pattern="omni", indoor_share=0.0, **keys))
    network = model.deploy(STREAMS, 0, 1, 100)
    user = np.arange(300)
    first, second = (network.links(user, np.full(300, sector)).at(0) for sector in (0, 2))
    np.testing.assert_allclose(first, second, atol=1e-4)
    np.testing.assert_allclose(network.coupling_gain[:, 0], network.coupling_gain[:, 2], rtol=1e-4)

    rays = network._rays(0)
    direct = network.large_scale[0].condition == LOS
    gain = rays.coupling[0, 0, rays.has_tap.nonzero()[1] == 0, 0]
    distance_m = np.linalg.norm(network.user_xyz_m - [0, 0, 25], axis=1)[direct]
    np.testing.assert_allclose(gain / abs(gain), np.exp(-2j * np.pi * distance_m / 0.149896229), atol=1e-4)


def test_dense_urban_has_the_coupling_gain_of_an_independent_implementation():
    networks = [Uma(UmaSettings(**DENSE_URBAN)).deploy(STREAMS, drop, 7, 10) for drop in range(30)]
    direct_db = 10 * np.log10(np.concatenate([network.direct_gain().max(axis=1) for network in networks]))
    assert np.percentile(direct_db, [5, 50, 95]) == pytest.approx([-108.2, -91.3, -66.5], abs=1)


def test_coupling_gain_is_the_losses_and_the_split_between_polarisations():
    network = Uma(UmaSettings(pattern="omni", indoor_share=1.0)).deploy(STREAMS, 0, 7, 3)
    # Indoors the cross-polarisation ratio is 9 ± 5 dB, so the mean of its inverse is 0.244.
    assert np.mean(network.coupling_gain / network.direct_gain()) == pytest.approx(1.244 / 2, rel=0.01)


@pytest.mark.skipif(not REFERENCE.exists(), reason="the companies' results are not here")
@pytest.mark.parametrize("case", calibration.CASES)
def test_the_calibration_is_within_1_db_of_the_companies_median(case):
    medians = calibration.read_reference(REFERENCE)
    for quantity, found in calibration.calibrate(calibration.CASES[case], drops=20).items():
        assert abs(found - medians[case, quantity]).max() < 1


def test_the_calibration_writes_its_table_and_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "calibrate", partial(calibration.calibrate, drops=1))
    curves = {quantity: {"median": [-3] * 19} for quantity in calibration.QUANTITIES}
    reference = {"percentiles": list(range(5, 100, 5)), "scenarios": dict.fromkeys(calibration.CASES, curves)}
    (tmp_path / "reference.json").write_text(json.dumps(reference))
    table = api.calibrate(tmp_path / "reference.json", out=tmp_path)
    assert list(table.difference_db - table.value_db) == pytest.approx([3] * 4 * 2 * 19)
    assert len(list(tmp_path.glob("calibration*.svg"))) == 4
    assert (tmp_path / "calibration.csv").exists()


@pytest.mark.parametrize(("case", "medians_db"), [("UMa-6GHz", [-120.0, 5.8]), ("UMi-6GHz", [-111.5, 5.8])])
def test_the_calibration_has_the_published_medians(case, medians_db):
    found = calibration.calibrate(calibration.CASES[case], drops=2)
    assert [curve[9] for curve in found.values()] == pytest.approx(medians_db, abs=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "cannot be read"), (json.dumps({"percentiles": list(range(5, 100, 5))}), "has no 'scenarios'")],
)
def test_a_wrong_reference_is_named(tmp_path, content, message):
    (tmp_path / "reference.json").write_text(content)
    with pytest.raises(InputError, match=message):
        api.calibrate(tmp_path / "reference.json")
