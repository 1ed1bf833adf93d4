"""Puts the rows of several result folders into one table."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis.quantities import FEEDBACK_SNR, value_identity, value_text
from analysis.results import Results

SIZE_KEYS = ("combination", "bits", "ratio", "quantizer_bits")


def joined(runs: Sequence[Results], keys: Sequence[str]) -> pd.DataFrame:
    """All rows, each with a value for all `keys`, a distinct `scheme`, and its `_name`, `_run` and `_row`."""
    spellings = {key: _spellings(runs, key) for key in keys}
    counts = Counter(name for run in runs for name in run.table["scheme"].unique())
    tables = []
    for index, (run, folder) in enumerate(zip(runs, folder_names(runs), strict=True)):
        table = run.table.assign(_name=run.table["scheme"], _run=index, _row=run.table.index)
        table["scheme"] = [name if counts[name] == 1 else f"{name} ({folder})" for name in table["_name"]]
        fixed = fixed_settings(run)
        for key, spelling in spellings.items():
            if key in run.swept:
                table[key] = table[key].map({v: spelling[value_identity(v)] for v in table[key].unique()})
            elif key in fixed:
                table[key] = spelling.get(value_identity(fixed[key]), value_text(fixed[key]))
            else:  # a run that has no such setting holds at all its values
                table = table.merge(pd.DataFrame({key: list(spelling.values())}), how="cross")
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def folder_names(runs: Sequence[Results]) -> list[str]:
    """The last part of each path, or the whole paths if two end alike."""
    names = [run.folder.resolve().name for run in runs]
    return names if len(set(names)) == len(names) else [str(run.folder) for run in runs]


def fixed_settings(run: Results) -> dict[str, Any]:
    """By dotted key, the settings that were in effect and not swept."""
    tables = {key: value for key, value in run.run["scenario"].items() if key not in ("sweep", "report")}
    settings = _flattened(tables | {"schemes": _schemes(run)})
    ideal = settings.get("uplink.model") == "ideal" and "uplink.model" not in run.swept
    unused = {*run.swept, "description", *([FEEDBACK_SNR] if ideal else [])}
    return {key: value for key, value in settings.items() if key not in unused and value is not None}


def families(run: Results) -> list[list[str]]:
    """The groups of two or more schemes whose settings differ only in the size of the report."""
    groups: dict[str, list[str]] = {}
    ran = set(run.table["scheme"])
    for name, settings in _schemes(run).items():
        if name in ran:
            # Which of those keys are set tells an analog report from a digital one.
            kind = {key: key in SIZE_KEYS or value for key, value in settings.items() if value is not None}
            groups.setdefault(json.dumps(kind, sort_keys=True), []).append(name)
    return [names for names in groups.values() if len(names) > 1]


def _schemes(run: Results) -> dict[str, dict[str, Any]]:
    """Each scheme's keys, without its label."""
    return {
        name: {key: value for key, value in settings.items() if key != "label"}
        for name, settings in run.run["scenario"].get("schemes", {}).items()
    }


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _spellings(runs: Sequence[Results], key: str) -> dict[float | str, Any]:
    """How each value of a key was first written, as one run's "1/4" is another's 0.25."""
    spellings: dict[float | str, Any] = {}
    for run in runs:
        for value in run.table[key].unique().tolist() if key in run.swept else []:
            spellings.setdefault(value_identity(value), value)
    return spellings
