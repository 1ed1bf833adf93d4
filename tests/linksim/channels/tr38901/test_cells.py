import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import j0

import linksim
from feedback.storage.weights import WeightsKey
from linksim.channels.cdl import Cdl, CdlSettings
from linksim.channels.tr38901.cellular import Rma, Uma, UmaSettings, Umi
from linksim.channels.tr38901.rays import RAY_OFFSETS
from linksim.runner.plan import Plan
from linksim.runner.weights.key import key_of, serves
from linksim.runner.weights.provision import untrained_codec
from linksim.scenario.study import load_study
from linksim.streams import Streams

STREAMS = Streams(0, "validation")
STATISTICS = Path(__file__).parents[5] / "shared/data/sionna2_statistics.json"


def spreads(model, blocks):
    """Each link's RMS delay spread in ns, and its circular ASD, ZSD, ASA and ZSA in degrees: [5, link]."""
    found = []
    for block in range(blocks):
        rays, _ = model.rays(STREAMS, block)
        weight = abs(rays.coupling[0, 0]) ** 2

        def mean(x, weight=weight, link=rays.link_of_tap):
            return np.bincount(link, (weight * x).sum(axis=1)) / np.bincount(link, weight.sum(axis=1))

        delay_ns = 1e9 * rays.delay_s[rays.has_tap][:, None]
        # 1 − |mean| is tiny for a narrow spread, so it is taken in double precision.
        lengths = [np.hypot(mean(np.cos(angle)), mean(np.sin(angle))) for angle in rays.angles.astype(float)]
        delay_spread = np.sqrt(mean(delay_ns**2) - mean(delay_ns) ** 2)
        found.append([delay_spread, *np.degrees(np.sqrt(-2 * np.log(lengths)))])
    return np.concatenate(found, axis=1)


@pytest.mark.skipif(not STATISTICS.exists(), reason="Sionna 2.2's statistics are not here")
@pytest.mark.parametrize("heights", ["floors", "ground"])
@pytest.mark.parametrize("version", ["16.1", "19.2"])
@pytest.mark.parametrize("kind", [Uma, Umi])
def test_spreads_are_those_of_sionna_2(kind, version, heights):
    model = kind(kind.Settings(version=version, floors=heights == "floors"))
    reference = json.loads(STATISTICS.read_bytes())
    theirs = reference["statistics"][version][model.settings.model][heights]
    expected = [theirs[name] for name in ("delay_spread_ns", "asd_deg", "zsd_deg", "asa_deg", "zsa_deg")]
    error = abs(np.percentile(spreads(model, 120), reference["percentiles"], axis=1).T / expected - 1)
    if heights == "ground":
        error = error[[2, 4]]  # heights change only the zenith spreads
    print(f"at the median {error[:, 9].max():.1%}, anywhere {error.max():.1%}")
    assert error[:, 9].max() < 0.03
    assert error.max() < 0.07


@pytest.mark.parametrize(
    ("kind", "version", "log_delay_spread", "log_asd", "log_zsa"),
    [(Uma, "16.1", -6.62, 1.25, 1.01), (Uma, "19.2", -6.62, 0.58, 1.01), (Rma, "16.1", -7.47, 0.67, 0.93)],
)
def test_indoor_rays_have_the_spreads_of_the_standards_table(
    kind, version, log_delay_spread, log_asd, log_zsa
):
    """The cluster's own spread adds to the drawn one, and a few clusters realise it only roughly."""
    model = kind(kind.Settings(version=version, indoor_share=1.0))
    delay_ns, asd, _, _, zsa = np.log10(np.median(spreads(model, 10), axis=1))
    assert [delay_ns - 9, asd, zsa] == pytest.approx([log_delay_spread, log_asd, log_zsa], abs=0.1)


@pytest.mark.parametrize(
    ("version", "expected"), [("16.1", [0.591, 0.731, 0.816, 0.889]), ("19.2", [0.693, 0.807, 0.870, 0.932])]
)
def test_the_codebooks_score_as_on_sionna_2s_channels(version, expected):
    """Those figures are from 2,000 drops of Sionna 2.2.0, and uncertain by up to 0.007."""
    schemes = ["type1", "etype2-1", "etype2-3", "etype2-6"]
    changes = {"drops": 4000, "channel.version": version, "uplink.model": "ideal"}
    changes["schemes.etype2-3"] = {"codec": "etype2", "combination": 3}
    table = linksim.run("dense-urban", only=schemes, set=changes, sweep={}).set_index("scheme")
    assert list(table.sgcs[schemes]) == pytest.approx(expected, abs=0.01)


def test_taps_are_laid_out_as_the_standard_says():
    model = Uma(UmaSettings(indoor_share=0.0))
    rays, _ = model.rays(STREAMS, 0)
    assert 0 < rays.has_tap[:, 0].sum() < 128
    assert ((rays.angles[1::2] >= 0) & (rays.angles[1::2] <= np.pi + 1e-6)).all()
    powers = []
    for link in range(128):
        one = rays.select(np.array([link]))
        direct, ray_power = int(one.has_tap[0, 0]), abs(one.coupling[0, 0]) ** 2
        powers.append(ray_power.sum())
        assert ray_power[direct:, 0].min() > 10**-2.5 * ray_power[direct, 0]
        assert (ray_power[direct : direct + 3] > 0).sum(axis=1).tolist() == [10, 6, 4]
        # c_DS is 3.91 ns up to 6 GHz, and c_ASA is 11° or 15°.
        np.testing.assert_allclose(np.diff(one.delay_s[0, 1:4]), 1.28 * 3.91e-9, rtol=1e-3)
        azimuths = np.degrees(one.angles[2, direct + 2, :4])
        offsets = np.sort(azimuths - azimuths.mean()) / (11 if direct else 15)
        np.testing.assert_allclose(offsets, np.sort(RAY_OFFSETS[12:16]), atol=1e-4)
        if direct:
            aod, zod, aoa, zoa = one.angles[:, 0, 0]
            assert (aoa - aod, zoa + zod) == pytest.approx((np.pi, np.pi), abs=1e-5)
    assert (
        0.98 < min(powers) < 0.999 < max(powers) < 1.0001
    )  # weak clusters go, and nothing makes up for them


