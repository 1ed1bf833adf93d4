"""Results as tables of formatted text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.presentation import presentation
from analysis.quantities import CODEC_COSTS, PUBLISHED, key_quantity, metrics, quantity, value_text
from analysis.results import Results
from analysis.sizes import at_own_ratios

# What a narrow table shows, the most wanted first; "±" asks for the column's interval too.
_PRIORITIES = (
    *("rate_bps_hz±", "nmse_db", "sgcs", "sgcs_2", "sum_rate_bps_hz", "report_loss", "rate_p5_bps_hz"),
    *("throughput_bps_hz", "precoding_gain_db", "rate_fraction", "payload_bits", "channel_uses"),
    *("nmse_domain_db", "csi_age_ms", "sgcs±", "nmse_db±", "bler"),
)
_GUTTER = 2


def summary(table: pd.DataFrame, swept: Sequence[str], width: int | None = 100) -> pd.DataFrame:
    """The columns of `table` that apply, as text, with units in the headers and 95 % intervals as ±.

    To fit `width` characters, with each header's unit on a line of its own, the lesser intervals and then the
    lesser columns are left out. `None` keeps all.
    """
    table = at_own_ratios(table, swept)
    labels = label_cells(table, swept)
    known = [
        *(name for metric in metrics(table) for name in (metric, PUBLISHED + metric)),
        "nmse_bound_db",
        "drops",
    ]
    columns = [column for column in known if column not in swept and applies(table, column)]
    headers = {column: quantity(column, table).header for column in columns}
    bare = {column: _cells(table, column, with_interval=False) for column in columns}
    full = {column: _cells(table, column, with_interval=True) for column in columns}
    shown = full
    if width is not None:
        room = width - sum(_width(header, cells) for header, cells in labels.items())
        shown = _fit(headers, bare, full, room, first=presentation(table).metric)
    numbers = {headers[column]: shown[column] for column in columns if column in shown}
    return pd.DataFrame(labels | numbers, index=table.index)


def label_cells(table: pd.DataFrame, swept: Sequence[str]) -> dict[str, list[str]]:
    """By header, the cells that say which point, scheme and precoder a row is."""
    columns = [*swept, "scheme", *(["precoder"] if table["precoder"].nunique() > 1 else [])]
    cells = {key_quantity(column).header: list(map(value_text, table[column])) for column in columns}
    return cells | {"Scheme": list(map(presentation(table).label, table["scheme"]))}


def half_widths(table: pd.DataFrame, column: str) -> "pd.Series[float]":
    """The longer side of each interval, so that value ± it covers the interval; NaN without one."""
    sides = table.reindex(columns=[f"{column}_lo", f"{column}_hi"]).astype(float)
    return sides.sub(table[column].astype(float), axis=0).abs().max(axis=1, skipna=False)


def complexity(results: Results) -> pd.DataFrame:
    """Each scheme's size and cost per report, one row per distinct configuration."""
    label = presentation(results.table).label
    rows = [
        [
            label(name),
            str(built["codec"]),
            *("" if built.get(k) is None else f"{built[k]:,.0f}" for k in CODEC_COSTS),
        ]
        for name, configurations in results.run["schemes"].items()
        for built in configurations
    ]
    headers = [key_quantity(column).header for column in CODEC_COSTS]
    return pd.DataFrame(rows, columns=["Scheme", "Codec", *headers]).drop_duplicates()


def applies(table: pd.DataFrame, column: str) -> bool:
    """Whether a column has anything to say that the others do not."""
    if column not in table or table[column].isna().all():
        return False
    values = table[column].dropna().astype(float)
    if column in ("report_loss", "csi_age_ms"):
        return bool(values.any())
    if column == "rate_p5_bps_hz":  # for one user the distribution says more
        return applies(table, "sum_rate_bps_hz")
    if column == "drops":
        return values.nunique() > 1
    if column == "nmse_domain_db" and "nmse_db" in table and PUBLISHED + column not in table:
        return not np.allclose(values, table["nmse_db"][table[column].notna()].astype(float), atol=0.005)
    return True


def _cells(table: pd.DataFrame, column: str, with_interval: bool) -> list[str]:
    text, values = quantity(column, table).text, table[column].astype(float).tolist()
    if with_interval:
        return list(map(text, values, half_widths(table, column).tolist()))
    return list(map(text, values))


def _width(header: str, cells: Sequence[str]) -> int:
    return max(map(len, [*header.replace(" (", "\n(").split("\n"), *cells])) + _GUTTER


def _fit(
    headers: dict[str, str], bare: dict[str, list[str]], full: dict[str, list[str]], room: int, first: str
) -> dict[str, list[str]]:
    """Adds each column or interval, by priority, that still fits in `room` characters."""
    shown: dict[str, list[str]] = {}
    published = [column for column in bare if column.startswith(PUBLISHED)]
    ours = [column.removeprefix(PUBLISHED) for column in published]
    for wanted in [f"{first}±", *ours, *published, *_PRIORITIES, *bare]:
        column, with_interval = wanted.removesuffix("±"), wanted.endswith("±")
        if column not in bare or (column in shown and not with_interval):
            continue
        trial = shown | {column: full[column] if with_interval else bare[column]}
        if not shown or sum(_width(headers[name], cells) for name, cells in trial.items()) <= room:
            shown = trial
    return shown
