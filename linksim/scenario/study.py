"""Reads a scenario with its `extends` and changes, and lists the points of its sweep."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import tomlkit
from pydantic import ValidationError

from feedback.settings import InputError, suggestion
from linksim.metrics.catalogue import REFERENCES
from linksim.scenario.errors import located
from linksim.scenario.network import without_single_cell_keys
from linksim.scenario.ranges import MAX_POINTS
from linksim.scenario.reading import find_scenario, read_scenario
from linksim.scenario.report import without_lost
from linksim.scenario.schema import Scenario
from linksim.scenario.tables import (
    MAX_DEPTH,
    Table,
    check_not_swept,
    leaves,
    merged,
    with_absolute_paths,
    with_value,
)
from linksim.scenario.values import plain, sweep_values

ScenarioLike: TypeAlias = str | Path | Scenario | Mapping[str, Any]
"""A bundled name, a file, a typed scenario, or the tables that a file would hold."""


@dataclass(frozen=True)
class Point:
    """One combination of the swept keys' values, and the scenario with those values."""

    swept: dict[str, Any]
    scenario: Scenario


@dataclass(frozen=True)
class Study:
    """A valid scenario and its points. `source` is the name that messages give it."""

    source: str
    scenario: Scenario
    points: list[Point]
    only: list[str] | None

    @property
    def name(self) -> str:
        return Path(self.source).stem

    def resolved(self) -> Table:
        """Every key, defaults included, as JSON values."""
        report = self.scenario.report.model_dump(mode="json", exclude_none=True)
        return _with_labels(self.simulated(), self.scenario) | {"report": report}

    def simulated(self) -> Table:
        """`resolved` without the labels and `[report]`, which change no result."""
        table = self.scenario.model_dump(mode="json", exclude_none=True, exclude={"report"})
        written = _written(self.scenario, "json")
        if any(key.endswith(".codec") for key in self.scenario.sweep):
            table["schemes"] = written["schemes"]
        if "channel.model" in self.scenario.sweep:
            table["channel"] = written["channel"]
        if self.scenario.network and any(
            key.startswith(("timing.", "network.traffic")) for key in self.scenario.sweep
        ):
            table["timing"] = written.get("timing", {})
        return table

    def toml(self) -> str:
        """`resolved` as the text of a scenario file."""
        return tomlkit.dumps({key: value for key, value in self.resolved().items() if value != {}})


def load_study(
    scenario: ScenarioLike,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    only: Sequence[str] | None = None,
) -> Study:
    """Reads and validates a scenario, and lists every combination of its swept values.

    settings: dotted keys and their new values. A key that the scenario sweeps is held at that value.
    sweep: dotted keys and their values, in place of the scenario's own sweep.
    only: the schemes to run; by default, all.
    """
    source = str(scenario) if isinstance(scenario, str | Path) else "scenario"
    table = _tables(scenario)
    with located(source):
        written = dict(table)
        own_sweep = dict(table.pop("sweep"))
        axes = own_sweep if sweep is None else with_absolute_paths(_swept_values(dict(sweep)), Path())
        table.pop("report", None)
        for key, value in (settings or {}).items():
            table = with_value(table, key, with_absolute_paths(plain(value), Path(), key))
            axes.pop(key, None)
        table = _with_report_of(written, table, axes)
        if any(key.startswith("network.") for key in axes):
            table.setdefault("network", {})
        if "sweep" in table:
            raise InputError("--set cannot change the sweep; use linksim sweep SCENARIO KEY=VALUES")
        check_not_swept(table, settings or {}, axes)
        if (count := math.prod(map(len, axes.values()))) > MAX_POINTS:
            raise InputError(f"the sweep has {count:,} points and the limit is {MAX_POINTS:,}; split it up")
        grid = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        points = [Point(swept, _scenario_at(table, swept)) for swept in grid]
        try:
            base = _scenario_at(table, {})
        except (ValidationError, InputError):  # the sweep supplies a key that the rest needs
            base = points[0].scenario
        base = base.model_copy(update={"sweep": axes})
        precoders = dict.fromkeys(name for point in points for name in point.scenario.downlink.precoders)
        base.report.check([*base.schemes, *REFERENCES], {**axes, "precoder": list(precoders)})
        only = [only] if isinstance(only, str) else only
        for name in only or ():
            if name not in (known := [*base.schemes, *REFERENCES]):
                raise InputError(f"no scheme {name}; {suggestion(name, known)}")
    return Study(source, base, points, None if only is None else list(only))


