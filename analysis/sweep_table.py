"""A figure's curves as a table: one metric, with a line for each scheme and a column for each swept value."""

import math
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis.curves import main_key
from analysis.paper_tables import captioned, precision, table_rows
from analysis.points import Where, hold, other_than, ranking_metric, require_column
from analysis.presentation import presentation
from analysis.quantities import in_sentence, key_quantity, quantity, value_number, value_text
from analysis.results import REFERENCES, ResultsError
from analysis.sources import Source, chosen


def metric_by_sweep(
    source: Source,
    *,
    metric: str | None = None,
    schemes: Sequence[str] | None = None,
    where: Where | None = None,
) -> pd.DataFrame:
    """For each scheme, analog or digital: a metric at each value of one swept key, as text.

    The key is the feedback SNR, or else the first swept key that `where` leaves open. Other keys are held as
    in `plot`. The table's `attrs["caption"]` says how it was made.

    metric: a column; by default the scenario's `report.metric`.
    schemes: the lines, in order; by default all but `perfect` and `no-csi`.
    """
    table, swept, differences = table_rows(source, [name for name in (metric, *(where or {})) if name])
    metric = metric or ranking_metric(table, swept)
    require_column(table, metric)
    if not pd.api.types.is_numeric_dtype(table[metric]):
        raise ResultsError(f"{metric} is not a column of numbers")
    key = main_key(table, [key for key in swept if key not in (where or {})])
    if key not in swept:
        raise ResultsError("this table needs a swept key that is not held, and these results have none")
    table = table[~table["scheme"].isin(REFERENCES)] if schemes is None else chosen(table, schemes)
    rows, held = hold(table, other_than(key, swept), where)
    require_column(rows, metric)

    described, across, label = quantity(metric, rows), key_quantity(key), presentation(rows).label
    values = sorted(rows[key].dropna().unique().tolist(), key=value_number)
    lines = []
    for name, own in rows.groupby("scheme", sort=False):
        measured = dict(zip(own[key], own[metric], strict=True))
        cells = {
            _header(value, across.unit): described.text(measured.get(value, math.nan)) for value in values
        }
        lines.append({"Scheme": label(str(name))} | cells)
    caption = f"{described.label} by {in_sentence(across.name)}."
    if "precoder" in held:
        caption += f" The precoder is {held['precoder']}."
    return captioned(lines, caption, held, [precision(rows, [metric]), *differences])


def _header(value: Any, unit: str) -> str:
    """Such as "−5 dB", with a minus sign in place of the hyphen."""
    return re.sub("^-", "−", f"{value_text(value)} {unit}".strip())
