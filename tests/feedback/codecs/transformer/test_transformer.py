"""The transformer: its quantiser, its payloads, and that it learns, digitally and as an analog code."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from feedback import Grid, InputError, Link, Panel
from feedback.codecs.transformer.codec import Transformer
from feedback.contract import check_codec
from feedback.networks.training import quantiser
from tests.feedback.networks.test_eigenvectors import GRID, LINK, few_paths, sgcs
from tests.feedback.trials import nmse_db, ready, unseen

PANEL_32 = Link(Grid(52, 4, Panel(8, 2, 2)), subband_tones=4)
SMALL = {"width": 8, "encoder_blocks": 1, "decoder_blocks": 1, "training": {"samples": 1280, "batch": 32}}


def transformer(link, **keys):
    return Transformer(Transformer.Settings(**keys), link)


@pytest.mark.parametrize("width", range(7))
def test_the_quantiser_has_its_tabulated_error(width):
    x, widths = np.random.default_rng(0).standard_normal((400_000, 1)), np.array([width])
    error = np.mean((quantiser.values_of(quantiser.indices_of(x, widths), widths) - x) ** 2)
    assert error == pytest.approx(quantiser.ERRORS[width], rel=0.04)


def test_training_sees_the_quantiser_that_is_used():
    from feedback.networks.runtimes.backend import ops, to_numpy

    x = np.random.default_rng(0).standard_normal((4, 30), np.float32)
    uplink, widths = quantiser.QuantisingUplink(30, np.array([20]), []), quantiser.widths_for(20, 30)
    assert 0 in widths and widths.max() > 1
    trained_on = to_numpy(
        uplink.send(ops.convert_to_tensor(x), ops.convert_to_tensor(uplink.noise(0, 4)[0]), ops)
    )
    np.testing.assert_allclose(
        trained_on, quantiser.values_of(quantiser.indices_of(x, widths), widths), atol=1e-5
    )


@pytest.mark.parametrize(
    ("bits", "layers", "sent"), [(60, 1, 60), (280, 1, 280), (121, 2, 121), (120, 2, 119)]
)
def test_one_set_of_weights_serves_the_payloads_and_ranks(bits, layers, sent):
    codec = transformer(replace(PANEL_32, layers=layers), bits=bits)
    assert (codec.format.bits, codec.format.values) == (sent, 0)
    assert codec.trained_for() == transformer(PANEL_32, candidates=8).trained_for()


def test_other_payloads_get_weights_of_their_own():
    tables = [{}, {"bits": 400}, {"bits": 20}, {"scalable": False}, {"scalable": False, "bits": 60}]
    assert len({str(transformer(PANEL_32, **keys).trained_for()) for keys in tables}) == len(tables)


def test_settings_that_contradict_each_other_are_refused():
    with pytest.raises(ValidationError, match="not both"):
        transformer(LINK, bits=60, ratio=0.1)
    with pytest.raises(ValidationError, match="needs ratio"):
        transformer(LINK, input="channel")
    with pytest.raises(InputError, match="cannot carry 2 layers"):
        transformer(LINK, bits=1)


def test_more_bits_and_the_search_each_raise_the_sgcs():
    model = few_paths(GRID)
    trained, h = ready(transformer(LINK, bits=160, **SMALL), model), unseen(model, 2)
    check_codec(trained, h)
    found = []
    for keys in {"bits": 80}, {"bits": 160}, {"bits": 160, "candidates": 8}:
        codec = transformer(LINK, **keys, **SMALL)
        codec.load(trained.arrays)
        found.append(sgcs(codec.decode(codec.encode(h).intact()), h, 2).mean())
    assert 0.6 < found[0] < found[1] - 0.05 < found[2] - 0.055
    assert trained.complexity().parameters == sum(np.prod(w.shape) for w in trained.network.trainable_weights)


def test_it_sends_the_whole_channel_as_an_analog_code():
    model = few_paths(GRID)
    codec = ready(transformer(Link(GRID), input="channel", ratio=0.25, **SMALL), model)
    assert codec.format.values == 80
    assert nmse_db(codec, unseen(model, 1), 20) < -7
