"""Puts the rows of several result folders into one table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from analysis.quantities import FEEDBACK_SNR, Quantity, metrics, value_identity, value_text
from analysis.results import Results
from analysis.sizes import at_own_ratios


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
                continue
            values = {name: _fixed_value(runs, key, fixed, name, folder) for name in table["_name"].unique()}
            known = {
                name: spelling.get(value_identity(value), value)
                for name, value in values.items()
                if value is not None
            }
            # A scheme that has no such setting holds at all the values that were swept, or set elsewhere.
            everywhere = pd.DataFrame({key: list(spelling.values())})
            is_known = table["_name"].isin(list(known))
            parts = [
                table[is_known].assign(**{key: table.loc[is_known, "_name"].map(known)}),
                table[~is_known].merge(everywhere, how="cross"),
            ]
            table = pd.concat([part for part in parts if len(part)]).sort_values("_row", kind="stable")
        tables.append(table)
    return at_own_ratios(pd.concat(tables, ignore_index=True), keys)


def _fixed_value(runs: Sequence[Results], key: str, fixed: dict[str, Any], scheme: str, folder: str) -> Any:
    """What one scheme of a run with the `fixed` settings has of a key that others sweep; None if nothing."""
    if (own := key.replace("schemes.*.", f"schemes.{scheme}.")) in fixed:
        sized_by_bits = key.endswith(".ratio") and f"schemes.{scheme}.bits" in fixed
        return None if sized_by_bits else _cell(fixed[own])
    if not any(name.startswith(f"{key}.") for name in fixed) or key.startswith("schemes"):
        return None
    # The others sweep a whole table, such as `channel`. This run is at the one that it equals, or its own.
    ours = {name: value for name, value in fixed.items() if name.startswith(f"{key}.")}
    for run in runs:
        if key in run.swept:
            swept_tables = run.run["scenario"]["sweep"].get(key, [])
            for entries, name in zip(swept_tables, run.table[key].unique(), strict=False):
                changed = _flattened(entries, f"{key}.")
                # Another model has other defaults, which the run does not record.
                theirs = (ours if "channel.model" in changed else fixed_settings(run)) | changed
                if changed.items() <= ours.items() <= theirs.items():
                    return name
    return f"that of {folder}"


def _cell(value: Any) -> Any:
    """A setting as results.csv would hold it, had it been swept."""
    return value if type(value) in (int, float) else value_text(value)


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


def differences_between(runs: Sequence[Results], home: int = 0, ignored: Sequence[str] = ()) -> Iterator[str]:
    """A sentence for each run whose fixed settings differ from those of run `home`."""
    folders, ours = folder_names(runs), fixed_settings(runs[home])
    for run, folder in zip(runs, folders, strict=True):
        theirs = fixed_settings(run)
        keys = [
            key
            for key in theirs | ours
            if (key in theirs and key in ours) or _is_optional(key, run, runs[home])
        ]
        changes = [
            f"{key} = {value_text(theirs.get(key, 'unset'))} against {value_text(ours.get(key, 'unset'))}"
            for key in keys
            if theirs.get(key) != ours.get(key) and not key.startswith(tuple(ignored))
        ]
        if changes:
            yield f"{folder} differs from {folders[home]}: {'; '.join(changes)}."


def _is_optional(key: str, *runs: Results) -> bool:
    """Whether a run that lacks the key has left it unset: it is not of another scheme, model or release."""
    table = key.partition(".")[0]
    if (
        table == "schemes"
        or key == FEEDBACK_SNR
        or any({key, table, f"{table}.model"} & {*run.swept} for run in runs)
    ):
        return False
    return len({(run.run["format_version"], fixed_settings(run).get(f"{table}.model")) for run in runs}) == 1


def shared_metrics(runs: Sequence[Results]) -> tuple[dict[str, Quantity], list[str]]:
    """The metrics that have one definition in all runs, and the columns that have several."""
    versions: dict[str, dict[int, Quantity]] = {}
    for run in runs:
        for column, described in metrics(run.table).items():
            versions.setdefault(column, {})[described.revision] = described
    redefined = [column for column, found in versions.items() if len(found) > 1]
    # Format 1 counted a guard tone as a rate of 0.
    has_guard_tones = any("guard tones" in note for run in runs for note in run.run["channel_notes"])
    if has_guard_tones and any(run.run["format_version"] == 1 for run in runs):
        redefined.append("rate_bps_hz")
    shared = {
        column: next(iter(found.values())) for column, found in versions.items() if column not in redefined
    }
    return shared, redefined


def redefinition(columns: Sequence[str]) -> str:
    return f"the releases that wrote these folders define {' and '.join(columns)} differently"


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
    if not spellings:  # no run sweeps it
        fixed = [_cell(settings[key]) for settings in map(fixed_settings, runs) if key in settings]
        return {value_identity(value): value for value in fixed}
    return spellings
