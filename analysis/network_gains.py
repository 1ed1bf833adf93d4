"""What each scheme gains over eType II in a network: in mean throughput, and at the cell edge."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.points import describe, hold
from analysis.presentation import presentation
from analysis.quantities import Quantity, attach_metrics, metrics
from analysis.results import REFERENCES, Results, ResultsError

THROUGHPUT = "throughput_bps_hz"
MEAN_GAIN, EDGE_GAIN = "throughput_gain_percent", "throughput_p5_gain_percent"
_GAINS = {
    MEAN_GAIN: Quantity("Gain in mean throughput", "%", 1, "Mean gain"),
    EDGE_GAIN: Quantity("Gain of the 5 % user", "%", 1, "5 % gain"),
}
_JACKKNIFE_GROUPS = 20

Users = NDArray[np.float32]
"""Throughputs, [drop, user]; NaN for a user who got no file."""
_STATISTICS: dict[str, Callable[[Users], Any]] = {
    MEAN_GAIN: np.nanmean,
    EDGE_GAIN: lambda users: np.nanquantile(users, 0.05),
}


def is_network(results: Results) -> bool:
    return "network" in results.run["scenario"]


def network_gains(results: Results) -> pd.DataFrame:
    """The results table with each row's gain over the baseline at its point, in per cent.

    The new columns are `baseline`, `throughput_gain_percent` and `throughput_p5_gain_percent`, the last two
    with 95 % intervals. The baseline is the scenario's `report.baseline`, or else the eType II scheme with
    the highest mean throughput at that point, or else the first scheme.
    """
    if not is_network(results):
        raise ResultsError(f"{results.folder} is no network's result; add [network] to its scenario")
    lines = {}
    with results.drops_reader() as read:
        for _, rows in results.table.groupby([*results.swept, "precoder"], sort=False):
            baseline = _baseline(rows)
            theirs = read(baseline)[THROUGHPUT]
            for row in rows.index:
                ours, line = read(row)[THROUGHPUT], {"baseline": rows["scheme"][baseline]}
                for column, statistic in _STATISTICS.items():
                    gain, error = paired_gain_percent(ours, theirs, statistic)
                    line |= {column: gain, f"{column}_lo": gain - error, f"{column}_hi": gain + error}
                lines[row] = line
    table = results.table.assign(**dict(pd.DataFrame.from_dict(lines, orient="index").items()))  # type: ignore[arg-type]
    attach_metrics(table, metrics(results.table) | _GAINS)
    return table


def paired_gain_percent(ours: Users, theirs: Users, statistic: Callable[[Users], Any]) -> tuple[float, float]:
    """By how much a statistic of all users exceeds the baseline's, and half the width of its 95 % interval.

    The interval is the jackknife's: whole drops are left out in turn, the same on both sides.
    """
    from scipy.special import stdtrit

    def gain(drops: NDArray[np.intp]) -> float:
        level = 0 if np.isnan(theirs[drops]).all() else statistic(theirs[drops])
        return float(100 * (statistic(ours[drops]) / level - 1)) if level > 0 else math.nan

    drops = np.arange(min(len(ours), len(theirs)))
    if (groups := min(len(drops), _JACKKNIFE_GROUPS)) < 2:
        return gain(drops), math.nan
    without_each = [gain(drops[drops % groups != group]) for group in range(groups)]
    return gain(drops), float(stdtrit(groups - 1, 0.975) * np.sqrt((groups - 1) * np.var(without_each)))


def gain_table(results: Results) -> pd.DataFrame:
    """Each scheme's overhead and gains at the finding's point, as text."""
    rows, point = hold(network_gains(results), [*results.swept, "precoder"])
    label, described = presentation(rows).label, metrics(rows)
    columns = {"Scheme": rows["scheme"].map(label)}
    for column in ("channel_uses", "report_loss", THROUGHPUT, "throughput_p5_bps_hz"):
        columns[described[column].header] = rows[column].map(described[column].text)
    for column, gain in _GAINS.items():
        columns[gain.header] = rows.apply(_gain_text, axis=1, args=(column,))
    table = pd.DataFrame(columns)
    caption = f"Throughput per user, and its gain over {label(rows['baseline'].iloc[0])} on the same drops."
    table.attrs = {"caption": f"{caption} {describe(point)}." if point else caption}
    return table


def network_finding(results: Results) -> str | None:
    """What the best other scheme gains over the baseline, and at what cost; None if there is no other."""
    rows, point = hold(network_gains(results), [*results.swept, "precoder"])
    shown, baseline = presentation(rows), rows[rows["scheme"] == rows["baseline"]].iloc[0]
    others = rows[~rows["scheme"].isin([*REFERENCES, baseline["scheme"]])].dropna(subset=MEAN_GAIN)
    rivals = others[others["scheme"].isin(shown.rivals(others["scheme"]))]
    if rivals.empty:
        return None
    best = rivals.sort_values(MEAN_GAIN).iloc[-1]
    edge = _gain_text(best, EDGE_GAIN)
    uses = f"{best['channel_uses']:.0f} channel uses"
    return (
        f"{describe(point) or 'In this run'}, the best of the other schemes against "
        f"{shown.label(baseline['scheme'])} is {shown.label(best['scheme'])}: "
        f"{_gain_text(best, MEAN_GAIN)} % in mean throughput"
        + (f" and {edge} % for the 5 % user" if edge else "")
        + (
            f", spending {uses} against {baseline['channel_uses']:.0f}."
            if baseline["channel_uses"] > 0
            else "."
        )
    )


def _gain_text(row: "pd.Series[Any]", column: str) -> str:
    if row["scheme"] == row["baseline"]:
        return ""
    return _GAINS[column].text(row[column], row[f"{column}_hi"] - row[column], sign="+")


def _baseline(rows: pd.DataFrame) -> int:
    """The baseline's row among those of one point."""
    shown = presentation(rows)
    named = rows[rows["scheme"] == shown.baseline]
    etype2 = rows[[shown.scheme(name).codec == "etype2" for name in rows["scheme"]]]
    best_first = etype2.sort_values(THROUGHPUT, ascending=False)
    return int([*named.index, *best_first.index, *rows.index][0])
