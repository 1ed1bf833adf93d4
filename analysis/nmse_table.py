"""The table that papers on CSI feedback print: NMSE by compression ratio, with each scheme's complexity."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.notes import NEGLIGIBLE_FLOOR_DB
from analysis.paper_tables import CHANNEL, captioned, precision, table_rows
from analysis.points import Where, along_own_sizes, require_column, varying
from analysis.presentation import presentation
from analysis.quantities import (
    CODEC_COSTS,
    PUBLISHED,
    Quantity,
    in_sentence,
    key_quantity,
    quantity,
    ratio_text,
    value_text,
)
from analysis.results import ResultsError
from analysis.sources import Source, chosen

_WHOLE, _IN_DOMAIN, _FLOOR = "nmse_db", "nmse_domain_db", "nmse_floor_db"
_MOST_COLUMNS = 7
"""A swept key with more values than this is held, and not given a column for each."""
_SAME_FLOOR_DB = 0.01


def nmse_by_ratio(
    source: Source,
    *,
    metric: str | None = None,
    schemes: Sequence[str] | None = None,
    where: Where | None = None,
) -> pd.DataFrame:
    """For each compression ratio and scheme: parameters, multiply-accumulates (MACC) and NMSE, as text.

    One key that `where` leaves open gets a column for each of its values: the channel, if the folders have
    different ones, or else a swept key. The table's `attrs["caption"]` says how it was made.

    metric: by default the NMSE column that `[published]` or `[report]` names, or else `nmse_db`. Schemes
        that keep different delay taps are compared by `nmse_db`, beside the floor that each one's taps set.
    """
    table, swept, differences = table_rows(source, [metric or _WHOLE, *(where or {})])
    table = chosen(table, schemes)
    published = [column.removeprefix(PUBLISHED) for column in table.columns if column.startswith(PUBLISHED)]
    usual = [*published, presentation(table).metric, _WHOLE]
    column = metric or next(column for column in usual if column.startswith("nmse"))
    require_column(table, column)
    if "ratio" not in table:
        raise ResultsError("these results were written without their compression ratios; run them again")
    if not len(table := table.dropna(subset=["ratio", column])):
        raise ResultsError(f"no scheme in these results has both a compression ratio and {column}")

    across = _key_across(table, swept, where)
    rows, held = along_own_sizes(table, swept, "ratio", where, free=across)
    rows = _with_shown_columns(rows, across)
    if column == _IN_DOMAIN and not _share_one_domain(rows):
        if metric:
            raise ResultsError(
                f"these schemes keep different delay taps, so {_IN_DOMAIN} does not compare them; "
                f"use {_WHOLE}, or choose schemes with the same taps"
            )
        column = _WHOLE

    by_channel = any(key.startswith(CHANNEL) for key in across)
    lines = [
        {"Ratio": ratio_text(ratio), "Scheme": label} | _cells(own, column)
        for ratio in sorted(rows["ratio"].unique(), reverse=True)
        for label, own in _lines(rows[rows["ratio"] == ratio], by_channel)
    ]
    columns = "".join(f", with a column for each {in_sentence(key_quantity(key).name)}" for key in across)
    caption = f"{quantity(column, rows).name} by compression ratio{columns}. MACC are per report."
    return captioned(lines, caption, held, [*_notes(rows, column), precision(rows, [column]), *differences])


def _key_across(table: pd.DataFrame, swept: list[str], where: Where | None) -> list[str]:
    """The key whose values get a column each, if there is one."""
    keys = [
        key for key in varying(table, swept) if key not in (where or {}) and not key.startswith("schemes")
    ]
    fitting = [key for key in keys if table[key].nunique() <= _MOST_COLUMNS]
    return [CHANNEL] if CHANNEL in fitting else fitting[:1]


def _with_shown_columns(rows: pd.DataFrame, across: list[str]) -> pd.DataFrame:
    """Adds each row's `place` among the columns. Keeps only floors that matter, and quantised payloads."""
    is_digital = [not presentation(rows).scheme(name).analog for name in rows["scheme"]]
    floor_db = rows[_FLOOR] if _FLOOR in rows else pd.Series(np.nan, rows.index)
    return rows.assign(
        place=[_place(across[0], value) for value in rows[across[0]]] if across else "",
        payload_bits=rows["payload_bits"].where(np.array(is_digital)),
        nmse_floor_db=floor_db.where(floor_db > NEGLIGIBLE_FLOOR_DB),
    )


def _place(key: str, value: Any) -> str:
    """Such as ", at 10 dB" or ", indoor"."""
    unit = key_quantity(key).unit
    return f", at {value_text(value)} {unit}" if unit else f", {value_text(value)}"


def _share_one_domain(rows: pd.DataFrame) -> bool:
    """Whether the schemes keep the same taps, so that the same part of each channel lies outside them."""
    for _, own in rows.groupby("place"):
        floors = own.reindex(columns=[f"{_FLOOR}_lo", _FLOOR, f"{_FLOOR}_hi"])
        # Other draws of one channel have floors that differ within their intervals.
        gap_db = floors.min(axis=1).max() - floors.max(axis=1).min()
        if own[_FLOOR].notna().any() and (own[_FLOOR].isna().any() or gap_db > _SAME_FLOOR_DB):
            return False
    return True


def _lines(rows: pd.DataFrame, by_channel: bool) -> Iterator[tuple[str, pd.DataFrame]]:
    """The label and the rows of each line at one ratio.

    A model has a checkpoint for each channel, so schemes of one label share a line if each fills the column
    of another channel. Otherwise their names are added.
    """
    shown = presentation(rows)
    labels = [shown.scheme(name).own_label for name in rows["scheme"]]
    for label, alike in rows.groupby(np.array(labels), sort=False):
        same_bits = alike["payload_bits"].nunique(dropna=False) == 1
        if alike["scheme"].nunique() == 1 or (by_channel and alike["place"].is_unique and same_bits):
            yield str(label), alike
        else:
            for name, own in alike.groupby("scheme", sort=False):
                yield shown.label(str(name)), own


def _cells(rows: pd.DataFrame, metric: str) -> dict[str, str]:
    """By header, a line's costs, then for each of its rows the value, the floor and the published value."""
    costs = {"payload_bits": "Payload (bits)"} | {cost: key_quantity(cost).header for cost in CODEC_COSTS}
    cells = {
        header: " / ".join(f"{count:,.0f}" for count in rows[cost].dropna().unique())
        for cost, header in costs.items()
    }
    described = quantity(metric, rows)
    for _, row in rows.iterrows():
        values = {
            described.short or described.name: row[metric],
            "Floor": row[_FLOOR] if metric == _WHOLE else np.nan,
            "Published": row.get(PUBLISHED + metric, np.nan),
        }
        for name, value in values.items():
            cells[Quantity(name, (described.unit + row["place"]).lstrip(", ")).header] = described.text(value)
    return cells


def _notes(rows: pd.DataFrame, metric: str) -> Iterator[str]:
    if rows["payload_bits"].notna().any() and rows["payload_bits"].isna().any():
        yield "Schemes without a payload send unquantised values."
    floors_db = rows.groupby("place", sort=False)[_FLOOR].mean().dropna()
    if len(floors_db) and metric == _WHOLE:
        yield "The floor is the part of the NMSE that lies outside the delay taps that a scheme keeps."
    elif len(floors_db) and metric == _IN_DOMAIN:
        floors = "; ".join(f"{floor_db:.1f} dB{place}" for place, floor_db in floors_db.items())
        yield f"All schemes keep the same delay taps. The error outside them is not counted: {floors}."
