"""Times every channel model, codec, uplink and precoder, at the bundled size and at ten times that."""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import linksim
from feedback.codec import TrainedCodec
from linksim.runner.job import run_study
from linksim.scenario.study import load_study
from linksim.training import ChannelTraining

DROPS = 256
SEEDS = itertools.count()
TRAINING_MINUTES = 0.05
MORE_DROPS = {"drops": {"drops": 10 * DROPS}}
MORE_SLOTS = {"slots": {"timing.slots": 10}}
WIDER = {"tones": {"channel.subcarriers": 520}, "antennas": {"channel.columns": 80}}


@dataclass(frozen=True)
class Case:
    """A scenario that exercises one part, the stages that are that part's, and ways to make it 10× larger."""

    name: str
    scenario: str
    stages: tuple[str, ...]
    scheme: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    larger: dict[str, dict[str, Any]] = field(default_factory=lambda: MORE_DROPS)


@dataclass(frozen=True)
class Timing:
    case: Case
    stage_s: dict[str, float]
    python_s: float
    command_s: float
    growth: dict[str, float]
    """The stages' time on each larger input, over their time at the bundled size."""


def cases(data_file: Path) -> Iterator[Case]:
    channel, codec, downlink = ("channel",), ("encode", "decode"), ("precode", "measure")
    every_way = MORE_DROPS | MORE_SLOTS | WIDER
    antennas = {"antennas": {"channel.tx": 160}}
    yield Case("channel mmwave", "mmwave", channel, larger=MORE_DROPS | MORE_SLOTS | antennas)
    yield Case("channel cdl", "cdl-c", channel, larger=every_way)
    for model in ("uma", "umi", "rma"):
        larger = every_way if model == "uma" else MORE_DROPS
        yield Case(f"channel {model}", "dense-urban", channel, None, {"channel.model": model}, larger)
    yield Case("channel cost2100 indoor", "cost2100-indoor", channel, larger=MORE_DROPS | MORE_SLOTS)
    yield Case("channel cost2100 outdoor", "cost2100-outdoor", channel)
    yield Case(
        "channel file", "cdl-c", channel, None, {"channel.model": "file", "channel.path": str(data_file)}
    )

    for scheme in linksim.load("mmwave").schemes:
        larger = MORE_DROPS | (antennas if scheme in ("paths", "fista") else {})
        yield Case(f"codec {scheme}", "mmwave", codec, scheme, larger=larger)
    yield Case("codec fista-net, wideband", "cdl-c", codec, "fista-net")
    yield Case("codec pca, quantised", "mmwave", codec, "pca", {"schemes.pca.quantizer_bits": 4})
    yield Case("codec paths, digital", "cost2100-indoor", codec, "paths")
    for scheme in ("type1", "etype2-4", "pursuit", "hybrid"):
        tones = (
            {}
            if scheme == "hybrid"
            else {"tones": {"channel.subcarriers": 520, "downlink.subband_tones": 40}}
        )
        yield Case(f"codec {scheme}", "dense-urban", codec, scheme, larger=MORE_DROPS | tones)
    one_report = {"timing.slots": 5, "timing.warmup_slots": 0, "channel.speed_kmh": 30}
    yield Case("codec tracking", "mobility", codec, "tracking", one_report, {"slots": {"timing.slots": 50}})

    for model in ("ideal", "awgn", "fading"):
        for kind, keys in (("analog", {}), ("bits", {"schemes.pca.quantizer_bits": 4})):
            yield Case(
                f"uplink {model}, {kind}", "mmwave", ("uplink",), "pca", {"uplink.model": model} | keys
            )
    for model in ("ls", "lmmse"):
        yield Case(f"estimation {model}", "cdl-c", ("estimate",), "pca", {"estimation.model": model})
    for name in ("svd", "water-filling", "mrt", "dft", "zf", "rzf"):
        shape = {"channel.users": 4} if name in ("mrt", "zf", "rzf") else {"downlink.layers": 2}
        keys = {"downlink.precoders": [name], "downlink.subband_tones": 4} | shape
        yield Case(
            f"precoder {name}", "cdl-c", downlink, None, keys, every_way if name == "svd" else MORE_DROPS
        )
    yield Case("throughput", "cdl-c", downlink, None, {"downlink.throughput": True}, MORE_SLOTS)


def _settings(case: Case) -> dict[str, Any]:
    """Each run gets a new seed, so that none finds its channels drawn already."""
    return {"drops": DROPS, "uplink.snr_db": 10, "seed": next(SEEDS)} | case.settings


def _run(case: Case, changes: dict[str, Any]) -> tuple[dict[str, float], float]:
    """The seconds in the case's stages, and in the whole run."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        study = load_study(case.scenario, _settings(case) | changes, only=[case.scheme or "perfect"])
        run_study(study, Path(folder), None, None, "auto")
        whole_s = time.perf_counter() - start
        seconds = json.loads(Path(folder, "run.json").read_bytes())["seconds"]
    return {stage: seconds[stage] for stage in case.stages}, whole_s


def measure(case: Case) -> Timing:
    _run(case, {})  # imports, compilation and any fitting
    stage_s, python_s = _run(case, {})
    growth = {
        way: sum(_run(case, keys)[0].values()) / sum(stage_s.values()) for way, keys in case.larger.items()
    }
    options = [f"--set={key}={json.dumps(value)}" for key, value in _settings(case).items()]
    with tempfile.TemporaryDirectory() as folder:
        command = ["linksim", "run", case.scenario, "--only", case.scheme or "perfect", "--out", folder]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", *command, *options], check=True, capture_output=True)
        return Timing(case, stage_s, python_s, time.perf_counter() - start, growth)


def training_speeds() -> Iterator[tuple[str, float, float | None]]:
    """Each trained codec of `mmwave`: the seconds of a short fit, and the samples that its card counts."""
    from linksim.channels.mmwave import MmWave

    scenario = linksim.load("mmwave")
    for scheme in scenario.schemes:
        if isinstance(codec := linksim.make_codec("mmwave", scheme), TrainedCodec):
            with tempfile.TemporaryDirectory() as folder:
                training = ChannelTraining(
                    MmWave(scenario.channel), Path(folder, "state.npz"), TRAINING_MINUTES
                )
                start = time.perf_counter()
                recipe = codec.fit(training).recipe
                yield scheme, time.perf_counter() - start, recipe.get("samples")
