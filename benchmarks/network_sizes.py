"""The sizes at which FISTA-Net is raced, and the checkouts that race."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit


class Size(NamedTuple):
    channel: dict[str, Any]
    keys: dict[str, Any]
    """Of the scheme."""
    samples: int
    """To train on."""
    oversampling: int = 1


SIZES = {
    "16x16": Size({"model": "mmwave"}, {"ratio": "1/4"}, 100_000),
    "32x32": Size({"model": "cost2100", "environment": "indoor"}, {"ratio": "1/16"}, 25_600),
    "14x39": Size(  # divides by no tile
        {"model": "cdl", "profile": "b", "columns": 7, "rows": 1, "polarisations": 2, "rx": 3},
        {"ratio": "1/7", "taps": 13},
        51_200,
    ),
    "16x16-oversampled": Size({"model": "mmwave"}, {"ratio": "1/4"}, 51_200, oversampling=2),
}


def scenario_at(size: str, samples: int, path: Path, for_release: bool = False) -> Path:
    """Writes a scenario whose one scheme is `net`. Release 0.1.0 has no `oversampling`."""
    channel, keys, _, oversampling = SIZES[size]
    # An SNR range of its own keeps bundled weights from standing in for the training.
    scheme = {"codec": "fista-net", **keys, "training": {"samples": samples, "snr_db": [-5.0, 36.0]}}
    if not for_release:
        scheme["oversampling"] = oversampling
    path.write_text(tomlkit.dumps({"channel": channel, "schemes": {"net": scheme}}))
    return path


@dataclass(frozen=True)
class Installation:
    """A checkout of linksim with a cache of its own, run in other processes."""

    cache: Path
    checkout: Path = Path(__file__).parents[1]

    def python(self, *arguments: str | Path) -> str:
        environment = os.environ | {"PYTHONPATH": str(self.checkout), "LINKSIM_CACHE": str(self.cache)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(
            command, cwd=self.checkout, env=environment, text=True, stderr=subprocess.PIPE
        )

    def timed(self, *arguments: str | Path) -> tuple[float, str]:
        """The seconds of a whole Python command, and what it printed."""
        began = time.perf_counter()
        printed = self.python(*arguments)
        return time.perf_counter() - began, printed

    def training_s(self, scenario: Path) -> float:
        return self.timed("-m", "linksim", "train", scenario, "--device", "cpu")[0]


def earlier_release(size: str, folder: Path) -> Installation | None:
    """The checkout that `LINKSIM_RELEASE` names, if it names one and that has a network of this size."""
    checkout = os.environ.get("LINKSIM_RELEASE")
    if not checkout or SIZES[size].oversampling > 1:
        return None
    return Installation(folder / "release", Path(checkout).absolute())
