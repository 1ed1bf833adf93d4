"""A PyTorch CsiNet inside linksim, beside the bare model. linksim may add 20 % to its time.

The channel is COST 2100's indoor one, with 32 antennas and 32 taps, and the ratio is 1/16. linksim goes from
H to H. On 32 tones its peer is the model alone, from images to images. On 1,024 tones the DFT takes as long
as the model, so there the peer has the two matrix products of that DFT as well.
"""

import math
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import onnxruntime
import torch

import linksim
from benchmarks.timing import Race, per_second
from benchmarks.torch_csinet import csinet
from feedback.arrays import Array, Tensor
from feedback.link import Grid, Panel
from feedback.networks.pretrained import calibration
from feedback.networks.pretrained.convention import csinet_domain
from feedback.networks.pytorch import PretrainedTorchCodec, TorchCodec
from feedback.numerics.threads import cores, one_blas_thread
from linksim.pytorch import ChannelDataset
from linksim.runner.plan import Plan
from linksim.runner.weights.provision import untrained_codec
from linksim.scenario.study import load_study
from linksim.training import ChannelTraining

SHAPE, VALUES = (2, 32, 32), 128
REPORTS, BARE_BATCHES = 256, (16, 64, 256)
BATCH, STEPS, WARM_UP_STEPS = 32, 50, 10
GOAL = round(1 / 1.2, 2)
SECONDS = 0.3


class Trained(PretrainedTorchCodec):
    def networks(self) -> tuple[Any, Any]:
        return csinet(SHAPE, VALUES)


class New(TorchCodec):
    def networks(self) -> tuple[Any, Any]:
        return csinet(SHAPE, VALUES)


NEW = {"codec": New, "ratio": "1/16", "convention": "csinet"}


def races() -> Iterator[Race]:
    images = ChannelDataset(scenario(32), "test").tensor
    briefly = {"training": {"samples": 1, "snr_db": "noise-free"}}
    with tempfile.TemporaryDirectory() as folder:
        files = _exported(Path(folder))
        schemes = {
            "ONNX pair": ({"codec": "onnx", "input_gain": "peak", **files}, _bare_onnx(files)),
            "Trained PyTorch pair": ({"codec": Trained, "input_gain": "peak"}, _bare_pytorch()),
            "PyTorch pair trained here": (NEW | briefly, _bare_pytorch()),
        }
        for tones, peer in ((32, "the bare model"), (1024, "the bare model and a DFT")):
            h = linksim.draw_channels(scenario(tones))
            dft_s = _dft_s(h) if tones > 32 else 0
            for name, (scheme, model) in schemes.items():
                ours = _reports_per_second(scenario(tones, scheme), h)
                bare_s = _at_best_batch_s(model, images) + dft_s
                yield _race(f"{name}, {tones:,} tones", "report", ours, peer, 1 / bare_s)
    bare = _bare_training(images)
    for recipe, optimiser in (("paper", "Adam"), ("fast", "SOAP")):
        yield _race(f"Training with {optimiser}", "sample", _training(recipe), "a bare Adam loop", bare)


def scenario(tones: int, scheme: dict[str, Any] | None = None) -> dict[str, Any]:
    channel = {"model": "cost2100", "environment": "indoor", "subcarriers": tones}
    return {"channel": channel, "drops": REPORTS, "schemes": {"model": scheme} if scheme else {}}


def _race(name: str, unit: str, ours: float, peer: str, bare: float) -> Race:
    return Race(name, unit, ours, peer, bare, GOAL, f"linksim adds {100 * (bare / ours - 1):.0f} %")


def _reports_per_second(study: dict[str, Any], h: Array) -> float:
    with patch.object(calibration, "WORST_NMSE_DB", math.inf):  # untrained weights take the same time
        codec = linksim.make_codec(study, "model")
    with one_blas_thread():  # as in a run
        return per_second(lambda: codec.decode(codec.encode(h).intact()), len(h), SECONDS)


def _dft_s(h: Array) -> float:
    """The time that one report takes from tones to taps and back."""
    to_taps = csinet_domain(Grid(h.shape[1], 1, Panel(32))).delay_rows
    with one_blas_thread():
        return 1 / per_second(lambda: to_taps.conj().T @ (to_taps @ h[:, :, 0]), len(h), SECONDS)


def _at_best_batch_s(model: Callable[[Tensor], object], images: Tensor) -> float:
    """The time of one report."""

    def speed(batch: int) -> float:
        parts = [images[first : first + batch] for first in range(0, len(images), batch)]
        return per_second(lambda: [model(part) for part in parts], len(images), SECONDS)

    return 1 / max(map(speed, BARE_BATCHES))


def _exported(folder: Path) -> dict[str, str]:
    files = {f"{role}_path": str(folder / f"{role}.onnx") for role in ("encoder", "decoder")}
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, "dynamo": False}
    for module, shape, file in zip(csinet(SHAPE, VALUES), (SHAPE, (VALUES,)), files.values(), strict=True):
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(module, (torch.rand(1, *shape),), file, **options)
    return files


def _bare_onnx(files: dict[str, str]) -> Callable[[Tensor], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores(), 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or one's threads slow the other
    encoder, decoder = (onnxruntime.InferenceSession(file, options) for file in files.values())
    return lambda images: decoder.run(None, {"x": encoder.run(None, {"x": images.numpy()})[0]})


def _bare_pytorch() -> Callable[[Tensor], object]:
    return torch.no_grad()(torch.nn.Sequential(*csinet(SHAPE, VALUES)).eval().forward)


def _bare_training(images: Tensor) -> float:
    model = torch.nn.Sequential(*csinet(SHAPE, VALUES))
    optimiser, times = torch.optim.Adam(model.parameters()), []
    for _ in range(WARM_UP_STEPS + STEPS):
        batch = images[torch.randint(len(images), (BATCH,))]
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(model(batch), batch).backward()
        optimiser.step()
        times.append(time.perf_counter())
    return _samples_per_second(times)


def _training(recipe: str) -> float:
    """Like the bare loop's, its channels are drawn before the steps that are timed."""
    samples = BATCH * (WARM_UP_STEPS + STEPS)
    table = {"recipe": recipe, "batch": BATCH, "samples": samples, "set_size": REPORTS}
    (spec,) = Plan(load_study(scenario(32, NEW | {"training": table}))).codecs
    times: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        training = ChannelTraining(spec.channel.build(), Path(folder, "checkpoint.npz"))
        training.on_progress = lambda *_: times.append(time.perf_counter())
        untrained_codec(spec).fit(training)
    return _samples_per_second(times)


def _samples_per_second(times: list[float]) -> float:
    """times: the end of each step."""
    return BATCH * STEPS / (times[-1] - times[-1 - STEPS])
