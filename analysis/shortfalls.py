"""How far each scheme falls short of perfect CSI, for runs whose curves all crowd just under it."""

from collections.abc import Iterator

import pandas as pd

from analysis.quantities import Quantity, attach_metrics, metrics
from analysis.results import REFERENCES

_SHORTFALLS = {
    "sgcs": Quantity("1 − SGCS", decimals=4),
    "rate_fraction": Quantity("Share of perfect CSI's rate lost", decimals=4),
}
"""By column that is 1 with perfect CSI, what 1 less that column is called."""
_CROWDED_ABOVE, _CROWD = 0.95, 4
"""Curves crowd if this many schemes have a median above that level."""


def crowded_shortfalls(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each crowded column, the name of its shortfall, and the feedback schemes' rows with that added."""
    rows = table[~table["scheme"].isin(REFERENCES)]
    for column, described in _SHORTFALLS.items():
        if column not in rows or (rows[column] >= 1).any():  # a logarithmic axis could not show those
            continue
        if (rows.groupby("scheme")[column].median() > _CROWDED_ABOVE).sum() >= _CROWD:
            name, ends = f"{column}_shortfall", {"": "", "_lo": "_hi", "_hi": "_lo"}
            added = rows.assign(**{name + end: 1 - rows[column + other] for end, other in ends.items()})
            attach_metrics(added, metrics(table) | {name: described})
            yield name, added