def test_a_port_is_the_weighted_sum_of_its_elements():
    keys = {"subcarriers": 3, "columns": 2, "electrical_tilt_deg": 102.0}
    ports = Uma(UmaSettings(elements_per_port=4, **keys))
    elements = Uma(UmaSettings(rows=8, row_spacing=0.8, **keys))
    rays, ends = ports.rays(STREAMS, 0)
    assert not ends.bs_orientation[:, 1].any()
    h_ports, h_elements = (
        model.paths(rays, ends).at(0).reshape(128, -1) * model.antenna_gain(rays, ends)[:, None] ** 0.5
        for model in (ports, elements)
    )
    from_the_top = np.exp(2j * np.pi * 0.8 * (np.arange(4) - 1.5) * np.cos(np.radians(102))) / 2
    expected = h_elements.reshape(128, -1, 4) @ from_the_top
    assert np.linalg.norm(h_ports - expected) < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("model", [Cdl(CdlSettings(profile="d", rx=1, users=8)), Uma(UmaSettings(users=8))])
def test_the_expected_power_is_one_and_fading_is_kept(model):
    power = np.mean(np.abs(model.draw(STREAMS, 0).at(0)) ** 2, (2, 3, 4))
    assert power.mean() == pytest.approx(1, abs=0.03)
    assert power.std() > 0.02


def test_a_moving_user_decorrelates_as_j0_and_starts_as_a_still_one():
    keys = {"subcarriers": 4, "spacing_khz": 3000.0, "columns": 2, "users": 8}
    moving, still = (Uma(UmaSettings(speed_kmh=v, **keys)).draw(STREAMS, 0) for v in (30.0, 0.0))
    first, doppler_hz = moving.at(0), 30 / 3.6 * 2e9 / 3e8
    np.testing.assert_array_equal(first, still.at(1.0))
    for time_s in np.arange(1, 12) * 1e-3:
        correlation = np.vdot(first, moving.at(time_s)).real / np.vdot(first, first).real
        assert correlation == pytest.approx(j0(2 * np.pi * doppler_hz * time_s), abs=0.08)


def test_only_outdoor_users_take_the_outdoor_speed():
    model = Uma(UmaSettings(subcarriers=1, users=8, outdoor_speed_kmh=30.0))
    trajectory = model.draw(STREAMS, 0)
    moved = (trajectory.at(0) != trajectory.at(0.01)).any(axis=(2, 3, 4))
    assert moved.mean() == pytest.approx(0.2, abs=0.04)
    assert model.trained_for() == Uma(UmaSettings(subcarriers=1)).trained_for()


def test_a_block_depends_only_on_its_seed_split_and_number():
    model = Uma(UmaSettings(subcarriers=1))
    first = model.draw(STREAMS, 1).at(0)
    others = [model.draw(STREAMS, 2), model.draw(Streams(1, "validation"), 1), model.draw(Streams(0), 1)]
    np.testing.assert_array_equal(model.draw(STREAMS, 1).at(0), first)
    assert not any(np.isin(first, other.at(0)).any() for other in others)


@pytest.mark.parametrize(
    ("keys", "tilt_deg"),
    [({}, 20.32), ({"downtilt_deg": 12.0}, 12), ({"downtilt_deg": 3.0, "electrical_tilt_deg": 99.0}, 3)],
)
def test_the_panel_points_at_the_middle_of_the_sector_unless_a_tilt_is_given(keys, tilt_deg):
    _, ends = Uma(UmaSettings(**keys)).rays(STREAMS, 0)
    np.testing.assert_allclose(np.degrees(ends.bs_orientation[:, 1]), tilt_deg, atol=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"site_distance_m": 60.0}, "must exceed 70"),
        ({"electrical_tilt_deg": 12}, "for 12° below it, write 102"),
        ({"electrical_tilt_deg": 0}, "write 90"),
        ({"version": 17.0}, "'16.1' or '19.2'"),
    ],
)
def test_a_wrong_setting_is_named(keys, message):
    with pytest.raises(ValidationError, match=message):
        UmaSettings(**keys)


def test_weights_from_sionnas_rays_do_not_serve_ours():
    (spec,) = Plan(load_study({"channel": {"model": "uma"}, "schemes": {"pca": {"codec": "pca"}}})).codecs
    key = key_of(spec, untrained_codec(spec))
    new_keys = {"revision", "version", "elements_per_port", "electrical_tilt_deg", "floors"}
    earlier = {name: value for name, value in key.channel.items() if name not in new_keys}
    assert serves(key, key, spec)
    assert not serves(WeightsKey(key.codec, key.version, key.settings, earlier), key, spec)


def test_drawing_loads_no_heavy_library():
    script = (
        "import sys; from linksim.channels import cdl, file; from linksim.channels.cost2100 import model; "
        "from linksim.channels.tr38901 import cellular; from linksim.streams import Streams; "
        "cellular.Uma(cellular.UmaSettings()).draw(Streams(0), 0).at(0); "
        "cdl.Cdl(cdl.CdlSettings()).draw(Streams(0), 0).at(0); "
        "assert not {'tensorflow', 'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
