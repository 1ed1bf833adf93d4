"""A run's recipe: its fingerprint, and the rest of run.json."""

import platform
import shlex
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import feedback
from feedback.storage.files import file_digest
from feedback.storage.weights import digest
from linksim.loop.specs import CodecSpec
from linksim.metrics.catalogue import METRICS
from linksim.runner.inputs import input_digests
from linksim.runner.plan import Plan
from linksim.scenario.study import Study

FORMAT_VERSION = 2
LIBRARIES = (
    "csi-linksim",
    "numpy",
    "scipy",
    "numba",
    "simpy",
    "sionna-no-rt",
    "tensorflow",
    "keras",
    "ai-edge-litert",
    "torch",
    "onnxruntime",
)


def scenario_fingerprint(study: Study) -> dict[str, str]:
    """The part that is known before any weights are. The order of schemes and swept keys sets the rows'."""
    order = [*study.scenario.schemes, *study.scenario.sweep]
    return {"scenario": digest([study.simulated(), order, study.only and sorted(set(study.only))])}


def fingerprint(plan: Plan) -> dict[str, str]:
    """Changes with anything that could change the numbers."""
    packages = (Path(feedback.__file__).parent, Path(__file__).parents[1])
    sources = [file_digest(path) for package in packages for path in sorted(package.rglob("*.py"))]
    files = [input_digests(spec.cls, spec.settings.model_dump()) for spec in plan.specs]
    weights = [[each.sha256 for each in (spec.weights, spec.quantizer) if each] for spec in plan.codecs]
    return scenario_fingerprint(plan.study) | {"inputs": digest([sources, files, weights])}


def record(plan: Plan, **facts: Any) -> dict[str, Any]:
    study = plan.study
    used: dict[str, dict[CodecSpec, None]] = {}
    for row in plan.rows:
        for link in row.downlink.feedback:
            used.setdefault(row.scheme, {}).update(dict.fromkeys(link.codecs))
    only = [word for name in study.only or () for word in ("--only", _quoted(name))]
    return {
        "format_version": FORMAT_VERSION,
        "name": study.name,
        "scenario": study.resolved(),
        "swept": list(study.scenario.sweep),
        "metrics": {metric.column: metric.description() for metric in METRICS},
        "channel_notes": plan.channel_notes(),
        "command": shlex.join(["linksim", "run", "scenario.toml", *only]),
        "versions": {"python": platform.python_version(), **_versions()},
        "schemes": {name: _distinct(list(map(_described, specs))) for name, specs in used.items()},
        **facts,
    }


def _quoted(name: str) -> str:
    """`--only` is read as CSV."""
    return '"{}"'.format(name.replace('"', '""')) if {",", '"'} & set(name) else name


def _versions() -> dict[str, str]:
    found = {name: next(iter(distributions(name=name)), None) for name in LIBRARIES}
    return {name: distribution.version for name, distribution in found.items() if distribution}


def _described(spec: CodecSpec) -> dict[str, Any]:
    return {
        "codec": spec.settings.codec,
        **asdict(spec.analog().complexity()),
        "analog_values": spec.build().format.values,
        "weights_sha256": spec.weights and spec.weights.sha256,
        "weights_card": spec.weights and spec.weights.card,
        "quantizer_sha256": spec.quantizer and spec.quantizer.sha256,
    }


def _distinct(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return list({repr(item): item for item in items}.values())
