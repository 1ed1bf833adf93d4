"""What a run found, in one sentence."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from analysis.differences import difference
from analysis.network_gains import is_network, network_finding
from analysis.points import describe, hold, ranking_metric
from analysis.presentation import RATE, presentation
from analysis.quantities import better_sign, in_sentence, quantity
from analysis.results import REFERENCES, Results
from analysis.sizes import EVERY_RATIO, at_own_ratios
from analysis.tables import half_widths

Row = dict[Any, Any]
"""A row of the table, with its number as `row`."""


def finding(results: Results) -> str:
    """Which scheme is best at one point of the sweep, by how much, and whether that holds elsewhere.

    The scenario's `[report]` chooses the metric, the point and the rival; by default they are the rate, the
    middle of the sweep and the second best. A lead is claimed only if its 95 % interval excludes zero.
    """
    if (
        is_network(results)
        and presentation(results.table).metric == RATE
        and (found := network_finding(results))
    ):
        return found
    if EVERY_RATIO in results.swept:  # a model of a fixed ratio competes only at that one
        table = at_own_ratios(results.table, results.swept)
        results = replace(results, table=table[table[EVERY_RATIO].isin(results.table[EVERY_RATIO])])
    rows, point = hold(results.table, [*results.swept, "precoder"])
    metric = ranking_metric(results.table, results.swept)
    by_name = {row["scheme"]: row for row in rows.assign(row=rows.index).to_dict("records")}
    scored = [name for name, row in by_name.items() if name not in REFERENCES and pd.notna(row[metric])]
    ranked = [by_name[name] for name in presentation(results.table).rivals(scored)]
    ranked.sort(key=lambda row: -better_sign(metric) * row[metric])
    opening = f"{describe(point) or 'In this run'}, "
    if not ranked:
        perfect, no_csi = (by_name[name] for name in REFERENCES)
        return f"{opening}perfect CSI gives {_amount(results, perfect, RATE)} and no CSI {no_csi[RATE]:.2f}."
    elsewhere = _elsewhere(results, ranked, metric) if len(ranked) > 1 else ""
    return f"{opening}{_claim(results, ranked, by_name, metric)}{elsewhere}."


def lead(results: Results, row: Row, rival: Row, metric: str) -> tuple[float, float]:
    """The metric of `row` less that of `rival`, and half the width of its 95 % interval.

    It is paired drop by drop. A metric that is no mean over drops, such as a percentile, is taken as
    unpaired, which widens the interval.
    """
    described = quantity(metric, results.table)
    value, error = difference(results.drops(row["row"]), results.drops(rival["row"]), described, paired=True)
    if math.isnan(value):
        errors = half_widths(results.table.loc[[row["row"], rival["row"]]], metric)
        return row[metric] - rival[metric], math.hypot(*errors)
    return value, error


def _claim(results: Results, ranked: list[Row], by_name: dict[str, Row], metric: str) -> str:
    """How the best scheme stands against the baseline, or else against the second best."""
    shown, described, sign = presentation(results.table), quantity(metric, results.table), better_sign(metric)
    best, no_csi = ranked[0], by_name["no-csi"]
    name, amount = shown.label(best["scheme"]), _amount(results, best, metric)
    if metric == RATE and (perfect := by_name["perfect"][RATE]) > 0:
        percent = 100 * best[RATE] / perfect
        percent = min(percent, 99.9) if percent < 100 else percent  # never rounded up to 100
        amount += f" ({percent:.1f} % of perfect CSI's)"
    level = amount if metric == RATE else f"{in_sentence(described.name)} {amount}"

    def beats(rival: Row) -> bool:
        value, error = lead(results, best, rival, metric)
        return sign * value > error

    if pd.notna(no_csi[metric]) and not beats(no_csi):
        return f"no scheme is shown to beat no-csi: the best, {name}, gives {level}"
    candidates = [by_name.get(shown.baseline or ""), *ranked[1:], no_csi]
    rival = next((row for row in candidates if row and row is not best and pd.notna(row[metric])), None)
    if rival is None:
        return f"{name} gives {level}"
    value, error = lead(results, best, rival, metric)
    text, other = described.resolving(error).text, shown.label(rival["scheme"])
    if not abs(value) > error:
        claim = f"{name} gives {level}, with no clear lead over {other} ({text(value, error)})"
    else:
        if len(ranked) > 1 and sign * value > 0 and beats(ranked[1]):
            level = f"the {_extreme(metric)} {in_sentence(described.name)}, {amount}"
        gap = f"{text(abs(value), error)} {'more' if value > 0 else 'less'}"
        claim = f"{name} gives {level}, {gap} than {other}"
    return claim + _costs(results, best, rival)


def _amount(results: Results, row: Row, metric: str) -> str:
    """Such as "5.00 bit/s/Hz per user"."""
    described = quantity(metric, results.table)
    number = f"{row[RATE]:.2f}" if metric == RATE else described.text(row[metric])
    per_user = metric in (RATE, "throughput_bps_hz") and pd.notna(row.get("sum_rate_bps_hz"))
    return f"{number} {described.unit}{' per user' * per_user}".strip()


def _extreme(metric: str) -> str:
    return "highest" if better_sign(metric) > 0 else "lowest"


def _costs(results: Results, best: Row, rival: Row) -> str:
    """A lead means less if it was bought with a larger report. Bits compare only digital reports."""
    analog = any(presentation(results.table).scheme(row["scheme"]).analog for row in (best, rival))
    units = {"channel_uses": "channel uses"} | ({} if analog else {"payload_bits": "bits"})
    for column, unit in units.items():
        ours, theirs = best.get(column), rival.get(column)
        if pd.notna(ours) and pd.notna(theirs) and round(ours) != round(theirs):
            return f", spending {ours:.0f} {unit} against {theirs:.0f}"
    return ""


def _elsewhere(results: Results, ranked: list[Row], metric: str) -> str:
    table, best = results.table, ranked[0]
    rows = table[
        (table["precoder"] == best["precoder"]) & table["scheme"].isin([row["scheme"] for row in ranked])
    ]
    own = rows["scheme"] == best["scheme"]
    if own.sum() < 2:
        return ""
    scores = better_sign(metric) * rows[metric]
    highest = scores.groupby([rows[key] for key in results.swept]).transform("max")
    leads, points = (own & (scores == highest)).sum(), own.sum()
    share = f"{leads} of the {points} points" if leads < points else "every point"
    name = presentation(table).label(best["scheme"])
    return f"; {name} has the {_extreme(metric)} mean at {share} of the sweep"
