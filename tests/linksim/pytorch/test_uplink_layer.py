"""The uplink as a PyTorch layer."""

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

import linksim
from feedback import InputError, Report
from linksim.pytorch import UplinkLayer

UPLINKS = [
    {"snr_db": 3},
    {"snr_db": 0, "channel_uses": 50},
    {"snr_db": 30, "peak_limit_db": 4},
    {"model": "fading", "antennas": 1, "pilots": 2},
    {"model": "fading", "profile": "tdl-c", "loss": 0.2},
]


@pytest.fixture
def codewords():
    torch.manual_seed(0)
    return (5 * torch.randn(4000, 23) + 1).requires_grad_()


@pytest.mark.parametrize("uplink", UPLINKS, ids=str)
def test_its_errors_are_distributed_as_the_simulator_s(codewords, uplink):
    values = codewords.detach().numpy()
    sent = values / np.sqrt(np.mean(values**2, axis=1, keepdims=True))
    ours, theirs = UplinkLayer(**uplink).receive(codewords), linksim.transmit(Report(values=values), **uplink)
    errors = [
        np.mean((received - sent) ** 2, axis=1) for received in (ours.values.detach().numpy(), theirs.values)
    ]
    assert ks_2samp(*errors).pvalue > 1e-3
    assert ks_2samp(ours.noise_var[:, 0], theirs.noise_var[:, 0]).pvalue > 1e-3


def test_in_rayleigh_fading_the_noise_is_heavy_tailed(codewords):
    """With one antenna the SNR is exponential, so it is below a tenth of its mean with P = 1 − exp(−0.1)."""
    layer = UplinkLayer(model="fading", antennas=1, estimation="perfect")
    faded = layer.receive(codewords, snr_db=10).noise_var[:, 0] > 1
    assert faded.float().mean().item() == pytest.approx(1 - np.exp(-0.1), abs=0.015)


@pytest.mark.parametrize("uplink", [{"model": "ideal"}, {"loss": 0.5}, {"peak_limit_db": 5}], ids=str)
def test_its_gradient_is_that_of_its_output(codewords, uplink):
    layer, codewords = UplinkLayer(**uplink), codewords[:64, :22].detach().requires_grad_()
    weights, direction = torch.randn(2, *codewords.shape)

    def output(step):
        torch.manual_seed(1)
        return (weights * layer(codewords + step * direction)).sum(1)

    (gradient,) = torch.autograd.grad(output(0).sum(), codewords)
    difference = (output(0.01) - output(-0.01)).detach() / 0.02
    assert difference.abs().max() > 0.5
    assert ((gradient * direction).sum(1) - difference).abs().quantile(0.9) < 0.01


def test_each_call_has_new_noise_and_any_shape_comes_back(codewords):
    layer, maps = UplinkLayer(), codewords[:4, :20].reshape(4, 5, 4).bfloat16()
    first, second = layer(maps), layer(maps)
    assert (first.shape, first.dtype) == (maps.shape, maps.dtype)
    assert not torch.equal(first, second)


def test_wrong_input_is_refused():
    with pytest.raises(InputError, match="did you mean snr_db"):
        UplinkLayer(snr=10)
    with pytest.raises(InputError, match="values are real"):
        UplinkLayer()(torch.ones(2, 4, dtype=torch.complex64))
