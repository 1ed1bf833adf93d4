"""3GPP's table: SGCS per layer by payload, with the gain and the overhead saved against a baseline."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from analysis.baseline_curve import MOST_LOSS, WIDEST_STEP, BaselineCurve, Range, loses_reports
from analysis.paper_tables import CHANNEL, captioned, precision, table_rows
from analysis.points import Where, along_own_sizes, hold, shared_values
from analysis.presentation import presentation
from analysis.quantities import FEEDBACK_SNR, quantity, value_number
from analysis.results import ResultsError
from analysis.sources import Source, chosen, schemes_called
from analysis.tables import applies

LAYERS = ("sgcs", "sgcs_2", "sgcs_3", "sgcs_4")


def sgcs_by_payload(
    source: Source,
    *,
    baseline: str | None = None,
    schemes: Sequence[str] | None = None,
    where: Where | None = None,
) -> pd.DataFrame:
    """For each scheme that sends only bits: the SGCS per layer, its gain and the overhead saved, as text.

    The gain is over the baseline's SGCS at the same payload. The saving is against the payload at which the
    baseline has the same mean SGCS over the layers. Both interpolate between the baseline's best sizes. They
    are ranges where those sizes lie far apart, bounds beyond them, and blank where either side loses more
    than 1 % of its reports. The table's `attrs["caption"]` says how it was made.

    baseline: a scheme, which stands for all its sizes; by default `[report]`'s, or else the best eType II.
    where: values at which to hold swept keys. By default the feedback SNR is held at its highest.
    """
    table, swept, differences = table_rows(source, [*LAYERS, *(where or {})])
    shown = presentation(table)
    digital = [name for name in table["scheme"].unique() if not shown.scheme(name).analog]
    analog = [shown.label(name) for name in chosen(table, schemes)["scheme"].unique() if name not in digital]
    if not len(table := table[table["scheme"].isin(digital)].dropna(subset=["payload_bits", "sgcs"])):
        raise ResultsError("no scheme in these results sends only bits; give one `bits` or `quantizer_bits`")
    asked, _ = hold(table, [], where)
    if differences and CHANNEL in swept and len(channels := asked[CHANNEL].unique()) > 1:
        raise ResultsError(
            f"these folders have different channels, {' and '.join(channels)}, and a gain needs one; "
            f"hold `{CHANNEL}` at one of them, or run all schemes on the same. {' '.join(differences)}"
        )
    if FEEDBACK_SNR in swept:
        where = {FEEDBACK_SNR: max(shared_values(asked, FEEDBACK_SNR), key=value_number), **(where or {})}
    all_rows, held = along_own_sizes(table, swept, "payload_bits", where)
    layers = [column for column in LAYERS if column in all_rows and all_rows[column].notna().any()]
    rival, members = _baseline_sizes(all_rows, baseline)
    curve = BaselineCurve.of_rows(all_rows[all_rows["scheme"].isin(members)], layers)

    lines, rows = [], chosen(all_rows, schemes)
    rows = rows.assign(compared=~rows["scheme"].isin(members) & ~loses_reports(rows))
    for family in shown.families(rows["scheme"].unique().tolist()).values():
        for _, row in rows[rows["scheme"].isin(family)].sort_values("payload_bits", kind="stable").iterrows():
            line = {"Scheme": shown.label(row["scheme"]), "Payload (bits)": f"{row['payload_bits']:.0f}"}
            line |= {f"SGCS (layer {n})": quantity(it, rows).text(row[it]) for n, it in enumerate(layers, 1)}
            if applies(rows, "report_loss"):
                line["Reports lost (%)"] = _percent(row["report_loss"], row["report_loss"])
            lines.append(line | (_against(curve, row, layers) if row["compared"] else {}))
    caption = (
        f"SGCS by payload. The gain is over {rival} at the same payload, and the overhead saved is against "
        f"{rival} at the same {'mean SGCS over the layers' if len(layers) > 1 else 'SGCS'}. Both interpolate "
        "1 − SGCS between its best sizes on logarithmic axes, and are bounds beyond them."
    )
    notes = [*_notes(all_rows, curve, analog), precision(rows, layers), *differences]
    return captioned(lines, caption, held, notes)


def _baseline_sizes(rows: pd.DataFrame, baseline: str | None) -> tuple[str, list[str]]:
    """What the baseline is called, and the schemes that differ from it only in size, by any label."""
    shown, names = presentation(rows), rows["scheme"].unique().tolist()
    usual = [name for name in names if name == shown.baseline]
    best_first = rows.sort_values("sgcs", ascending=False, kind="stable")["scheme"]
    usual += [name for name in best_first if shown.scheme(name).codec == "etype2"]
    if not (found := schemes_called(rows, baseline) if baseline else usual[:1]):
        raise ResultsError(f"these results have no eType II; choose the baseline from {', '.join(names)}")
    kinds = {shown.scheme(name).kind for name in found}
    members = [name for name in names if shown.scheme(name).kind in kinds]
    return " and ".join(shown.families(members)), members


def _against(curve: BaselineCurve, row: "pd.Series[float]", layers: list[str]) -> dict[str, str]:
    """A row's gain on each layer, and the overhead that it saves, in per cent."""
    cells = {}
    for number, column in enumerate(layers, 1):
        least, most = _quotient(row[column], curve.sgcs_at(row["payload_bits"], column))
        header = f"Gain, layer {number} (%)" if len(layers) > 1 else "Gain (%)"
        cells[header] = _percent(least - 1, most - 1, sign="+")
    mean = float(np.mean([row[column] for column in layers]))
    least, most = _quotient(row["payload_bits"], curve.bits_for(mean))
    return cells | {"Overhead saved (%)": _percent(1 - most, 1 - least)}


def _quotient(ours: float, theirs: Range) -> Range:
    """The range of ours / theirs. An end that the baseline's sizes leave open is infinite."""
    least, most = theirs
    return -math.inf if most == math.inf else ours / most, math.inf if least == 0 else ours / least


def _percent(least: float, most: float, sign: str = "-") -> str:
    """A range of shares, such as "5.0", "≥ 5.0" or "5.0 to 9.0"; empty if nothing is known."""
    low, high = (f"{100 * share:{sign}z.1f}" if math.isfinite(share) else "" for share in (least, most))
    if low == high:
        return low
    if low and high:
        return f"{low} to {high}"
    return f"≥ {low}" if low else f"≤ {high}"


def _notes(rows: pd.DataFrame, curve: BaselineCurve, analog: list[str]) -> Iterator[str]:
    if analog:
        yield f"Schemes that send analog values are left out: {', '.join(analog)}."
    bits = curve.sizes["payload_bits"]
    if (bits > WIDEST_STEP * bits.shift()).any():
        yield "Where the baseline's sizes lie far apart, a range runs from one size to the next."
    if loses_reports(rows).any():
        yield f"Nothing is compared where a side loses over {100 * MOST_LOSS:g} % of its reports."
