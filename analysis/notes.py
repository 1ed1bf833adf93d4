"""What a reader must be told before trusting a run's numbers."""

from collections.abc import Iterator

import pandas as pd

from analysis.points import ranking_metric
from analysis.presentation import presentation
from analysis.results import Results

FLOOR_MARGIN_DB = 3.0
NEGLIGIBLE_FLOOR_DB = -60.0
"""Below this, the error outside the taps is rounding."""


def notes(results: Results) -> list[str]:
    """One sentence or two for each thing that could be misread."""
    published = results.run["scenario"].get("published")
    source = [f"Published values: {published['source']}"] if published else []
    return [*source, *_unmet(results), *_floors(results.table), *_above_perfect(results.table)]


def _unmet(results: Results) -> Iterator[str]:
    """What the scenario's `[report]` asks for and the run does not have."""
    asked = presentation(results.table)
    if ranking_metric(results.table, results.swept) != asked.metric:
        yield f"No scheme has a value of {asked.metric}, so the finding is about the rate."
    if asked.baseline and asked.baseline not in set(results.table["scheme"]):
        yield f"The baseline, {asked.baseline}, was not run."


def _floors(table: pd.DataFrame) -> Iterator[str]:
    if "nmse_floor_db" not in table:
        return
    label = presentation(table).label
    floor_db = table["nmse_floor_db"]
    limited = table[(table["nmse_db"] - floor_db < FLOOR_MARGIN_DB) & (floor_db > NEGLIGIBLE_FLOOR_DB)]
    for scheme, rows in limited.groupby("scheme", sort=False):
        best, total = rows.sort_values("nmse_db").iloc[0], (table["scheme"] == scheme).sum()
        where = f" in {len(rows)} of its {total} rows" if total > 1 else ""
        yield (
            f"{label(str(scheme))} is within {FLOOR_MARGIN_DB:g} dB of its floor{where}: its NMSE reaches "
            f"{best['nmse_db']:.1f} dB, and {best['nmse_floor_db']:.1f} dB lies outside the delay taps "
            "that it keeps. Better feedback cannot lower that, but more taps can."
        )


def _above_perfect(table: pd.DataFrame) -> Iterator[str]:
    in_network = "resource_use" in table and table["resource_use"].notna().any()
    if "rate_fraction" not in table or in_network:  # a network's schemes share out their rate differently
        return
    # The finding rounds to 0.1 %, so anything that it shows as above 100 % is explained.
    above = table[table["rate_fraction"] > 1.0005]
    for precoder, rows in above.groupby("precoder", sort=False):
        if precoder in ("zf", "rzf"):
            cause = "wastes power on nulling users whose channels are nearly parallel"
        elif rows["sum_rate_bps_hz"].notna().any():
            cause = "ignores the interference between users, of which coarser CSI can cause less"
        else:
            cause = "does not maximise the rate over a subband's tones and layers"
        names = ", ".join(map(presentation(table).label, rows["scheme"].unique()))
        yield (
            f"With {precoder}, the rate of {names} can exceed perfect CSI's. "
            f"perfect is no upper bound: it feeds the true channel to the same precoder, which {cause}."
        )
