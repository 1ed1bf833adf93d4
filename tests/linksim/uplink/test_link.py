import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from feedback.messages import Report, ReportFormat
from feedback.settings import InputError
from linksim.streams import Draws, Streams
from linksim.uplink import Uplink, UplinkSettings, radio


def reports(rows, bits=0, values=0):
    rng = np.random.default_rng(1)
    return Report(bits=rng.integers(0, 2, (rows, bits)), values=7 * rng.standard_normal((rows, values)))


def send(report, first_block=0, **keys):
    uplink = Uplink(UplinkSettings(**keys), ReportFormat(report.bits.shape[1], report.values.shape[1]))
    return uplink.send(report, Draws(Streams(1), len(report.bits), first_block=first_block))


def unit_power(values):
    return values / np.sqrt(np.mean(values**2, axis=1, keepdims=True))


@pytest.fixture
def on_air(monkeypatch):
    """The symbols sent and received in each use of the AWGN channel."""
    log, channel = [], radio.Awgn.__call__

    def listen(self, sent, *noise):
        result = channel(self, sent, *noise)
        log.append((sent, result.symbols))
        return result

    monkeypatch.setattr(radio.Awgn, "__call__", listen)
    return log


@pytest.mark.parametrize(
    ("bits", "values"), [(0, 256), (0, 33), (2, 0), (111, 0), (279, 0), (539, 0), (9, 75)]
)
def test_every_report_spends_the_budget_at_the_snr_asked_for(on_air, bits, values):
    send(reports(500, bits, values), snr_db=7, channel_uses=128)
    ((sent, received),) = on_air
    assert sent.shape == (500, 128)
    energy = np.mean(np.abs(sent) ** 2)
    assert energy == pytest.approx(1, abs=0.01 if bits > 181 else 1e-5)
    assert 10 * np.log10(energy / np.mean(np.abs(received - sent) ** 2)) == pytest.approx(7, abs=0.08)


def test_a_payload_of_zeros_spends_full_energy(on_air):
    send(Report(bits=np.zeros((1, 4000))), channel_uses=1000)
    assert np.mean(np.abs(on_air[0][0]) ** 2) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(("values", "uses"), [(16, 8), (16, 32), (15, 8), (15, 20), (1, 3)])
def test_each_value_is_unbiased_with_an_equal_share_of_the_energy(values, uses):
    report = reports(20_000, values=values)
    received, sent = send(report, snr_db=3, channel_uses=uses), unit_power(report.values)
    expected = 10**-0.3 * values / (2 * uses)
    assert received.scaled
    np.testing.assert_allclose(received.noise_var, expected, rtol=1e-5)
    np.testing.assert_allclose(np.mean((received.values - sent) ** 2, axis=0), expected, rtol=0.04)
    assert np.mean(received.values * sent) == pytest.approx(1, abs=0.008)


@pytest.mark.parametrize(
    ("profile", "values", "tolerance"),
    [
        ("rayleigh", 176, 0.03),
        ("rayleigh", 8, 0.03),
        ("tdl-c", 176, 0.03),
        ("tdl-c", 50, 0.1),
        ("tdl-c", 8, 0.1),
    ],
)
def test_fading_values_come_with_their_true_noise_variance(profile, values, tolerance):
    report = reports(6000, values=values)
    received = send(report, model="fading", profile=profile, channel_uses=100)
    error = received.values - unit_power(report.values)
    assert np.mean(error**2 / received.noise_var) == pytest.approx(1, rel=tolerance)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_scale_is_not_sent(scale):
    report = reports(5, values=10)
    np.testing.assert_allclose(
        send(Report(values=report.values * scale)).values, send(report).values, atol=1e-5
    )


def test_a_silent_report_arrives_as_noise():
    assert np.mean(send(Report(values=np.zeros((500, 40)))).values ** 2) == pytest.approx(0.1, rel=0.04)


def test_the_ideal_uplink_changes_nothing():
    report = reports(3, 700, 500)
    received = send(report, model="ideal", snr_db=-20, channel_uses=10)
    np.testing.assert_array_equal(received.bits, report.bits)
    np.testing.assert_array_equal(received.values, report.values)
    assert not (received.scaled or received.lost.any() or received.noise_var.any())


