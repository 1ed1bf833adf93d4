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
from analysis.quantities import attach_metrics
from analysis.results import REFERENCES, Results, ResultsError, load

Source: TypeAlias = pd.DataFrame | Results | str | Path | Sequence[Results | str | Path]
"""The table from `linksim.run` or some of its rows, a result folder, or several folders."""

_SAME_CURVE_DESPITE = ("drops", "batch_drops", "memory_gb", "stop.", "published.")
_REFERENCES_IGNORE = ("seed", "uplink.", "estimation.")


def gathered(source: Source, wanted: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """The rows, and the keys that vary among them.

    wanted: the columns that will be used. A key that the folders set without sweeping it becomes a column.
    """
    if isinstance(source, pd.DataFrame):
        swept = presentation(source).swept
        if swept is None:  # the table was not read by us, so its keys are the columns named like keys
            swept = [key for key in source.columns if "." in key or key == "seed"]
        return source, [key for key in swept if key in source]
    runs = _runs(source)
    swept = [key for run in runs for key in run.swept]
    fixed = [
        key for key in wanted if any(key in fixed_settings(run) and key not in run.table for run in runs)
    ]
    if len(runs) == 1 and not fixed:
        return runs[0].table, runs[0].swept
    keys = list(dict.fromkeys([*swept, *fixed]))
    quantities, redefined = shared_metrics(runs)
    if clashing := [column for column in wanted if column in redefined]:
        raise ResultsError(f"{redefinition(clashing)}; run the older scenario again")
    for note in differences_between(runs, ignored=[*keys, *_SAME_CURVE_DESPITE]):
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


def _runs(source: Results | str | Path | Sequence[Results | str | Path]) -> list[Results]:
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
            schemes[curve] = replace(scheme, label=scheme.label + suffix, kind=scheme.kind + suffix)
            own = rows[rows["_run"].isin(group)].drop_duplicates(point)
            parts.append((name in REFERENCES, own.assign(scheme=curve)))
    references_last = [part for _, part in sorted(parts, key=lambda part: part[0])]
    table = pd.concat(references_last, ignore_index=True)
    return table.drop(columns=["_name", "_run", "_row"]), schemes


def _alike(runs: Sequence[Results], rows: pd.DataFrame, name: str, keys: Sequence[str]) -> list[list[int]]:
    """Groups the runs in which a scheme has the same settings, and the same results where they overlap."""
    groups: list[list[int]] = []
    for run in rows["_run"].unique().tolist():
        for group in groups:
            same_settings = _settings_of(runs[run], name, keys) == _settings_of(runs[group[0]], name, keys)
            both = rows[rows["_run"] == run].merge(rows[rows["_run"].isin(group)], on=[*keys, "precoder"])
            agree = name in REFERENCES or np.allclose(both[f"{RATE}_x"], both[f"{RATE}_y"], rtol=1e-4)
            if same_settings and agree:
                group.append(run)
                break
        else:
            groups.append([run])
    return groups


def _settings_of(run: Results, scheme: str, keys: Sequence[str]) -> dict[str, Any]:
    """The settings that decide one scheme's results, apart from `keys`."""
    own = f"schemes.{scheme}."
    moving = [key.replace("schemes.*.", own) for key in keys]
    ignored = (*_SAME_CURVE_DESPITE, *(_REFERENCES_IGNORE if scheme in REFERENCES else ()))
    return {
        key: value
        for key, value in fixed_settings(run).items()
        if (key.startswith(own) or not key.startswith(("schemes.", *ignored)))
        and not any(f"{key}.".startswith(f"{other}.") for other in moving)
    }
