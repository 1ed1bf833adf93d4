"""The two tables that papers on CSI feedback print: NMSE by ratio, and 3GPP's SGCS by payload.

Each is a table of text for `to_latex` and `to_markdown`. Its `attrs["caption"]` says how it was made.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.points import Where, along_own_sizes, describe, require_column, varying
from analysis.presentation import presentation
from analysis.quantities import (
    CODEC_COSTS,
    PUBLISHED,
    Quantity,
    in_sentence,
    key_quantity,
    quantity,
    ratio_text,
    value_text,
)
from analysis.results import ResultsError
from analysis.sources import Source, chosen, gathered, schemes_called
from analysis.tables import applies, half_widths

LAYERS = ("sgcs", "sgcs_2", "sgcs_3", "sgcs_4")
_MOST_COLUMNS = 7
"""A swept key with more values than this is held, and not given a column for each."""


def nmse_by_ratio(
    source: Source,
    *,
    metric: str | None = None,
    schemes: Sequence[str] | None = None,
    where: Where | None = None,
) -> pd.DataFrame:
    """For each compression ratio and scheme: parameters, multiply-accumulates (MACC) and NMSE.

    One swept key that `where` leaves open, such as the environment, gets a column for each of its values.
    metric: by default the NMSE column that `[published]` or `[report]` names, or else `nmse_db`.
    """
    table, swept = gathered(source, [metric or "nmse_db", *(where or {})])
    table = chosen(table, schemes)
    published = [column.removeprefix(PUBLISHED) for column in table.columns if column.startswith(PUBLISHED)]
    usual = [*published, presentation(table).metric, "nmse_db"]
    metric = metric or next(column for column in usual if column.startswith("nmse"))
    require_column(table, metric)
    if "ratio" not in table:
        raise ResultsError("these results were written without their compression ratios; run them again")
    if not len(table := table.dropna(subset=["ratio", metric])):
        raise ResultsError(f"no scheme in these results has both a compression ratio and {metric}")

    open_keys = [key for key in varying(table, swept) if key not in (where or {})]
    across = [
        key for key in open_keys if not key.startswith("schemes") and table[key].nunique() <= _MOST_COLUMNS
    ][:1]
    rows, held = along_own_sizes(table, swept, "ratio", where, free=across)
    described, label = quantity(metric, rows), presentation(rows).label
    lines = []
    for ratio in sorted(rows["ratio"].unique(), reverse=True):
        for name, own in rows[rows["ratio"] == ratio].groupby("scheme", sort=False):
            line = {"Ratio": ratio_text(ratio), "Scheme": label(str(name))}
            for column in CODEC_COSTS:
                counts = own[column].dropna().unique()
                line[key_quantity(column).header] = " / ".join(f"{count:,.0f}" for count in counts)
            for _, row in own.iterrows():
                line |= _scores(row, metric, described, across)
            lines.append(line)
    columns = "".join(f", with a column for each {in_sentence(key_quantity(key).name)}" for key in across)
    caption = f"{described.name} by compression ratio{columns}. MACC are per report."
    return _captioned(lines, caption, held, _precision(rows, [metric]))


def sgcs_by_payload(
    source: Source,
    *,
    baseline: str | None = None,
    schemes: Sequence[str] | None = None,
    where: Where | None = None,
) -> pd.DataFrame:
    """For each scheme that sends only bits: the SGCS per layer, its gain and the overhead that it saves.

    The gain is over the baseline's SGCS at the same payload. The saving is against the payload at which the
    baseline has the same mean SGCS over the layers. Both interpolate linearly between the baseline's best
    sizes, and are bounds beyond them.

    baseline: a scheme, which stands for all its sizes; by default `[report]`'s, or else the best eType II.
    """
    table, swept = gathered(source, [*LAYERS, *(where or {})])
    shown = presentation(table)
    digital = [name for name in table["scheme"].unique() if not shown.scheme(name).analog]
    if not len(table := table[table["scheme"].isin(digital)].dropna(subset=["payload_bits", "sgcs"])):
        raise ResultsError("no scheme in these results sends only bits; give one `bits` or `quantizer_bits`")
    rows, held = along_own_sizes(table, swept, "payload_bits", where)
    layers = [column for column in LAYERS if column in rows and rows[column].notna().any()]
    rival, members = _baseline_family(rows, baseline)
    reference = _best_sizes(rows[rows["scheme"].isin(members)], layers)

    lines, rows = [], chosen(rows, schemes)
    for family in shown.families(rows["scheme"].unique().tolist()).values():
        for _, row in rows[rows["scheme"].isin(family)].sort_values("payload_bits", kind="stable").iterrows():
            line = {"Scheme": shown.label(row["scheme"]), "Payload (bits)": f"{row['payload_bits']:.0f}"}
            line |= {f"SGCS (layer {n})": quantity(it, rows).text(row[it]) for n, it in enumerate(layers, 1)}
            if applies(rows, "report_loss"):
                line["Reports lost (%)"] = _percent(row["report_loss"], bound=0)
            lines.append(line | ({} if row["scheme"] in members else _against(reference, row, layers)))
    caption = (
        f"SGCS by payload. The gain is over {rival} at the same payload, and the overhead saved is against "
        f"{rival} at the same {'mean SGCS over the layers' if len(layers) > 1 else 'SGCS'}. Both interpolate "
        "linearly between its best sizes, and are bounds beyond them."
    )
    return _captioned(lines, caption, held, _precision(rows, layers))


def _scores(row: "pd.Series[Any]", metric: str, described: Quantity, across: list[str]) -> dict[str, str]:
    """By header, a row's value and the published one. The header names the row's value of `across`."""
    place = "".join(_place(key, row[key]) for key in across)
    values = {
        described.short or described.name: row[metric],
        "Published": row.get(PUBLISHED + metric, np.nan),
    }
    return {
        Quantity(name, (described.unit + place).lstrip(", ")).header: described.text(it)
        for name, it in values.items()
    }


def _place(key: str, value: Any) -> str:
    """Such as ", at 10 dB" or ", indoor"."""
    unit = key_quantity(key).unit
    return f", at {value_text(value)} {unit}" if unit else f", {value_text(value)}"


def _baseline_family(rows: pd.DataFrame, baseline: str | None) -> tuple[str, list[str]]:
    """What the baseline is called, and the schemes that are its sizes."""
    shown, names = presentation(rows), rows["scheme"].unique().tolist()
    usual = [name for name in names if name == shown.baseline]
    best_first = rows.sort_values("sgcs", ascending=False, kind="stable")["scheme"]
    usual += [name for name in best_first if shown.scheme(name).codec == "etype2"]
    if not (found := schemes_called(rows, baseline) if baseline else usual):
        raise ResultsError(f"these results have no eType II; choose the baseline from {', '.join(names)}")
    return next(family for family in shown.families(names).items() if found[0] in family[1])


def _best_sizes(rows: pd.DataFrame, layers: list[str]) -> pd.DataFrame:
    """By rising payload, the rows whose mean SGCS, added as `mean`, beats that of every smaller report."""
    rows = rows.assign(mean=rows[layers].mean(axis=1, skipna=False)).fillna({"mean": -np.inf})
    rows = rows.sort_values(["payload_bits", "mean"], ascending=[True, False])
    return rows[~(rows["mean"] <= rows["mean"].cummax().shift())]


def _against(reference: pd.DataFrame, row: "pd.Series[float]", layers: list[str]) -> dict[str, str]:
    """A row's gain on each layer, and the overhead that it saves, in per cent."""
    payloads, bits = reference["payload_bits"].to_numpy(float), row["payload_bits"]
    cells = {}
    for number, column in enumerate(layers, 1):
        theirs, side = _interpolated(bits, payloads, reference[column].to_numpy(float))
        header = f"Gain, layer {number} (%)" if len(layers) > 1 else "Gain (%)"
        cells[header] = _percent(row[column] / theirs - 1, bound=-side, sign="+")
    mean = float(np.mean([row[column] for column in layers]))
    needed, side = _interpolated(mean, reference["mean"].to_numpy(float), payloads)
    return cells | {"Overhead saved (%)": _percent(1 - bits / needed, bound=side)}


