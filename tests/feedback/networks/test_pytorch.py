"""Two PyTorch modules, trained here."""

import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from torch import nn

import linksim
from feedback.codecs.quantized import Quantized
from feedback.contract import check_codec
from feedback.link import Grid, Link, Panel
from feedback.networks.pytorch import TorchCodec
from feedback.networks.runtimes import device
from feedback.networks.runtimes.pytorch import optimisers
from feedback.networks.training import trainer
from feedback.settings import InputError
from linksim.streams import complex_normal
from tests.feedback.networks.torch_models import Decoder, Encoder, scenario
from tests.feedback.trials import Drawn, nmse_db, ready, trained, training_on, unseen

GRID = Grid(1, 2, Panel(8))
BASIS = np.linalg.qr(complex_normal(np.random.default_rng(0), (16, 4)))[0]
FOUR_DIMENSIONS = Drawn(
    GRID, lambda rng, count: (2 * complex_normal(rng, (count, 4)) @ BASIS.T).reshape(count, *GRID.shape)
)


class Linear(TorchCodec):
    def networks(self):
        encoder = nn.Sequential(nn.Flatten(), nn.Linear(self.reals, self.values))
        return encoder, nn.Linear(self.values, self.reals)


class WithDropout(TorchCodec):
    def networks(self):
        return Encoder(self.values), Decoder(self.values)


class Sigmoid(Linear):
    def networks(self):
        encoder, decoder = super().networks()
        return nn.Sequential(nn.BatchNorm2d(2), encoder), nn.Sequential(decoder, nn.Sigmoid())


def test_training_through_the_noise_reaches_the_lmmse_bound():
    """Eight values hold this channel. A decoder that had not met the noise would give 0 dB."""
    codec = trained(Linear, FOUR_DIMENSIONS, training={"samples": 12_800, "snr_db": [0, 0]})
    assert nmse_db(codec, unseen(FOUR_DIMENSIONS, 8), 0) == pytest.approx(-3.01, abs=0.2)


@pytest.mark.parametrize("bits", [1, 3])
def test_the_quantiser_in_use_is_the_one_that_it_was_trained_through(bits):
    codec = Linear(Linear.Settings(quantizer_bits=bits, training={"samples": 12_800}), Link(GRID))
    fitted = codec.fit(training_on(FOUR_DIMENSIONS))
    codec.load(fitted.arrays)
    error_db = nmse_db(ready(Quantized(codec, bits), FOUR_DIMENSIONS), unseen(FOUR_DIMENSIONS, 8))
    assert error_db == pytest.approx(fitted.scores[f"nmse_domain_db_at_{bits}_bits_a_value"], abs=0.2)
    assert error_db < {1: -4.40, 3: -14.27}[bits]  # Max's uniform quantiser on Gaussian values
    assert (
        codec.trained_for() != Linear(Linear.Settings(training={"samples": 12_800}), Link(GRID)).trained_for()
    )


def test_the_paper_s_recipe_trains_too():
    training = {"recipe": "paper", "samples": 9600, "learning_rate": 0.01, "snr_db": "noise-free"}
    assert nmse_db(trained(Linear, FOUR_DIMENSIONS, training=training), unseen(FOUR_DIMENSIONS)) < -20


def test_a_model_of_csinets_family_trains_under_its_convention_and_is_refused_without():
    training = {"samples": 12_800, "snr_db": "noise-free"}
    codec = trained(Sigmoid, FOUR_DIMENSIONS, convention="csinet", training=training)
    assert nmse_db(codec, unseen(FOUR_DIMENSIONS)) < -20
    with pytest.raises(InputError, match='convention = "csinet"'):
        trained(Sigmoid, FOUR_DIMENSIONS, training=training)


@pytest.mark.parametrize("keys", [{}, {"quantizer_bits": 3}], ids=str)
def test_it_keeps_the_contract(keys):
    study = scenario({"codec": WithDropout, "training": {"samples": 320}, **keys})
    check_codec(linksim.make_codec(study, "mine"), linksim.draw_channels(study)[:32])


def test_on_eigenvectors_it_learns_each_rank_and_keeps_the_contract():
    """Each layer's eigenvector is sent whole, so a trained linear pair loses little more than the noise."""
    training = {"samples": 6400, "snr_db": [20, 30]}
    scheme = {"codec": Linear, "input": "eigenvectors", "broadside": False, "ratio": 1, "training": training}
    study = scenario(scheme, uplink={"snr_db": 30}, downlink={"layers": 2})
    codec, h = linksim.make_codec(study, "mine"), linksim.draw_channels(study)
    check_codec(codec, h[:32])
    estimate = codec.decode(linksim.transmit(codec.encode(h), snr_db=30)).eigenvectors
    assert np.mean(abs(np.vecdot(np.linalg.svd(h)[2][..., :2, :].conj(), estimate.mT)) ** 2) > 0.99


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_a_resumed_training_equals_an_unbroken_one(tmp_path, monkeypatch, recipe):
    codec = WithDropout(WithDropout.Settings(training={"samples": 1280, "recipe": recipe}), Link(GRID))
    whole = codec.fit(training_on(FOUR_DIMENSIONS, tmp_path / "unused.npz")).arrays
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    training, fractions = training_on(FOUR_DIMENSIONS, tmp_path / "checkpoint.npz"), []

    def interrupt(fraction, note):
        if fraction > 0.3:
            raise KeyboardInterrupt

    training.on_progress = interrupt
    with pytest.raises(KeyboardInterrupt):
        codec.fit(training)
    torch.manual_seed(5)
    training.on_progress = lambda fraction, note: fractions.append(fraction)
    np.testing.assert_equal(codec.fit(training).arrays, whole)
    assert min(filter(None, fractions)) > 0.3


