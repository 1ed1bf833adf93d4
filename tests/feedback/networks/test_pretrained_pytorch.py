"""A trained PyTorch pair, with checkpoints as people save them."""

import argparse
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import linksim
from feedback.contract import check_codec
from feedback.networks.pytorch import PretrainedTorchCodec
from feedback.networks.runtimes.pytorch.checkpoints import load_checkpoint
from feedback.settings import InputError
from tests.feedback.networks.torch_models import REALS, Decoder, Encoder, lossless, nmse_db, scenario

IDEAL = {"uplink.model": "ideal"}


class Published(PretrainedTorchCodec):
    def networks(self):
        return Encoder(), Decoder()


class Whole(nn.Module):
    def __init__(self, encoder, decoder):
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def compress(self, image):
        return self.encoder(image).squeeze()

    def expand(self, codeword):
        return self.decoder(codeword.squeeze().flatten(1))


def of_a_training_run(model):
    optimiser = torch.optim.Adam(model.parameters(), lr=0)
    sum(weight.sum() for weight in model.parameters()).backward()
    optimiser.step()
    profiled = model.state_dict() | {"encoder.total_ops": torch.zeros(1)}
    others = {"args": argparse.Namespace(folder=Path()), "nmse": np.float64(-17), "loss": torch.ones(())}
    return {"epoch": 9, "state_dict": profiled, "optimizer": optimiser.state_dict(), **others}


CHECKPOINTS = {
    "both halves": lambda model: model.state_dict(),
    "DataParallel": lambda model: nn.DataParallel(model).state_dict(),
    "a training run": of_a_training_run,
    "a dict for each": lambda model: {"enc": model.encoder.state_dict(), "dec": model.decoder.state_dict()},
    "a list": lambda model: [model.encoder.state_dict(), model.decoder.state_dict()],
    "float64": lambda model: model.double().state_dict(),
}


@pytest.mark.parametrize("kind", CHECKPOINTS)
def test_the_weights_are_found(tmp_path, kind):
    trained, encoder, decoder = Whole(*lossless()), Encoder(), Decoder()
    torch.save(CHECKPOINTS[kind](trained), tmp_path / "best.pth")
    load_checkpoint(tmp_path / "best.pth", encoder=encoder, decoder=decoder)
    torch.testing.assert_close(Whole(encoder, decoder).state_dict(), trained.float().state_dict())


def test_a_lossless_model_is_right_on_every_uplink(tmp_path):
    torch.save(Whole(*lossless()).state_dict(), tmp_path / "best.pt", _use_new_zipfile_serialization=False)
    study = scenario({"codec": Published, "checkpoint_path": str(tmp_path / "best.pt")}, drops=512)
    assert nmse_db(linksim.run(study, set=IDEAL)) < -80
    assert nmse_db(linksim.run(study, set={"uplink.snr_db": 10})) == pytest.approx(-10.41, abs=0.2)
    assert nmse_db(linksim.run(study, set=IDEAL | {"schemes.mine.quantizer_bits": 8})) < -40
    codec = linksim.make_codec(study, "mine")
    check_codec(codec, linksim.draw_channels(study)[:32])
    assert vars(codec.complexity()) == {
        "parameters": 2 * (REALS + 1) * REALS + 4,
        "encoder_macc": REALS**2,
        "decoder_macc": REALS**2,
    }


def test_each_half_may_have_its_own_file(tmp_path):
    encoder, decoder = lossless()
    torch.save(encoder.state_dict(), tmp_path / "encoder.pt")
    save_file(decoder.state_dict(), tmp_path / "decoder.safetensors")
    paths = {"encoder_path": tmp_path / "encoder.pt", "decoder_path": tmp_path / "decoder.safetensors"}
    assert nmse_db(linksim.run(scenario({"codec": Published, **paths}), set=IDEAL)) < -80
    with pytest.raises(InputError, match="both encoder_path and decoder_path"):
        linksim.run(scenario({"codec": Published, "encoder_path": paths["encoder_path"]}))


def test_the_methods_of_a_model_in_memory_serve_and_it_is_left_as_it_was():
    model = Whole(*lossless())

    class InMemory(PretrainedTorchCodec):
        def networks(self):
            return model.compress, model.expand

    random_state = torch.get_rng_state()
    assert nmse_db(linksim.run(scenario({"codec": InMemory}), set=IDEAL)) < -80
    assert model.encoder.training and torch.equal(torch.get_rng_state(), random_state)


def test_a_file_that_the_class_reads_itself_is_never_stale(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/mine.py").write_text(
        "import torch\n"
        "from feedback.networks.pytorch import PretrainedTorchCodec\n"
        "class Mine(PretrainedTorchCodec):\n"
        "    def networks(self):\n"
        "        decoder = torch.nn.Linear(32, 32)\n"
        f"        decoder.load_state_dict(torch.load({str(tmp_path / 'best.pt')!r}))\n"
        "        return torch.nn.Flatten(), decoder\n"
    )
    study = scenario({"codec": f"{tmp_path}/code/mine.py:Mine"}, uplink={"model": "ideal"})
    torch.save({"weight": torch.eye(REALS).flip(0), "bias": torch.zeros(REALS)}, tmp_path / "best.pt")
    assert nmse_db(linksim.run(study, out=tmp_path / "results")) > -1
    torch.save({"weight": torch.eye(REALS), "bias": torch.zeros(REALS)}, tmp_path / "best.pt")
    assert nmse_db(linksim.run(study, out=tmp_path / "results")) < -80


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_checkpoint_s_code_is_not_run(tmp_path):
    model = Whole(*lossless())
    torch.save({"state_dict": model.state_dict(), "hook": Touches(tmp_path / "ran")}, tmp_path / "best.pt")
    with pytest.raises(InputError, match="without running its code"):
        load_checkpoint(tmp_path / "best.pt", model=Whole(Encoder(), Decoder()))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: Whole(*lossless()), r"save model\.state_dict\(\)"),
        (lambda: Whole(Encoder(8), Decoder(8)).state_dict(), r"shape \[32, 32\], but .* has \[8, 32\]"),
        (lambda: {name: Whole(*lossless()).state_dict() for name in ("last", "best")}, "two sets of weights"),
        (lambda: Encoder().dense.state_dict(), "no such weight; its names begin with weight, bias"),
        (
            lambda: Whole(*lossless()).state_dict() | {"decoder.refine.weight": torch.ones(1)},
            r"decoder\.refine\.weight, which the model lacks",
        ),
    ],
)
def test_a_checkpoint_of_another_model_is_refused(tmp_path, content, message):
    torch.save(content(), tmp_path / "best.pt")
    with pytest.raises(InputError, match=message):
        linksim.run(scenario({"codec": Published, "checkpoint_path": tmp_path / "best.pt"}))


@pytest.mark.parametrize("name", ["best.pt", "best.safetensors"])
@pytest.mark.parametrize("length", [0, 3000])
def test_a_checkpoint_that_was_cut_short_is_refused(tmp_path, name, length):
    (save_file if name.endswith("safetensors") else torch.save)(Encoder().state_dict(), tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        load_checkpoint(tmp_path / name, encoder=Encoder())


def test_a_model_for_another_array_is_refused_with_both_shapes():
    with pytest.raises(InputError, match=r"shape \[batch, 2, 2, 16\].*3x64 and 32x32"):
        linksim.run(scenario({"codec": Published}), set={"channel.tx": 16})
