"""Picks the rows of a sweep that a figure or a sentence is about."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.presentation import RATE, presentation
from analysis.quantities import in_sentence, key_quantity, value_identity, value_text
from analysis.results import REFERENCES, ResultsError

Where = Mapping[str, Any]
"""Values of swept keys, or of `precoder`."""


def varying(table: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    return [key for key in keys if table[key].nunique() > 1]


def other_than(x: str, swept: Sequence[str]) -> list[str]:
    """What a figure against `x` holds still."""
    moving = ("precoder", "downlink.precoders") if x in ("precoder", "downlink.precoders") else (x,)
    return [key for key in [*swept, "precoder"] if key not in moving]


def hold(
    table: pd.DataFrame, keys: Sequence[str], where: Where | None = None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The rows at `where`, and the values that they are held at.

    Each of `keys` that `where` leaves open is held too: at the scenario's `report.at`, or else `precoder` at
    the first one and a swept key at the middle of its sweep. The choice never looks at the results.
    """
    held = {}
    for key, wanted in (where or {}).items():
        require_column(table, key)
        values = table[key].unique().tolist()
        if not (matches := _equal(values, wanted)):
            choices = ", ".join(map(value_text, values[:12]))
            raise ResultsError(f"no results at {key} = {value_text(wanted)}; choose from {choices}")
        table, held[key] = table[table[key] == matches[0]], matches[0]
    for key in keys:
        if table[key].nunique(dropna=False) > 1:
            values = shared_values(table, key)
            chosen = _equal(values, at[key]) if key in (at := presentation(table).at) else []
            held[key] = chosen[0] if chosen else values[0 if key == "precoder" else len(values) // 2]
            table = table[table[key] == held[key]]
    return table, held


def shared_values(table: pd.DataFrame, key: str) -> list[Any]:
    """The values of a key at which most schemes have rows. Several folders may not all have every value."""
    schemes = table.groupby(key, sort=False)["scheme"].nunique()
    return schemes.index[schemes == schemes.max()].tolist()


def _equal(values: Sequence[Any], wanted: Any) -> list[Any]:
    return [value for value in values if value_identity(value) == value_identity(wanted)]


def ranking_metric(table: pd.DataFrame, swept: Sequence[str]) -> str:
    """The scenario's `report.metric`, or the rate if no scheme has a value of it at the finding's point."""
    rows, _ = hold(table, [*swept, "precoder"])
    metric = presentation(rows).metric
    has_values = metric in rows and rows.loc[~rows["scheme"].isin(REFERENCES), metric].notna().any()
    return metric if has_values else RATE


def require_column(table: pd.DataFrame, column: str) -> None:
    if column not in table or table[column].isna().all():
        filled = [c for c in table.dropna(axis=1, how="all").columns if not c.endswith(("_lo", "_hi"))]
        raise ResultsError(f"these results have no {column}; choose from {', '.join(filled)}")


def describe(point: Where) -> str:
    """Such as "At feedback SNR 10 dB, channel.paths = 2, with svd precoding"; empty for no point."""
    parts = []
    for key, value in point.items():
        known, text = key_quantity(key), value_text(value)
        if known.name == key:
            parts.append(f"{key} = {text}")
        elif key != "precoder":
            parts.append(f"{in_sentence(known.name)} {text} {known.unit}".strip())
    place = f"At {', '.join(parts)}" if parts else ""
    if "precoder" not in point:
        return place
    return f"{place + ', with' if place else 'With'} {point['precoder']} precoding"


def along_own_sizes(
    table: pd.DataFrame, swept: Sequence[str], size: str, where: Where | None, free: Sequence[str] = ()
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Each scheme's rows along the key that sets its own `size` column, with all else held but `free`."""
    table, held = hold(table, [], where)
    own = {name: overhead_key(rows, swept, size) for name, rows in table.groupby("scheme", sort=False)}
    # There is nothing to hold of a key that has one value in each scheme, such as pretrained models' ratio.
    settled = [
        k for k in swept if k.startswith("schemes") and table.groupby("scheme")[k].nunique().max() == 1
    ]
    keys = [key for key in swept if key not in (*free, *settled)]
    table, common = hold(table, [key for key in [*keys, "precoder"] if key not in own.values()])
    parts = [
        hold(rows, [key for key in keys if key != own[name]])[0]
        for name, rows in table.groupby("scheme", sort=False)
    ]
    return pd.concat(parts), held | common


def overhead_key(rows: pd.DataFrame, swept: Sequence[str], overhead: str) -> str | None:
    """The swept key that sets how much one scheme's `rows` spend, if there is one.

    A key of the channel does not count: a larger array costs more, but it is another problem.
    """
    for key in swept:
        if key.startswith("schemes") or key == "uplink.channel_uses":
            others = [other for other in ["precoder", *swept] if other != key]
            if rows.groupby(others)[overhead].nunique().max() > 1:
                return key
    return None