@settings(derandomize=True, deadline=None, database=None, max_examples=250)
@given(
    bits=st.integers(0, 25) | st.integers(26, 4000),
    values=st.just(0) | st.integers(1, 99),
    uses_per_bit=st.none() | st.floats(0.24, 6),
    model=st.sampled_from(["awgn", "fading"]),
)
@example(bits=1706, values=0, uses_per_bit=None, model="awgn")
@example(bits=1707, values=0, uses_per_bit=0.24, model="awgn")
def test_any_report_survives_a_clean_link(bits, values, uses_per_bit, model):
    assume(bits or values)
    report, protected = reports(3, bits, values), bits if bits < 12 else bits + 11
    budget = uses_per_bit and int(protected * uses_per_bit) + values + 1 + 12 * (model == "fading")
    received = send(report, model=model, snr_db=120, channel_uses=budget)
    assert not received.lost.any()
    np.testing.assert_array_equal(received.bits, report.bits, strict=True)
    if values:
        np.testing.assert_allclose(received.values, unit_power(report.values), atol=1e-4, strict=True)


@pytest.mark.parametrize(("snr_db", "low", "high"), [(0, 0.39, 0.45), (2, 0.0005, 0.004)])
def test_block_error_rate_of_111_bits_in_128_uses(snr_db, low, high):
    report = reports(10_000, bits=111)
    received = send(report, snr_db=snr_db, channel_uses=128)
    assert low < (received.bits != report.bits).any(axis=1).mean() < high


def test_coded_feedback_has_a_cliff_and_analog_does_not():
    analog = reports(400, values=32)
    values = unit_power(analog.values)
    levels = np.clip(np.floor(values * 3) + 8, 0, 15).astype(int)  # 4 bits a value
    digital = Report(bits=(levels[..., None] >> np.arange(4) & 1).reshape(400, -1))
    analog_db, digital_db = [], []
    for snr_db in (-3, 0, 3, 6, 9):
        estimate = send(analog, snr_db=snr_db, channel_uses=128).values
        analog_db.append(10 * np.log10(np.mean((estimate - values) ** 2)))
        received = send(digital, snr_db=snr_db, channel_uses=128)
        estimate = (received.bits.reshape(400, -1, 4) @ 2 ** np.arange(4) - 7.5) / 3 * ~received.lost[:, None]
        digital_db.append(10 * np.log10(np.mean((estimate - values) ** 2)))
    np.testing.assert_allclose(np.diff(analog_db), -3, atol=0.1)
    assert digital_db[0] > -0.5, "below the cliff nothing arrives"
    assert digital_db[1] - digital_db[2] > 15
    assert digital_db[2] == pytest.approx(digital_db[4], abs=1), "above it the quantiser is the limit"


def test_a_failed_crc_loses_the_whole_report_and_an_undetected_error_gets_through():
    report = reports(1000, 15, 10)
    received = send(report, snr_db=-3)
    lost = received.lost
    assert 0.2 < lost.mean() < 0.9
    assert not (received.bits[lost].any() or received.values[lost].any())
    assert received.values[~lost].all()
    assert (received.bits != report.bits)[~lost].any()


def test_all_schemes_lose_the_same_reports_under_every_model():
    lost = send(reports(2000, values=8), model="ideal", loss=0.2).lost
    assert lost.mean() == pytest.approx(0.2, abs=0.03)
    for model in ("awgn", "fading"):
        received = send(reports(2000, 30, 5), model=model, snr_db=60, loss=0.2)
        np.testing.assert_array_equal(received.lost, lost)
        assert not (received.bits[lost].any() or received.values[lost].any())


@pytest.mark.parametrize("model", ["awgn", "fading"])
def test_a_report_meets_the_same_noise_in_any_batch(model):
    report, keys = reports(300, 40, 11), {"model": model, "profile": "tdl-a", "snr_db": 0, "loss": 0.1}
    whole = send(report, **keys)
    for rows in (slice(0, 1), slice(128, 300)):
        part = send(Report(bits=report.bits[rows], values=report.values[rows]), rows.start // 128, **keys)
        np.testing.assert_array_equal(part.lost, whole.lost[rows])
        np.testing.assert_array_equal(part.bits, whole.bits[rows])
        np.testing.assert_allclose(part.values, whole.values[rows], atol=1e-5)


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (Report(bits=np.ones((1, 3)), values=np.ones((1, 2))), r"format says \[batch, 2\]"),
        (Report(bits=np.array([[0, 200]]), values=np.ones((1, 2))), "other than 0 and 1"),
        (Report(bits=np.ones((1, 2)), values=np.array([[0, np.nan]])), "NaN"),
    ],
)
def test_a_report_that_breaks_its_format_is_refused(report, message):
    with pytest.raises(InputError, match=message):
        Uplink(UplinkSettings(model="ideal"), ReportFormat(2, 2)).send(report, Draws(Streams(1), 1))
