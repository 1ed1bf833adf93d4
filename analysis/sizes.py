"""Keeps a scheme of a fixed size, such as a pretrained model, from appearing at every size of a sweep."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis.presentation import presentation
from analysis.quantities import ratio_text, value_identity

EVERY_RATIO = "schemes.*.ratio"
_SIZE_COLUMNS = {"ratio": "ratio", "bits": "payload_bits"}
"""By a scheme's key, the column that measures what it sets."""


def at_own_ratios(table: pd.DataFrame, swept: Sequence[str]) -> pd.DataFrame:
    """Under a sweep of every scheme's ratio, each row that has a ratio stands once, at that ratio."""
    if EVERY_RATIO not in swept or "ratio" not in table:
        return table
    table = _moved(table, EVERY_RATIO, "ratio", table["ratio"].notna())
    return table.drop_duplicates(["scheme", "precoder", *swept])


def fixed_sizes_as_points(rows: pd.DataFrame, key: str) -> pd.DataFrame:
    """Of curves against a key that sets a size, those whose own size never changes become one point."""
    column = _SIZE_COLUMNS.get(key.rpartition(".")[2], "")
    if not key.startswith("schemes.") or column not in rows:
        return rows
    sizes = rows.groupby("scheme")[column]
    is_fixed = (sizes.transform("nunique") == 1) & (sizes.transform("count") > 1)
    if column == "payload_bits":  # the bits of an analog report are not its size
        is_fixed &= ~rows["scheme"].map(lambda name: presentation(rows).scheme(name).analog).astype(bool)
    return _moved(rows, key, column, is_fixed).drop_duplicates(["scheme", key])


def _moved(table: pd.DataFrame, key: str, column: str, which: "pd.Series[bool]") -> pd.DataFrame:
    """The table, in which some rows have their own `column` as their value of `key`."""
    if not which.any():
        return table
    spellings = {value_identity(value): value for value in table[key].unique().tolist()}
    in_fractions = column == "ratio" and any(isinstance(value, str) for value in spellings.values())

    def spelled(size: float) -> Any:
        size = size if column == "ratio" else round(size)
        return spellings.get(value_identity(size), ratio_text(size) if in_fractions else size)

    values = zip(which, table[column], table[key], strict=True)
    return table.assign(**{key: [spelled(size) if moves else value for moves, size, value in values]})
