"""Against Sionna's own code, where that follows the standard."""

import numpy as np
import pytest

from benchmarks.channels import channel, sionna_arrays, tf
from linksim.channels.cdl import Cdl, CdlSettings
from linksim.channels.tr38901.cellular import Rma, Uma, Umi
from linksim.channels.tr38901.rays import LOS_COUPLING, Ends, Rays, scattered_coupling
from linksim.streams import Streams

from sionna.phy import config  # isort: skip

tr38901 = channel.tr38901
STREAMS = Streams(0, "validation")
TIMES_S = (0.0, 0.004, 0.008)


def on_tones(s, gains, delays):
    """Sionna's H for one BS, as [time, drop, user, subcarrier, rx, tx]."""
    precision = "double" if delays.dtype == tf.float64 else "single"
    frequencies = channel.subcarrier_frequencies(s.subcarriers, s.spacing_khz * 1e3, precision)
    return (
        channel.cir_to_ofdm_channel(frequencies, gains, delays)
        .numpy()[:, :, :, 0]
        .transpose(4, 0, 1, 5, 2, 3)
    )


def over_time(trajectory):
    return np.stack([trajectory.at(time_s) for time_s in TIMES_S])


def velocities(s, heading):
    return s.speed_kmh / 3.6 * np.stack([np.cos(heading), np.sin(heading), 0 * heading], -1)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        (Uma, {}),
        (Umi, {"polarisations": 1, "columns": 3, "rows": 3, "rx": 3, "carrier_ghz": 28.0, "speed_kmh": 3.0}),
        (Rma, {"pattern": "omni", "columns": 2, "rows": 1, "rx": 2}),
    ],
)
def test_the_same_rays_give_sionnas_channel_and_power(kind, keys, monkeypatch):
    model = kind(kind.Settings(**{"subcarriers": 9, "spacing_khz": 900.0, "speed_kmh": 30.0} | keys))
    s, rng, links, taps = model.settings, np.random.default_rng(0), 6, 5
    angles = rng.uniform(0, np.pi, (4, links, 1 + taps, 20)) * np.reshape([2, 1, 2, 1], (4, 1, 1, 1))
    power, xpr = rng.dirichlet(np.ones(taps), links), rng.uniform(2, 9, (links, taps, 20))
    delay_s, k_factor = np.sort(rng.uniform(0, 1e-6, (links, taps))), np.arange(links) % 3.0
    ends = Ends(*rng.uniform(-1.5, 1.5, (2, links, 3)), rng.uniform(0, 6, links), np.full(links, s.speed_kmh))

    def of_links(x):
        return tf.constant(x[:, None, None])

    monkeypatch.setattr(config, "precision", "double")
    aod, zod, aoa, zoa = map(of_links, angles[:, :, 1:])
    their_rays = tr38901.Rays(of_links(delay_s), of_links(power), aoa, aod, zoa, zod, of_links(xpr))
    direct = dict(
        zip(("los_aod", "los_zod", "los_aoa", "los_zoa"), map(of_links, angles[:, :, 0, 0]), strict=True)
    )
    topology = tr38901.Topology(
        tf.constant(velocities(s, ends.heading)[:, None]),
        "rx",
        **direct,
        los=of_links(k_factor > 0),
        distance_3d=of_links(np.zeros(links)),
        tx_orientations=tf.constant(ends.bs_orientation[:, None]),
        rx_orientations=tf.constant(ends.ue_orientation[:, None]),
    )
    generator = tr38901.ChannelCoefficientsGenerator(s.carrier_ghz * 1e9, *sionna_arrays(s).values(), False)
    gains, delays, phase, _ = generator(
        3, 1 / TIMES_S[1], of_links(k_factor), their_rays, topology, debug=True
    )
    expected = on_tones(s, tf.transpose(gains, [0, 2, 4, 1, 5, 3, 6]), delays)

    turns = np.moveaxis(phase.numpy()[:, 0, 0], -1, 0).reshape(2, 2, links, taps, 20) / (2 * np.pi)
    scattered = scattered_coupling((power / (1 + k_factor[:, None]))[..., None] / 20, xpr, turns)
    line_of_sight = LOS_COUPLING[:, :, None] * np.sqrt(k_factor / (1 + k_factor))[:, None, None]
    rays = Rays(
        angles.reshape(4, -1, 20).astype(np.float32),
        np.concatenate([line_of_sight, scattered], axis=3).reshape(2, 2, -1, 20).astype(np.complex64),
        np.ones((links, 1 + taps), bool),
        np.concatenate([delay_s[:, :1], delay_s], axis=1),
    )
    got = over_time(model.paths(rays, ends)) * model.antenna_gain(rays, ends).reshape(-1, 1, 1, 1, 1) ** 0.5
    for link in range(links):
        assert np.linalg.norm(got[:, link] - expected[:, link]) < 1e-4 * np.linalg.norm(expected[:, link])


