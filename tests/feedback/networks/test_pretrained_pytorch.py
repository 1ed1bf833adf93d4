"""A trained PyTorch pair, with checkpoints as people save them."""

import argparse
from collections import defaultdict, deque, namedtuple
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
from linksim.pytorch import ChannelDataset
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


Result = namedtuple("Result", ["nmse", "epoch"])


class EasyDict(dict):
    def __init__(self, **items):
        super().__init__(items)
        vars(self).update(items)


def of_a_training_run(model):
    optimiser = torch.optim.Adam(model.parameters(), lr=0)
    sum(weight.sum() for weight in model.parameters()).backward()
    optimiser.step()
    profiled = model.state_dict() | {"encoder.total_ops": torch.zeros(1)}
    others = {"args": argparse.Namespace(folder=Path()), "nmse": np.float64(-17), "loss": torch.ones(())}
    others |= {"best": Result(torch.ones(()), 3), "config": EasyDict(rate=1), "curve": np.zeros(3)}
    others |= {"history": defaultdict(list, loss=[1.0]), "counts": defaultdict(int, steps=1)}
    return {"epoch": 9, "state_dict": profiled, "optimizer": optimiser.state_dict(), **others}


CHECKPOINTS = {
    "both halves": lambda model: model.state_dict(),
    "DataParallel": lambda model: nn.DataParallel(model).state_dict(),
    "a training run": of_a_training_run,
    "a dict for each": lambda model: {"enc": model.encoder.state_dict(), "dec": model.decoder.state_dict()},
    "a list": lambda model: [model.encoder.state_dict(), model.decoder.state_dict()],
    "in a dict subclass": lambda model: EasyDict(weights=model.state_dict()),
    "beside an average": lambda model: {
        "state_dict": model.state_dict(),
        "ema": Whole(*lossless(1)).state_dict(),
    },
    "float64": lambda model: model.double().state_dict(),
}


both_formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "before 1.6"])


@both_formats
@pytest.mark.parametrize("kind", CHECKPOINTS)
def test_the_weights_are_found(tmp_path, kind, zipped):
    trained, encoder, decoder = Whole(*lossless()), Encoder(), Decoder()
    torch.save(CHECKPOINTS[kind](trained), tmp_path / "best.pth", _use_new_zipfile_serialization=zipped)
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
    torch.save({"weight": torch.eye(REALS) / 2, "bias": torch.full([REALS], 0.25)}, tmp_path / "best.pt")
    assert nmse_db(linksim.run(study, out=tmp_path / "results")) == pytest.approx(-6.02, abs=0.01)
    torch.save({"weight": torch.eye(REALS), "bias": torch.zeros(REALS)}, tmp_path / "best.pt")
    assert nmse_db(linksim.run(study, out=tmp_path / "results")) < -80


