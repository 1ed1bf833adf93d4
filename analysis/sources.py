"""Turns what a figure or a table is asked about, be it a table, a folder or several, into one table."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from analysis.joining import (
    differences_between,
    fixed_settings,
    folder_names,
    joined,
    redefinition,
    shared_metrics,
)
from analysis.presentation import RATE, Presentation, Scheme, presentation
from analysis.quantities import FEEDBACK_SNR, attach_metrics
from analysis.results import REFERENCES, Results, ResultsError, load
from analysis.sizes import at_own_ratios

Source: TypeAlias = pd.DataFrame | Results | str | Path | Sequence[Results | str | Path]
"""The table from `linksim.run` or some of its rows, a result folder, or several folders."""

SAME_CURVE_DESPITE = ("drops", "batch_drops", "memory_gb", "stop.", "published.")
_REFERENCES_IGNORE = ("seed", "uplink.", "estimation.")
_WEIGHTS_IGNORE = (FEEDBACK_SNR, "downlink.snr_db", "estimation.snr_db", "uplink.loss")


def gathered(source: Source, wanted: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """The rows, and the keys that vary among them.

    wanted: the columns that will be used. A key that the folders set without sweeping it becomes a column.
    """
    if isinstance(source, pd.DataFrame):
        swept = presentation(source).swept
        if swept is None:  # the table was not read by us, so its keys are the columns named like keys
            swept = [key for key in source.columns if "." in key or key == "seed"]
        swept = [key for key in swept if key in source]
        return at_own_ratios(source, swept), swept
    runs = runs_of(source)
    swept = [key for run in runs for key in run.swept]
    fixed = [
        key for key in wanted if any(key in fixed_settings(run) and key not in run.table for run in runs)
    ]
    if len(runs) == 1 and not fixed:
        return at_own_ratios(runs[0].table, runs[0].swept), runs[0].swept
    keys = list(dict.fromkeys([*swept, *fixed]))
    quantities, redefined = shared_metrics(runs)
    if clashing := [column for column in wanted if column in redefined]:
        raise ResultsError(f"{redefinition(clashing)}; run the older scenario again")
    for note in differences_between(runs, ignored=[*keys, *SAME_CURVE_DESPITE]):
        logging.getLogger(__name__).warning(note)
    table, schemes = _as_curves(runs, joined(runs, keys), keys)
    table = table.drop(columns=redefined, errors="ignore")
    attach_metrics(table, quantities)
    replace(presentation(runs[0].table), swept=keys, schemes=schemes).attach(table)
    return table, keys


def chosen(
    table: pd.DataFrame, schemes: Sequence[str] | None, labels: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """The rows of `schemes`, in that order, with new `labels`. By default all rows."""
    shown = presentation(table)
    if labels:
        relabelled = {
            name: replace(shown.scheme(name), label=label)
            for word, label in labels.items()
            for name in schemes_called(table, word)
        }
        table = table.copy(deep=False)
        replace(shown, schemes=shown.schemes | relabelled).attach(table)
    if schemes is None:
        return table
    words = [schemes] if isinstance(schemes, str) else schemes
    names = list(dict.fromkeys(name for word in words for name in schemes_called(table, word)))
    rows = table[table["scheme"].isin(names)]
    return rows.sort_values("scheme", key=lambda column: column.map(names.index), kind="stable")


def schemes_called(table: pd.DataFrame, word: str) -> list[str]:
    """The scheme of that name, or else those of that label or family, or of that name in several folders."""
    shown: Presentation = presentation(table)
    names = table["scheme"].unique().tolist()
    if word in names:
        return [word]
    found = [name for name in names if shown.scheme(name).label == word or name.startswith(f"{word} (")]
    if not (found := found or shown.families(names).get(word, [])):
        raise ResultsError(f"no scheme {word} in these results; choose from {', '.join(names)}")
    return found


def runs_of(source: Results | str | Path | Sequence[Results | str | Path]) -> list[Results]:
    """The results of each folder, once."""
    items = [source] if isinstance(source, Results | str | Path) else source
    if not items:
        raise ResultsError("no results; give at least one result folder")
    runs = [item if isinstance(item, Results) else load(item) for item in items]
    return list({run.folder.resolve(): run for run in runs}.values())


def _as_curves(
    runs: Sequence[Results], table: pd.DataFrame, keys: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, Scheme]]:
    """Names each row's curve, and describes each curve.

    A scheme that several folders run alike, at different points, is one curve. Otherwise it has one for each
    folder, with the folder's name added.
    """
    folders, point = folder_names(runs), [*keys, "precoder"]
    parts, schemes = [], {}
    for name, rows in table.groupby("_name", sort=False):
        groups = _alike(runs, rows, str(name), keys)
        for group in groups:
            suffix = f" ({', '.join(folders[run] for run in group)})" if len(groups) > 1 else ""
            scheme = presentation(runs[group[0]].table).scheme(str(name))
            curve = f"{name}{suffix}"
            # With the suffix in its kind, a family stays within its folder.
            schemes[curve] = replace(
                scheme, label=scheme.label + suffix, kind=scheme.kind + suffix, suffix=suffix
            )
            own = rows[rows["_run"].isin(group)].drop_duplicates(point)
            parts.append((name in REFERENCES, own.assign(scheme=curve)))
    references_last = [part for _, part in sorted(parts, key=lambda part: part[0])]
    table = pd.concat(references_last, ignore_index=True)
    return table.drop(columns=["_name", "_run", "_row"]), schemes


def _alike(runs: Sequence[Results], rows: pd.DataFrame, name: str, keys: Sequence[str]) -> list[list[int]]:
    """Groups the runs in which a scheme has the same settings and weights, and agrees at shared points."""
    groups: list[list[int]] = []
    for run in rows["_run"].unique().tolist():
        for group in groups:
            same_settings = _settings_of(runs[run], name, keys) == _settings_of(runs[group[0]], name, keys)
            both = rows[rows["_run"] == run].merge(rows[rows["_run"].isin(group)], on=[*keys, "precoder"])
            agree = name in REFERENCES or np.allclose(both[f"{RATE}_x"], both[f"{RATE}_y"], rtol=1e-4)
            same_weights = all(_same_weights(runs, (run, other), rows, keys) for other in group)
            if same_settings and same_weights and agree:
                group.append(run)
                break
        else:
            groups.append([run])
    return groups


def _same_weights(
    runs: Sequence[Results], pair: tuple[int, int], rows: pd.DataFrame, keys: Sequence[str]
) -> bool:
    """Whether one scheme's `rows` have the same weights in two runs, as far as `keys` explain no change."""
    name = rows["_name"].iloc[0]
    deciding = [
        key
        for key in keys
        if key not in _WEIGHTS_IGNORE
        and (not key.startswith("schemes.") or key.startswith(("schemes.*.", f"schemes.{name}.")))
    ]
    our_points, their_points = (
        set(rows.loc[rows["_run"] == run, ["_name", *deciding]].itertuples(index=False, name=None))
        for run in pair
    )
    ours, theirs = (
        {built.get("weights_sha256") for built in runs[run].run["schemes"].get(name, [])} for run in pair
    )
    # run.json lists a scheme's weights, but not the points at which each was used.
    if our_points <= their_points and not ours <= theirs:
        return False
    if their_points <= our_points and not theirs <= ours:
        return False
    return our_points.isdisjoint(their_points) or ours == theirs or not ours.isdisjoint(theirs)


def _settings_of(run: Results, scheme: str, keys: Sequence[str]) -> dict[str, Any]:
    """The settings that decide one scheme's results, apart from `keys`."""
    own = f"schemes.{scheme}."
    moving = [key.replace("schemes.*.", own) for key in keys]
    ignored = (*SAME_CURVE_DESPITE, *(_REFERENCES_IGNORE if scheme in REFERENCES else ()))
    return {
        key: value
        for key, value in fixed_settings(run).items()
        if (key.startswith(own) or not key.startswith(("schemes.", *ignored)))
        and not any(f"{key}.".startswith(f"{other}.") for other in moving)
    }
