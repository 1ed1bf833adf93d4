"""`onnx` with files as people export them."""

import sys

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import linksim
from feedback.codecs.onnx import Onnx
from feedback.contract import check_codec
from feedback.link import Grid, Link, Panel
from feedback.networks.runtimes.onnx_network import OnnxNetwork, read_onnx
from feedback.settings import InputError
from tests.feedback.networks.torch_models import REALS, SHAPE, lossless, nmse_db, scenario

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning",
    "ignore::FutureWarning",
    "ignore::UserWarning",
    "ignore::torch.jit.TracerWarning",
)
IDEAL = {"uplink.model": "ideal"}
ANY_BATCH = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}


def export(folder, pair, batch=1, shape=SHAPE, dtype=torch.float32, **options):
    scheme = {"codec": "onnx", "convention": "csinet"}
    for role, module, size in zip(("encoder", "decoder"), pair, (shape, (REALS,)), strict=True):
        scheme[f"{role}_path"] = path = str(folder / f"{role}.onnx")
        example = (torch.rand(batch, *size, dtype=dtype),)
        torch.onnx.export(module.to(dtype), example, path, **{"dynamo": False, "verbose": False} | options)
    return scheme


@pytest.mark.parametrize(
    "options",
    [{}, {"batch": 7}, ANY_BATCH, {"dtype": torch.float64}, {"keep_initializers_as_inputs": True}],
    ids=["batch of 1", "batch of 7", "any batch", "float64", "weights as inputs"],
)
def test_a_lossless_model_is_exact(tmp_path, options):
    assert nmse_db(linksim.run(scenario(export(tmp_path, lossless(), **options)), set=IDEAL)) < -80


def test_it_is_right_on_the_analog_and_quantised_uplinks(tmp_path):
    study = scenario(export(tmp_path, lossless(), **ANY_BATCH), drops=512)
    assert nmse_db(linksim.run(study, set={"uplink.snr_db": 10})) == pytest.approx(-10.41, abs=0.2)
    assert nmse_db(linksim.run(study, set=IDEAL | {"schemes.mine.quantizer_bits": 8})) < -40
    check_codec(linksim.make_codec(study, "mine"), linksim.draw_channels(study)[:32])


def test_the_new_exporter_s_model_in_training_mode_runs_as_in_inference(tmp_path):
    scheme = export(tmp_path, lossless(), batch=2, dynamo=True)
    assert (tmp_path / "encoder.onnx.data").stat().st_size > 4 * REALS**2 - 1
    assert nmse_db(linksim.run(scenario(scheme), set=IDEAL)) < -80


def test_the_old_exporter_s_model_in_training_mode_runs_as_in_inference(tmp_path):
    encoder, decoder = lossless()
    encoder.norm.momentum = 0.0  # or the export's own pass would change the running statistics
    scheme = export(tmp_path, (encoder, decoder), batch=2, training=torch.onnx.TrainingMode.TRAINING)
    images = torch.rand(5, *SHAPE)
    ours = OnnxNetwork(read_onnx(scheme["encoder_path"]), "the encoder")(images.numpy())
    np.testing.assert_allclose(ours, encoder.eval()(images).detach(), atol=1e-5)


@pytest.mark.parametrize("options", [{"batch": 7}, ANY_BATCH], ids=["batch of 7", "any batch"])
def test_its_size_is_counted(tmp_path, options):
    encoder = nn.Sequential(nn.Conv2d(2, 2, 3, padding=1), nn.Flatten(), nn.Linear(REALS, REALS, bias=False))
    decoder = nn.Sequential(lossless()[1].dense, nn.Unflatten(1, (8, 1, 4)), nn.ConvTranspose2d(8, 2, 2, 2))
    files = export(tmp_path, (encoder, decoder), **options)
    size = Onnx(Onnx.Settings(**files), Link(Grid(1, 2, Panel(8)))).complexity()
    assert size.parameters == sum(
        weight.numel() for half in (encoder, decoder) for weight in half.parameters()
    )
    assert (size.encoder_macc, size.decoder_macc) == (REALS * 18 + REALS**2, REALS**2 + REALS * 8)


