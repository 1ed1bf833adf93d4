"""Writes a result folder's figures, tables and report.html."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis import canvas
from analysis.curves import main_key, plot, plot_distribution
from analysis.headline import finding
from analysis.markup import numeric_columns, save_table, to_latex, to_markdown
from analysis.network_figures import network_figures
from analysis.network_gains import gain_table, is_network
from analysis.nmse_table import nmse_by_ratio
from analysis.notes import notes
from analysis.pictures import plot_channels, plot_timeline
from analysis.points import describe, hold, other_than, ranking_metric, varying
from analysis.presentation import RATE, presentation
from analysis.quantities import OVERHEADS, in_sentence, metrics, quantity
from analysis.results import REFERENCES, Results, ResultsError, load
from analysis.sgcs_table import sgcs_by_payload
from analysis.shortfalls import crowded_shortfalls
from analysis.sizes import at_own_ratios
from analysis.tables import applies, complexity, summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_TABLE_ROWS = 300
"""The most rows that the page shows; the files hold all."""
_OTHER_KEYS = 3
"""The most swept keys, beside the main one, that get a figure."""


def write_report(folder: str | Path) -> Path:
    """Writes figures/, tables/, results.md, results.tex and report.html into a folder. Returns the last."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    results = load(folder)
    table = summary(results.table, results.swept, width=None)
    (results.folder / "results.md").write_text(to_markdown(table), "utf-8")
    (results.folder / "results.tex").write_text(to_latex(summary(results.table, results.swept)), "utf-8")

    shown, held = at_own_ratios(results.table, results.swept), dict[str, Any]()
    if len(shown) > _TABLE_ROWS:
        main = main_key(shown, results.swept)
        shown, held = hold(shown, other_than(main, results.swept))
    scenario = results.folder / "scenario.toml"
    environment = Environment(
        loader=PackageLoader("analysis", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        run=results.run,
        finding=finding(results),
        notes=notes(results),
        drops=sorted({int(results.table["drops"].min()), int(results.table["drops"].max())}),
        figures=_write_figures(results),
        table=table.loc[shown.index[:_TABLE_ROWS]],
        table_rows=len(table),
        table_point=describe(held),
        paper_tables=_write_paper_tables(results),
        complexity=complexity(results),
        weights=_weights(results),
        scenario=scenario.read_text("utf-8", "replace") if scenario.is_file() else "",
        numeric_columns=numeric_columns,
    )
    report = results.folder / "report.html"
    report.write_text(page, "utf-8")
    return report


def _write_paper_tables(results: Results) -> dict[str, pd.DataFrame]:
    """By file name, those of the papers' tables that apply. Each is written as LaTeX and Markdown."""
    tables = {}
    for make in (gain_table,) if is_network(results) else (nmse_by_ratio, sgcs_by_payload):
        with suppress(ResultsError):  # no scheme has a ratio, or none is eType II
            tables[make.__name__] = make(results)
    for name, table in tables.items():
        for suffix in ("tex", "md"):
            save_table(table, results.folder / "tables" / f"{name}.{suffix}")
    return tables


def _write_figures(results: Results) -> list[dict[str, str]]:
    folder = results.folder / "figures"
    folder.mkdir(exist_ok=True)
    figures: list[dict[str, str]] = []
    for section, title, caption, ax in _figures(results):
        name = re.sub(r"[^a-z0-9]+", "_", title.lower())[:80].strip("_")  # a key can hold any scheme's name
        if any(figure["name"] == name for figure in figures):
            name += f"_{len(figures)}"
        canvas.save_figure(ax, *(folder / f"{name}.{suffix}" for suffix in ("png", "pdf", "svg")))
        svg = base64.b64encode((folder / f"{name}.svg").read_bytes()).decode()
        figures.append({"section": section, "name": name, "caption": caption, "svg": svg})
    return figures


def _figures(results: Results) -> Iterator[tuple[str, str, str, Axes]]:
    """The section, name, caption and axes of each figure that applies."""
    if is_network(results):
        yield from network_figures(results)
    table = at_own_ratios(results.table, results.swept)
    main = main_key(table, results.swept)
    keys = [key for key in varying(table, results.swept) if key != main][:_OTHER_KEYS]

    def filled(x: str, *columns: str) -> list[str]:
        """The columns in which a feedback scheme has a value, on the rows that are drawn against `x`."""
        rows, _ = hold(table, other_than(x, results.swept))
        rows = rows[~rows["scheme"].isin(REFERENCES)]
        return [column for column in columns if column in rows and rows[column].abs().lt(float("inf")).any()]

    def curve(section: str, y: str, x: str, remark: str = "") -> tuple[str, str, str, Axes]:
        against = "by" if x in ("scheme", "precoder") else "against"
        caption = f"{quantity(y, table).name} {against} {in_sentence(quantity(x, table).name)}. {remark}"
        return section, f"{y} vs {x}", caption.strip(), plot(results, y, x)

    section = "Across the sweep" if main != "scheme" else "Scheme by scheme"
    accuracy = [y for y in filled(main, "nmse_db", "nmse_domain_db", "sgcs", "sgcs_2") if applies(table, y)]
    more = filled(main, *(y for y, metric in metrics(table).items() if metric.plotted and y not in accuracy))
    first = [] if (asked := ranking_metric(table, results.swept)) == RATE else filled(main, asked)
    for y in dict.fromkeys([*first, *accuracy, RATE, *(y for y in more if applies(table, y))]):
        yield curve(section, y, main)
    if main == "downlink.snr_db" and filled(main, "rate_fraction"):  # the rates themselves rise as one
        yield curve(section, "rate_fraction", main)
    if main != "scheme":
        for y, shortfalls in crowded_shortfalls(table):
            caption = f"{quantity(y, shortfalls).name}, on a scale that separates the best schemes."
            yield section, f"{y} vs {main}", caption, plot(shortfalls, y, main, log_y=True)
    for x in keys:
        for y in [*filled(x, *first, *accuracy)[:1], RATE]:
            yield curve(section, y, x)

    section = "Cost and benefit"
    digital = table[[not presentation(table).scheme(name).analog for name in table["scheme"]]]
    overheads = [x for x in filled("scheme", *OVERHEADS) if x != "payload_bits" or applies(digital, x)]
    for x in varying(table, overheads) or overheads[:1]:
        remark = ""
        if table[x].nunique() == 1:
            remark = "All spend the same; sweep a ratio or uplink.channel_uses for curves."
        elif x == "payload_bits" and len(digital) < len(table):
            remark = "Schemes that send analog values are not shown."
        drawn = digital if x == "payload_bits" else table
        for y in [*(y for y in first if applies(drawn.dropna(subset=[x]), y)), RATE]:
            yield curve(section, y, x, remark)
    by = "precoder" if varying(table, ["precoder"]) else "scheme"
    if filled("scheme", "precoding_gain_db"):
        yield curve(section, "precoding_gain_db", by, "It is the received power over no-csi's.")
    if by == "precoder":
        yield curve(section, RATE, by)
    caption = "Distribution of the rate over drops and users."
    yield section, "rate distribution", caption, plot_distribution(results)

    if results.examples():
        points = results.table[results.swept].drop_duplicates().to_dict("records") or [{}]
        place = describe({str(key): value for key, value in points[len(points) // 2].items()})
        caption = "The true channel and its reconstructions, relative to the true channel's peak."
        caption += f" {place}." if place else ""
        yield "One drop", "channels", caption, plot_channels(results)
    if (trace := results.trace()) is not None and (trace["event"] == "report").any():
        caption = "The first slots of the first drop, at the first point."
        yield "One drop", "timeline", caption, plot_timeline(results)


def _weights(results: Results) -> list[dict[str, str]]:
    """The hash and the card of each distinct set of weights."""
    found = [
        {
            "scheme": name,
            "sha256": built["weights_sha256"],
            "card": json.dumps(built.get("weights_card"), indent=1, ensure_ascii=False),
        }
        for name, configurations in results.run["schemes"].items()
        for built in configurations
        if built.get("weights_sha256")
    ]
    return list({(entry["scheme"], entry["sha256"]): entry for entry in found}.values())