class Saves:
    """Unpickled, it would write a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return np.savetxt, (str(self.path), [1])


@both_formats
def test_a_checkpoint_s_code_is_not_run(tmp_path, zipped):
    content = {"state_dict": Encoder().state_dict(), "hook": Saves(tmp_path / "ran")}
    torch.save(content, tmp_path / "best.pt", _use_new_zipfile_serialization=zipped)
    load_checkpoint(tmp_path / "best.pt", encoder=Encoder())
    assert not (tmp_path / "ran").exists()


@both_formats
@pytest.mark.parametrize(
    ("other", "protocol", "cause"), [(1, 4, "pickle protocol 4"), (deque([1, 2]), 2, "Can only extend lists")]
)
def test_a_whole_file_that_cannot_be_read_safely_is_not_called_damaged(
    tmp_path, zipped, other, protocol, cause
):
    content = {"state_dict": Encoder().state_dict(), "other": other}
    torch.save(content, tmp_path / "best.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match=f"{cause}.*only if you trust it"):
        load_checkpoint(tmp_path / "best.pt", encoder=Encoder())


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_torchscript_file_is_named_as_one(tmp_path):
    torch.jit.script(nn.Linear(2, 2)).save(tmp_path / "best.pt")
    with pytest.raises(InputError, match="TorchScript"):
        load_checkpoint(tmp_path / "best.pt", encoder=nn.Linear(2, 2))


@pytest.mark.parametrize("nest", [lambda state: state, lambda state: {"state_dict": state}])
def test_layers_between_the_halves_are_not_dropped(tmp_path, nest):
    model, file = Whole(*lossless()), tmp_path / "best.pt"
    torch.save(nest(model.state_dict()), file)
    load_checkpoint(file, encoder=Encoder())  # one half of a whole model
    model.fc_encoder, model.fc_decoder = nn.Linear(REALS, 8), nn.Linear(8, REALS)
    torch.save(nest(model.state_dict()), file)
    with pytest.raises(InputError, match=r"fc_decoder\.weight, .*fc_encoder\.weight, which the model lacks"):
        load_checkpoint(file, encoder=Encoder(), decoder=Decoder())
    with pytest.raises(InputError, match=r"fc_encoder\.weight, which the model lacks"):
        load_checkpoint(file, encoder=Encoder())


def test_a_forgotten_checkpoint_is_noticed():
    with pytest.raises(InputError, match=r"recovers next to nothing.*checkpoint_path"):
        linksim.run(scenario({"codec": Published}))


class OneForward(nn.Module):
    """In the style of CRNet. With `keeping_half`, it loses the second half of an image."""

    def __init__(self, skip=0.0):
        super().__init__()
        self.encoder_fc, self.decoder_fc = nn.Linear(REALS, 16), nn.Linear(16, REALS)
        self.unused, self.skip = nn.ReLU(), skip

    def forward(self, image):
        flat = image.view(len(image), -1) - 0.5
        return (self.decoder_fc(self.encoder_fc(flat).mul_(2)) + self.skip * flat + 0.5).view_as(image)

    def keeping_half(self):
        self.encoder_fc.weight.data, self.decoder_fc.weight.data = (
            torch.eye(16, REALS),
            torch.eye(REALS, 16) / 2,
        )
        self.encoder_fc.bias.data[:], self.decoder_fc.bias.data[:] = 0, 0
        return self


def codec_of(*networks):
    class Given(PretrainedTorchCodec):
        def networks(self):
            return networks

    return Given


def test_a_model_with_one_forward_is_cut_at_its_bottleneck(tmp_path):
    model = OneForward().keeping_half()
    torch.save({"state_dict": nn.DataParallel(model).state_dict()}, tmp_path / "best.pt")
    study = scenario({"codec": codec_of(OneForward(), "encoder_fc"), "checkpoint_path": tmp_path / "best.pt"})
    images = ChannelDataset(study, "test").tensor
    own = ((model(images) - images).square().sum((1, 2, 3)) / (images - 0.5).square().sum((1, 2, 3))).mean()
    assert nmse_db(linksim.run(study, set=IDEAL)) == pytest.approx(10 * own.log10().item(), abs=0.1)
    codec = linksim.make_codec(study, "mine")
    check_codec(codec, linksim.draw_channels(study)[:32])
    assert codec.format.values == 16
    assert vars(codec.complexity()) == {"parameters": 1072, "encoder_macc": 512, "decoder_macc": 512}


class SequenceFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention, self.fc = nn.TransformerEncoderLayer(8, 2, 16), nn.Linear(REALS, REALS)

    def forward(self, image):
        return self.fc(self.attention(image.view(-1, 4, 8)).flatten(1))


@pytest.mark.parametrize(
    ("networks", "message"),
    [
        ((OneForward(), "fc"), "no layer 'fc'; its outermost layers are encoder_fc, decoder_fc"),
        ((OneForward(), "unused"), "never calls its layer 'unused'"),
        ((OneForward(skip=0.1), "encoder_fc"), "something bypasses that layer"),
        ((SequenceFirst(), "fc"), "batch_first=True"),
        ((lambda image: image, nn.Identity()), "whole model and its bottleneck"),
    ],
)
def test_a_model_that_cannot_be_cut_is_refused(networks, message):
    with pytest.raises(InputError, match=message):
        linksim.run(scenario({"codec": codec_of(*networks)}))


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