@pytest.mark.parametrize("los", [True, False])
@pytest.mark.parametrize("kind", [Uma, Umi, Rma])
def test_path_loss_and_zeniths_of_departure_are_sionnas_far_from_the_bs(kind, los):
    """Nearer, Sionna takes the ground distance for the slant one."""
    environment = kind(kind.Settings(carrier_ghz=0.9)).environment
    distance, height = np.array([400.0, 700, 1500, 4000]), np.array([1.5, 4.5, 1.5, 7.5])
    arrays = sionna_arrays(kind.Settings()) | {"direction": "downlink"}
    scenario = getattr(tr38901, f"{environment.NAME}Scenario")(0.9e9, *["low"] * environment.URBAN, **arrays)
    ue, bs = np.stack([distance, 0 * distance, height], -1), np.array([[0, 0, environment.BS_HEIGHT_M]])
    places = (tf.constant(x[None], tf.float32) for x in (ue, bs, 0 * ue, 0 * bs, 0 * ue))
    scenario.set_topology(*places, np.zeros((1, 4), bool), los)

    with_los, without = environment.path_loss_db(distance, height, np.random.default_rng(0))
    loss_db = with_los if los else np.maximum(with_los, without)
    np.testing.assert_allclose(loss_db, scenario.basic_pathloss[0, 0], atol=0.07)
    probability = environment.los_probability(distance, height)
    np.testing.assert_allclose(probability, scenario.los_probability[0, 0], rtol=1e-4)
    mean_log_zsd = environment.mean_log_zsd(distance, height, los)
    np.testing.assert_allclose(mean_log_zsd, scenario.lsp_log_mean[0, 0, :, 6], atol=1e-5)
    if not los:
        offset = scenario.zod_offset[0, 0] * (
            180 / np.pi if kind is Rma else 1
        )  # Sionna leaves RMa's in radians
        np.testing.assert_allclose(environment.nlos_zod_offset_deg(distance, height), offset, atol=1e-4)


def correlations(h):
    """Across antennas, tones (which gives the delay spread) and time, over the mean power."""
    h = h[:, :, 0] / np.sqrt(np.mean(np.abs(h) ** 2))
    by_axis = [h.reshape(*h.shape[:3], -1).swapaxes(axis, -1) for axis in (3, 2, 0)]
    rows = [values.reshape(-1, values.shape[-1]) for values in by_axis]
    return [row.T @ row.conj() / len(row) for row in rows]


@pytest.mark.parametrize("profile", "ABCDE")
def test_cdl_has_sionnas_correlation_in_space_frequency_and_time(profile, monkeypatch):
    s = CdlSettings(profile=profile, subcarriers=16, columns=2, rows=2, rx=2, speed_kmh=30.0, users=4)
    ours = Cdl(s)
    rays, ends = ours.rays(STREAMS, 0)
    got = over_time(ours.paths(rays, ends))

    config.seed = 0
    model = tr38901.CDL(profile, 300e-9, 3.5e9, **sionna_arrays(s), direction="downlink")
    sampler = model._cir_sampler

    def on_the_ground(times, rate, k_factor, their_rays, links):
        links.velocities = tf.constant(velocities(s, ends.heading.reshape(-1, 1)), tf.float32)
        for angles, name in zip(
            rays.select(np.array([29])).angles, ("aod", "zod", "aoa", "zoa"), strict=True
        ):
            theirs = np.sort(getattr(their_rays, name)[0, 0, 0])
            np.testing.assert_allclose(np.sort(angles[-len(theirs) :]), theirs, atol=1e-5)
        return sampler(times, rate, k_factor, their_rays, links)

    monkeypatch.setattr(model, "_cir_sampler", on_the_ground)
    expected = on_tones(s, *model(512, len(TIMES_S), 1 / TIMES_S[1]))
    for one, other in zip(correlations(got), correlations(expected), strict=True):
        # Across tones a drop gives few independent values, so that estimate is the roughest.
        np.testing.assert_allclose(one, other, atol=0.12)
        assert np.sqrt(np.mean(np.abs(one - other) ** 2)) < 0.05

    power = np.sum(np.abs(rays.coupling[0, 0, : len(rays.delay_s)]) ** 2, axis=-1)
    assert np.sqrt(np.cov(rays.delay_s, aweights=power, bias=True)) == pytest.approx(300e-9, rel=0.01)