def with_external_data(scheme):
    for role in ("encoder", "decoder"):
        path = scheme[f"{role}_path"]
        onnx.save(
            onnx.load(path), path, save_as_external_data=True, location=f"{role}.bin", size_threshold=64
        )
    return scheme


def test_a_change_in_an_external_data_file_alone_gives_new_results(tmp_path):
    study = scenario(with_external_data(export(tmp_path, lossless())), uplink={"model": "ideal"})
    assert nmse_db(linksim.run(study, out=tmp_path / "results")) < -80
    weights = np.fromfile(tmp_path / "decoder.bin", np.float32)
    (0.98 * weights).tofile(tmp_path / "decoder.bin")
    assert nmse_db(linksim.run(study)) > -40
    with pytest.raises(InputError, match="other data, weights or code"):
        linksim.run(study, out=tmp_path / "results")
    (tmp_path / "decoder.bin").unlink()
    with pytest.raises(InputError, match=r"keeps its weights in another file.*decoder\.bin"):
        linksim.check(study)


def test_another_model_in_the_same_files_gets_its_own_calibration_and_quantiser(tmp_path):
    for seed in (1, 2):
        scheme = export(tmp_path, lossless(seed))
        assert nmse_db(linksim.run(scenario(scheme), set={"uplink.snr_db": 50})) < -49
        assert nmse_db(linksim.run(scenario(scheme | {"quantizer_bits": 8}), set=IDEAL)) < -40


def test_a_worker_needs_no_model_file(tmp_path):
    study = scenario(export(tmp_path, lossless()))
    ready = linksim.make_codec(study, "mine")
    arrays = np.load(linksim.train(study)["mine"])
    for file in tmp_path.glob("*.onnx"):
        file.unlink()
    remote = type(ready)(ready.settings, ready.link)
    remote.load({name.removeprefix("arrays/"): arrays[name] for name in arrays})
    check_codec(ready, linksim.draw_channels({"channel": study["channel"], "drops": 16}), twin=remote)


def test_a_wrong_shape_is_refused_with_both_shapes(tmp_path):
    study = scenario(export(tmp_path, lossless()))
    with pytest.raises(InputError, match=r"takes shape \[batch, 2, 2, 8\], but is given \[batch, 2, 2, 16\]"):
        linksim.check(study, set={"channel.tx": 16})
    export(tmp_path, (nn.Sequential(nn.Flatten(), nn.Linear(REALS, 5)), lossless()[1]))
    with pytest.raises(
        InputError, match=r"decoder.onnx takes shape \[batch, 32\], but is given \[batch, 5\]"
    ):
        linksim.check(study)
    export(tmp_path, (lossless()[0], nn.Unflatten(1, (2, 8, 2))))
    with pytest.raises(InputError, match=r"\[batch, 2, 8, 2\], but this scenario's are \[batch, 2, 2, 8\]"):
        linksim.check(study)


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 a PyTorch checkpoint"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    scheme = export(tmp_path, lossless())
    (tmp_path / "encoder.onnx").write_bytes(content)
    with pytest.raises(InputError, match="not an ONNX model"):
        linksim.check(scenario(scheme))


def test_nothing_is_learned_from_the_test_channel(tmp_path):
    scheme = export(tmp_path, lossless())
    linksim.export(scenario(scheme), tmp_path / "test.npz")
    with pytest.raises(InputError, match="train_fraction"):
        linksim.run(scenario(scheme, channel={"model": "file", "path": str(tmp_path / "test.npz")}))


@pytest.mark.parametrize("library", ["onnx", "onnxruntime"])
def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch, library):
    scheme = export(tmp_path, lossless())
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf'{library} is not installed; pip install "csi-linksim\[onnx\]"'):
        linksim.check(scenario(scheme))
