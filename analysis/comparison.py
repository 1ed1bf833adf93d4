"""Compares the schemes of one or more result folders with a baseline."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import matching
from analysis.differences import difference
from analysis.joining import differences_between, fixed_settings, joined, redefinition, shared_metrics
from analysis.points import ranking_metric, require_column
from analysis.presentation import RATE, presentation
from analysis.quantities import (
    FEEDBACK_SNR,
    OVERHEADS,
    Quantity,
    in_sentence,
    key_quantity,
)
from analysis.results import REFERENCES, Results, ResultsError, load
from analysis.tables import applies, half_widths, label_cells

_USUAL_BASELINES = ("etype2", "type1", "fista-net")
"""Codecs, in order of preference: the standard, then the paper's rival."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Schemes against a baseline. `tables` and `notes` are what to print."""

    baseline: str
    metric: str
    """What a scheme must match in `needs`."""
    swept: list[str]
    differences: pd.DataFrame
    """Per point, scheme and precoder: `paired`, and each estimate less the baseline's, with its interval."""
    needs: pd.DataFrame
    """One row per baseline's point, scheme, precoder and `resource`: the amount `needed` to reach `target`.

    `outcome` is "interpolated", or "always" or "never" between `least_run` and `most_run`, with `needed` NaN.
    Schemes that differ only in their reports' size also have rows together, with all their names as `scheme`.
    """
    notes: list[str]
    quantities: dict[str, Quantity]
    """The metrics that mean the same in all the folders."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By title, the tables that have rows, as formatted text."""
        tables = {}
        if len(self.differences):
            tables[f"Difference from {self.baseline}, with 95 % intervals"] = self._differences_text()
        if len(self.needs):
            matched = in_sentence(self.quantities[self.metric].name)
            tables[f"Needed to match the {matched} of {self.baseline}"] = self._needs_text()
        return tables

    def _differences_text(self) -> pd.DataFrame:
        table = self.differences
        cells = label_cells(table, self.swept)
        for column, described in self.quantities.items():
            if applies(table, column):
                errors = half_widths(table, column)
                known = described.resolving(errors[errors > 0].median())
                cells[f"Δ {known.header}"] = list(map(partial(known.text, sign="+"), table[column], errors))
        if not table["paired"].all():
            cells["Paired"] = ["yes" if paired else "no" for paired in table["paired"]]
        return pd.DataFrame(cells)

    def _needs_text(self) -> pd.DataFrame:
        """One line per point and scheme, with a column for each resource."""
        metric = self.quantities[self.metric]
        labels = pd.DataFrame(label_cells(self.needs, self.swept))
        lines: dict[tuple[str, ...], dict[Any, str]] = {}
        for label, need in zip(labels.to_dict("records"), self.needs.to_dict("records"), strict=True):
            resource = self.quantities.get(need["resource"]) or key_quantity(need["resource"])
            line = lines.setdefault(tuple(label.values()), label)
            line[f"Target {in_sentence(metric.header)}"] = metric.text(need["target"])
            line[f"Needed {in_sentence(resource.header)}"] = {
                "interpolated": resource.text(need["needed"]),
                "always": f"≤ {resource.text(need['least_run'])}",
                "never": f"not by {resource.text(need['most_run'])}",
            }[need["outcome"]]
        text = pd.DataFrame(list(lines.values())).fillna("")
        return text.loc[:, (text != "").any()]


def compare(
    folders: Sequence[str | Path], baseline: str | None = None, metric: str | None = None
) -> Comparison:
    """Compares every scheme in `folders` with `baseline`, at the points and precoders that they share.

    A name found in several folders is shown as "name (folder)"; as `baseline`, the bare name is the first.
    The defaults are those of the first folder's `[report]`. Without them the metric is the rate, and the
    baseline the first eType II scheme, else Type I, else FISTA-Net, else the first scheme.
    """
    if not folders:
        raise ResultsError("nothing to compare; give at least one result folder")
    runs = [load(folder) for folder in {Path(f).resolve(): f for f in folders}.values()]
    quantities, redefined = shared_metrics(runs)
    compared = {column: described for column, described in quantities.items() if described.compared_field}
    if metric is None:
        metric = asked if (asked := ranking_metric(runs[0].table, runs[0].swept)) in compared else RATE
    if metric in redefined:
        raise ResultsError(f"{redefinition([metric])}; run the older scenario again, or match another metric")
    if metric not in compared:
        raise ResultsError(f"cannot match {metric}; choose from {', '.join(compared)}")
    keys = list(dict.fromkeys(key for run in runs for key in run.swept))
    table = joined(runs, keys)
    baseline = _baseline(table, runs, baseline)
    reference = table[table["scheme"] == baseline]
    require_column(reference[[c for c in compared if c in table]], metric)

    others = table[table["scheme"] != baseline]
    columns = [f"{column}{end}" for column in compared for end in ("", "_lo", "_hi")]
    differences = pd.DataFrame(
        _differences(runs, others, reference, keys, compared),
        columns=["scheme", "precoder", *keys, "paired", *columns],
    )
    found = sorted(_needs(runs, table, reference, keys, metric), key=lambda need: need["point"])
    needs = pd.DataFrame(found, columns=["scheme", "precoder", *keys, *matching.COLUMNS])
    notes = list(_notes(runs, others, reference, differences, needs))
    if left_out := [column for column in redefined if applies(table, column)]:
        notes.append(f"Left out: {redefinition(left_out)}.")
    return Comparison(baseline, metric, keys, differences, needs, notes, quantities)