def _written(scenario: Scenario, mode: str) -> Table:
    """Only the keys that were given, so that a change of model or codec does not inherit the old defaults."""
    table = scenario.model_dump(mode=mode, exclude_unset=True, exclude_none=True)
    whole = scenario.model_dump(mode=mode)
    table["channel"]["model"] = whole["channel"]["model"]
    for name, scheme in whole["schemes"].items():
        if "codec" in scheme:
            table["schemes"][name]["codec"] = scheme["codec"]
    return table


def _with_labels(table: Table, scenario: Scenario) -> Table:
    """Puts the schemes' labels, which no dump holds, back into a dump of the scenario."""
    for name, scheme in scenario.schemes.items():
        if label := getattr(scheme, "label", None):
            table["schemes"][name]["label"] = label
    return table


def _with_report_of(original: Table, changed: Table, axes: Table) -> Table:
    """`changed`, with what still applies of the original's `[report]` under its own."""
    if "report" not in original:
        return changed
    inherited = without_lost(original["report"], original, changed | {"sweep": axes})
    return changed | merged({"report": inherited}, {"report": changed.get("report", inherited)})


def _scenario_at(table: Table, swept: dict[str, Any]) -> Scenario:
    """The scenario at one point of the sweep."""
    for key, value in swept.items():
        table = with_value(table, key, value)
    return Scenario.model_validate(table)


def _swept_values(sweep: Any) -> dict[str, list[Any]]:
    """The values of each dotted key of a `[sweep]`. TOML nests such keys unless they are quoted."""
    if not isinstance(sweep, dict):
        raise InputError("sweep should be a table, written [sweep]")
    axes = {}
    for path, values in leaves(sweep):
        key = ".".join(path)
        if key.partition(".")[0] == "report" or (key.startswith("schemes.") and key.endswith(".label")):
            raise InputError(f"{key} changes no result, so it cannot be swept; give it one value")
        with located(table=f"sweep of {key}"):
            axes[key] = sweep_values(values)
    return axes


def _tables(scenario: ScenarioLike, folder: Path = Path(), depth: int = 0) -> Table:
    """The raw tables, with `extends` applied, paths absolute, and a flat `sweep`."""
    source = "scenario"
    if isinstance(scenario, Scenario):
        table = _with_labels(_written(scenario, "python"), scenario)
    elif isinstance(scenario, Mapping):
        table = dict(scenario)
    else:
        path = find_scenario(scenario, folder)
        table, folder, source = read_scenario(path), path.parent, str(scenario)
    with located(source):
        own_keys = {".".join(path) for path, _ in leaves(table)}
        parent, sweep = table.pop("extends", None), table.pop("sweep", None)
        if not isinstance(parent, str | Path | None):
            raise InputError(f'extends should be one name or file, such as "mmwave", not {parent!r:.60}')
        if parent is not None and depth == MAX_DEPTH:
            raise InputError(f"extends nests more than {MAX_DEPTH} deep; look for a file that extends itself")
        base = {"sweep": {}} if parent is None else _tables(parent, folder, depth + 1)
        if "network" in table and "network" not in base:
            base = without_single_cell_keys(base)
        inherited = {key: values for key, values in base["sweep"].items() if key not in own_keys}
        axes = inherited if sweep is None else with_absolute_paths(_swept_values(sweep), folder)
        unreported = {key: value for key, value in base.items() if key != "report"}
        table = _with_report_of(base, merged(unreported, with_absolute_paths(table, folder)), axes)
        table["sweep"] = axes
        check_not_swept(table, own_keys, inherited if sweep is None else ())
        return table
