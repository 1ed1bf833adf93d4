"""The maintainers' command that trains one bundled weights file and enters it in the manifest.

python -m linksim.runner.weights.bundle mmwave fista-net --set schemes.fista-net.training.samples=1000000
"""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from feedback.codec import TrainedCodec
from feedback.fitting import Fitted
from feedback.networks.runtimes.device import select
from feedback.settings import InputError, suggestion
from feedback.storage.weights import Weights
from linksim.bundled import bundled_scenarios
from linksim.loop.specs import CodecSpec
from linksim.runner.plan import Plan
from linksim.runner.weights import store
from linksim.runner.weights.key import key_of
from linksim.runner.weights.manifest import Origin, add_entry
from linksim.runner.weights.provision import untrained_codec
from linksim.runner.weights.training import fitting
from linksim.scenario.study import load_study
from linksim.scenario.values import parse_value, split_assignment

COMMAND = "python -m linksim.runner.weights.bundle"
LARGE_MATRIX = 2**16


def bundle(scenario: str, scheme: str, assignments: list[str]) -> Path:
    """Trains a scheme of a bundled scenario, changed by KEY=VALUE assignments. Returns the bundled file."""
    served = served_spec(scenario, scheme, assignments)
    key = key_of(served, untrained_codec(served))
    trained = _spec(scenario, scheme, assignments)
    name = file_name(scenario, scheme, assignments)
    origin = Origin(scenario, scheme, command_line(scenario, scheme, assignments))
    select("auto")
    with fitting(trained, untrained_codec(trained), None, f"it will be bundled as {name}") as fitted:
        return add_entry(
            name, Weights(key, compacted(fitted)), origin, replaces=store.bundled_files(key, served)
        )


def compacted(fitted: Fitted) -> Fitted:
    """The weights with their large matrices rounded to half precision, which halves a compressed file.

    The rounding error is 70 dB below the matrix.
    """
    arrays = dict(fitted.arrays)
    for name, array in arrays.items():
        if array.dtype == np.float32 and array.size >= LARGE_MATRIX:
            mantissa, exponent = np.frexp(array)
            arrays[name] = np.ldexp(mantissa.astype(np.float16).astype(np.float32), exponent)
    return replace(fitted, arrays=arrays)


def served_spec(scenario: str, scheme: str, assignments: list[str]) -> CodecSpec:
    """The codec that a bundled file serves, which has the scheme's own training effort."""
    return _spec(scenario, scheme, [text for text in assignments if not _sets_effort(text)])


def file_name(scenario: str, scheme: str, assignments: list[str]) -> str:
    """Such as `mmwave_tslr.npz`, or `cost2100-indoor_fista-net_ratio-1-64.npz` with a changed ratio."""
    parts = [scenario, scheme]
    for key, value in (split_assignment(text) for text in assignments if not _sets_effort(text)):
        parts.append(f"{key.rpartition('.')[2]}-{value}")
    return "_".join(re.sub(r"[^\w+.-]+", "-", part).strip("-") for part in parts) + ".npz"


def command_line(scenario: str, scheme: str, assignments: list[str]) -> str:
    options = [word for text in assignments for word in ("--set", text)]
    return f"{COMMAND} {shlex.join([scenario, scheme, *options])}"


def _sets_effort(assignment: str) -> bool:
    """Whether it changes how a network is trained. The SNRs and the peak limit say what it is trained for."""
    *tables, key = split_assignment(assignment)[0].split(".")
    return tables[-1:] == ["training"] and key not in ("snr_db", "peak_limit_db")


def _spec(scenario: str, scheme: str, assignments: list[str]) -> CodecSpec:
    if scenario not in bundled_scenarios():
        raise InputError(f"{scenario} is not a bundled scenario; {suggestion(scenario, bundled_scenarios())}")
    changes = {key: parse_value(value) for key, value in map(split_assignment, assignments)}
    codecs = Plan(load_study(bundled_scenarios()[scenario], changes, sweep={}, only=[scheme])).codecs
    if len(codecs) != 1 or not issubclass(codecs[0].cls, TrainedCodec):
        raise InputError(f"{scheme} has nothing to learn; name a scheme whose codec has weights")
    return codecs[0]


def main(
    scenario: str,
    scheme: str,
    assignments: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
) -> None:
    """Train SCHEME of the bundled SCENARIO, and put its file and its entry in scenarios/weights/.

    The file serves the scheme as --set changes it, except that keys of its training table (other than snr_db)
    apply to this training alone. After a break, the same command resumes. Several may run at once.
    """
    try:
        typer.echo(bundle(scenario, scheme, assignments or []))
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


if __name__ == "__main__":
    typer.run(main)