def _baseline(table: pd.DataFrame, runs: Sequence[Results], wanted: str | None) -> str:
    schemes: list[tuple[str, str, int]] = list(
        table[["scheme", "_name", "_run"]].drop_duplicates().itertuples(index=False, name=None)
    )
    if wanted is not None:
        for label, name, _ in schemes:
            if wanted in (label, name):
                return label
        choices = ", ".join(label for label, _, _ in schemes)
        raise ResultsError(f"no scheme {wanted} in these results; choose the baseline from {choices}")

    asked = presentation(runs[0].table).baseline

    def rank(scheme: tuple[str, str, int]) -> tuple[Any, ...]:
        _, name, run = scheme
        codecs = [built["codec"] for built in runs[run].run["schemes"].get(name, [])]
        unusual = [usual not in codecs for usual in _USUAL_BASELINES]
        return name != asked, name == "perfect", name == "no-csi", run, *unusual

    return min(schemes, key=rank)[0]


def _differences(
    runs: Sequence[Results],
    others: pd.DataFrame,
    reference: pd.DataFrame,
    keys: Sequence[str],
    compared: dict[str, Quantity],
) -> Iterator[dict[str, Any]]:
    point = ["precoder", *keys]
    pairs = reference[[*point, "_row"]].rename(columns={"_row": "_baseline_row"}).merge(others, on=point)
    baseline_run = reference["_run"].iloc[0]
    # Both sides of a pair share every swept value, so only the fixed settings can make their channels differ.
    channels = [
        {k: v for k, v in fixed_settings(run).items() if k.startswith(("seed", "channel.")) and k not in keys}
        for run in runs
    ]
    with ExitStack() as stack:
        readers = [stack.enter_context(run.drops_reader()) for run in runs]
        read_baseline = lru_cache(maxsize=1)(readers[baseline_run])
        for pair in pairs[["scheme", *point, "_run", "_row", "_baseline_row"]].to_dict("records"):
            drops, baseline = readers[pair["_run"]](pair["_row"]), read_baseline(pair["_baseline_row"])
            paired = channels[pair["_run"]] == channels[baseline_run]
            line = {str(key): value for key, value in pair.items()} | {"paired": paired}
            for column, described in compared.items():
                value, error = difference(drops, baseline, described, paired)
                line |= {column: value, f"{column}_lo": value - error, f"{column}_hi": value + error}
            yield line


def _needs(
    runs: Sequence[Results], table: pd.DataFrame, reference: pd.DataFrame, keys: Sequence[str], metric: str
) -> Iterator[dict[str, Any]]:
    for index, run in enumerate(runs):
        own = table[(table["_run"] == index) & ~table["_name"].isin(REFERENCES)]
        for scheme, rows in own.groupby("scheme", sort=False):
            for need in matching.needs(rows, reference, keys, run.swept, metric):
                yield {"scheme": scheme} | need
        families = presentation(run.table).families(run.table["scheme"].unique().tolist()).values()
        for names in (names for names in families if len(names) > 1):
            rows = own[own["_name"].isin(names)]
            for need in matching.family_needs(rows, reference, keys, metric):
                yield {"scheme": ", ".join(rows["scheme"].unique())} | need


def _notes(
    runs: Sequence[Results],
    others: pd.DataFrame,
    reference: pd.DataFrame,
    differences: pd.DataFrame,
    needs: pd.DataFrame,
) -> Iterator[str]:
    if differences["paired"].any():
        yield "Paired differences are taken drop by drop, on the same channels."
    if not differences["paired"].all():
        yield "Unpaired differences come from runs with another seed or channel; their intervals are Welch's."
    yield from differences_between(runs, home=reference["_run"].iloc[0])
    compared = set(differences["scheme"])
    if apart := [name for name in others["scheme"].unique() if name not in compared]:
        yield f"No point and precoder in common with the baseline: {', '.join(apart)}."
    if len(needs):
        yield "What is needed is interpolated linearly and has no interval; across a cliff, sweep finely."
    if FEEDBACK_SNR not in set(needs["resource"]):
        yield "To see the feedback SNR needed, sweep uplink.snr_db."
    if not needs["resource"].isin(OVERHEADS).any():
        yield "To see the overhead needed, sweep uplink.channel_uses, or run one codec at several sizes."
