"""What a run found, in one sentence."""

from typing import Any

import pandas as pd

from analysis.differences import difference
from analysis.points import describe, hold
from analysis.quantities import OVERHEADS, quantity
from analysis.results import REFERENCES, Results

_RATE = "rate_bps_hz"


def finding(results: Results) -> str:
    """Which scheme gives the most rate in the middle of the sweep, by how much, and whether that holds elsewhere.

    A lead is claimed only if the paired 95 % interval excludes zero.
    """
    rows, point = hold(results.table, [*results.swept, "precoder"])
    ranked = rows[~rows["scheme"].isin(REFERENCES)].sort_values(_RATE, ascending=False, kind="stable")
    opening = f"At {describe(point)}, " if point else "In this run, "
    unit = "bit/s/Hz per user" if _has_several_users(rows) else "bit/s/Hz"
    perfect, no_csi = (rows[rows["scheme"] == name].iloc[0] for name in REFERENCES)
    if ranked.empty:
        return f"{opening}perfect CSI gives {perfect[_RATE]:.2f} {unit} and no CSI {no_csi[_RATE]:.2f}."

    best = ranked.iloc[0]
    level = f"{best[_RATE]:.2f} {unit}"
    if perfect[_RATE] > 0:
        level += f" ({100 * best[_RATE] / perfect[_RATE]:.1f} % of perfect CSI's)"
    lead, error = _lead(results, best, no_csi)
    if not lead > error:
        claim = f"no scheme is shown to beat no-csi: the best, {best['scheme']}, gives {level}"
    elif len(ranked) == 1:
        claim = f"{best['scheme']} gives {level}, {quantity(_RATE).text(lead, error)} more than no-csi"
    else:
        second = ranked.iloc[1]
        lead, error = _lead(results, best, second)
        gap = quantity(_RATE).text(lead, error)
        if lead > error:
            claim = f"{best['scheme']} gives the highest rate, {level}, {gap} more than {second['scheme']}"
        else:
            claim = f"{best['scheme']} gives {level} and cannot be told apart from {second['scheme']} ({gap})"
        claim += _costs(best, second)
    return f"{opening}{claim}{_elsewhere(results, best) if len(ranked) > 1 else ''}."


def _has_several_users(rows: pd.DataFrame) -> bool:
    return "sum_rate_bps_hz" in rows and bool(rows["sum_rate_bps_hz"].notna().any())


def _lead(results: Results, row: "pd.Series[Any]", rival: "pd.Series[Any]") -> tuple[float, float]:
    drops, rival_drops = (results.drops(results.table.index.get_loc(r.name)) for r in (row, rival))  # type: ignore[arg-type]
    return difference(drops, rival_drops, _RATE, paired=True)


def _costs(best: "pd.Series[Any]", second: "pd.Series[Any]") -> str:
    """A lead means less if it was bought with a larger report."""
    for column, unit in zip(OVERHEADS, ("channel uses", "bits"), strict=True):
        ours, theirs = best.get(column), second.get(column)
        if pd.notna(ours) and pd.notna(theirs) and ours != theirs:
            return f", with {ours:.0f} {unit} against {theirs:.0f}"
    return ""


def _elsewhere(results: Results, best: "pd.Series[Any]") -> str:
    table = results.table
    rows = table[(table["precoder"] == best["precoder"]) & ~table["scheme"].isin(REFERENCES)]
    own = rows["scheme"] == best["scheme"]
    if own.sum() < 2:
        return ""
    highest = rows.groupby(results.swept)[_RATE].transform("max")
    leads, points = (own & (rows[_RATE] == highest)).sum(), own.sum()
    share = f"{leads} of the {points} points" if leads < points else "every point"
    return f"; {best['scheme']} has the highest mean at {share} of the sweep"