def _interpolated(x: float, xs: NDArray[np.float64], ys: NDArray[np.float64]) -> tuple[float, int]:
    """y at x, and −1 or 1 if x lies below or above all of the rising `xs`, where y is the nearest known."""
    if not np.isfinite(xs).all():
        return np.nan, 0
    return float(np.interp(x, xs, ys)), int(x > xs[-1]) - int(x < xs[0])


def _percent(share: float, bound: int, sign: str = "-") -> str:
    """bound: 1 if the true share is at least this one, and −1 if it is at most."""
    relation = {1: "≥ ", -1: "≤ ", 0: ""}[bound]
    return f"{relation}{100 * share:{sign}z.1f}" if np.isfinite(share) else ""


def _precision(rows: pd.DataFrame, columns: Sequence[str]) -> str:
    widest = pd.concat([half_widths(rows, column) for column in columns]).max()
    described = quantity(columns[0], rows).resolving(widest)
    amount = f"{described.text(widest)} {described.unit}".strip()
    return (
        f"The 95 % intervals of the {in_sentence(described.name)} are within ±{amount}." if widest > 0 else ""
    )


def _captioned(lines: list[dict[str, str]], caption: str, held: Where, precision: str) -> pd.DataFrame:
    text = pd.DataFrame(lines).fillna("")
    text = text.loc[:, (text != "").any()]
    point = describe({key: value for key, value in held.items() if key != "precoder"})
    text.attrs["caption"] = " ".join(filter(None, [caption, point and f"{point}.", precision]))
    return text