def test_soap_in_pytorch_as_on_a_gpu_agrees_with_soap_in_numpy(monkeypatch):
    def weights():
        return trained(Linear, FOUR_DIMENSIONS, training={"samples": 3200}).arrays["decoder.module.weight"]

    by_numpy = weights()
    monkeypatch.setattr(optimisers, "LARGEST_FOR_NUMPY", 0)
    assert np.linalg.norm(weights() - by_numpy) < 0.1 * np.linalg.norm(by_numpy)


def test_a_time_budget_sets_the_length(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: 0.1 * next(ticks))
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 1e9)
    fitted = Linear(Linear.Settings(), Link(GRID)).fit(training_on(FOUR_DIMENSIONS, minutes=0.2))
    assert 32 * 20 < fitted.recipe["samples"] < 32 * 120


def test_modules_in_memory_are_not_changed_and_frozen_weights_stay():
    encoder, decoder = Encoder(8).requires_grad_(False), Decoder(8)
    with pytest.warns(FutureWarning):
        nn.utils.weight_norm(decoder.dense)
    before = decoder.dense.bias.clone()

    class InMemory(TorchCodec):
        def networks(self):
            return encoder, decoder

    arrays = trained(InMemory, FOUR_DIMENSIONS, training={"samples": 64}).arrays
    assert torch.equal(decoder.dense.bias, before)
    assert not np.array_equal(arrays["decoder.module.dense.bias"], before.detach())
    assert np.array_equal(arrays["encoder.module.dense.weight"], encoder.dense.weight)


def test_a_decoder_may_be_told_the_noise():
    class Wiener(nn.Linear):
        def forward(self, values, noise_var):
            return super().forward(values / (1 + noise_var))

    class Aware(Linear):
        noise_aware = True

        def networks(self):
            return super().networks()[0], Wiener(self.values, self.reals)

    codec, h = trained(Aware, FOUR_DIMENSIONS, training={"samples": 12_800}), unseen(FOUR_DIMENSIONS, 8)
    assert nmse_db(codec, h, 0) == pytest.approx(-3.01, abs=0.2)
    assert nmse_db(codec, h, 20) == pytest.approx(-20.04, abs=0.5)


@pytest.mark.parametrize(
    ("networks", "message"),
    [
        (lambda: (Encoder(5), Decoder(5)), r"\[batch, 5\], but this scheme sends \[batch, 8\]"),
        (
            lambda: (Encoder(8), nn.Linear(8, 30)),
            r"\[batch, 30\], but this scenario's are \[batch, 2, 2, 8\]",
        ),
        (lambda: (Encoder(8), lambda values: values), "must be a torch.nn.Module or a method of one"),
        (lambda: Encoder(8), "must return an encoder and a decoder"),
    ],
)
def test_networks_that_do_not_fit_are_refused(networks, message):
    with pytest.raises(InputError, match=message):
        trained(type("Wrong", (TorchCodec,), {"networks": staticmethod(networks)}), FOUR_DIMENSIONS)


def test_a_divergence_is_reported():
    class Overflowing(Linear):
        def networks(self):
            encoder, decoder = super().networks()
            nn.init.normal_(decoder.weight, std=1e30)
            return encoder, decoder

    with pytest.raises(InputError, match="diverged at step 1"):
        trained(Overflowing, FOUR_DIMENSIONS)


def test_only_pytorch_is_asked_for_its_gpu(monkeypatch):
    monkeypatch.setenv("LINKSIM_DEVICE", "auto")
    monkeypatch.setattr(device, "_driver_sees_a_card", lambda: True)
    monkeypatch.setattr(device, "_backend_gpu", lambda: pytest.fail("this would import TensorFlow"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "H100")
    assert device.select("gpu", [Linear]) == "gpu: H100 (torch)"
    assert Linear(Linear.Settings(), Link(GRID)).recipe_on_device().batch == 256


OWN_FILE = """
from torch import nn
from feedback.networks.pytorch import TorchCodec

class Mine(TorchCodec):
    def networks(self):
        return nn.Sequential(nn.Flatten(), nn.LazyLinear(self.values)), nn.LazyLinear(self.reals)
"""
SCRIPT = """
import sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
import linksim
here, on_a_worker = (linksim.run({study}, workers=workers).nmse_db[0] for workers in (None, 1))
assert here < 0 and abs(here - on_a_worker) < 1e-4
"""


def test_it_is_trained_once_and_runs_on_workers_without_tensorflow_or_keras(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_FILE)
    study = scenario({"codec": f"{tmp_path}/mine.py:Mine", "training": {"samples": 1600}})
    done = subprocess.run([sys.executable, "-c", SCRIPT.format(study=study)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Training mine, which") == 1


def test_without_pytorch_the_extra_is_named(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("feedback.networks.runtimes.pytorch")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r'torch is not installed; pip install "csi-linksim\[torch\]"'):
        linksim.run(scenario({"codec": Linear}))
