from dataclasses import replace

import numpy as np
import pytest

from feedback.arrays import energy
from feedback.codecs.nr.etype2 import EType2, EType2Settings
from feedback.codecs.tracking.codec import Tracking, TrackingSettings
from feedback.link import Grid, Link, Panel
from feedback.settings import InputError
from tests.feedback.moving import Rays, sgcs

LINK = Link(Grid(13, 2, Panel(8, 2, 2)), period_ms=5, time_to_use_ms=6)


def tracking(link=LINK, **settings):
    return Tracking(TrackingSettings(**settings), link)


def reports(codec, rays, count=16):
    ue = codec.ue_side()
    return [ue.encode(rays.at(n)).intact() for n in range(count)]


def estimates(codec, received):
    bs = codec.bs_side()
    return [bs.decode(each) for each in received]


def settled(codec, rays, layer=0):
    return sgcs(estimates(codec, reports(codec, rays))[-1], rays.at(15 + 1.2), codec.link, layer)


@pytest.mark.parametrize("bits", [8, 34, 35, 111, 300])
def test_a_report_has_exactly_its_bits(bits):
    assert tracking(bits=bits).encode(Rays(LINK.grid, 0, drops=1).at(0)).bits.shape == (1, bits)


def test_too_few_bits_are_refused_with_the_least():
    with pytest.raises(InputError, match="use 8 or more"):
        tracking(bits=7)


def test_memory_lifts_a_slow_user_past_a_codebook_with_more_bits():
    rays = Rays(LINK.grid, doppler=0.028)
    best = settled(tracking(), rays)
    assert best > settled(EType2(EType2Settings(combination=6), LINK), rays) + 0.05
    assert best > settled(tracking(memory=0), rays) + 0.05


def test_prediction_serves_a_fast_user():
    rays = Rays(LINK.grid, doppler=0.28)
    assert settled(tracking(), rays) > settled(tracking(predict=False), rays) + 0.15


@pytest.mark.parametrize(
    ("grid", "layers", "subband_tones"),
    [(Grid(1, 5, Panel(7)), 1, 1), (Grid(11, 3, Panel(3, 3)), 2, 4), (Grid(100, 2, Panel(4), 24), 1, 1)],
)
def test_a_still_channel_is_learned_on_any_array(grid, layers, subband_tones):
    codec = tracking(Link(grid, layers, subband_tones))
    assert settled(codec, Rays(grid, doppler=0, paths=3), layers - 1) > 0.95


def test_the_bs_holds_its_precoder_through_a_loss_and_then_forgets_the_loss():
    codec, rays = tracking(), Rays(LINK.grid, doppler=0.028)
    received = reports(codec, rays, 24)
    whole = estimates(codec, received)
    received[10] = replace(received[10], bits=0 * received[10].bits, lost=np.ones(16, bool))
    broken = estimates(codec, received)
    np.testing.assert_array_equal(broken[10].eigenvectors, whole[9].eigenvectors)
    gaps = [energy(a.eigenvectors - b.eigenvectors).mean() for a, b in zip(whole, broken, strict=True)]
    assert 0 < gaps[23] < 2 * 0.9 ** (2 * 13) * gaps[10]
