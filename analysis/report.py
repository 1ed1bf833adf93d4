"""Writes a result folder's figures, tables and report.html."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis import canvas
from analysis.curves import main_key, plot, plot_distribution
from analysis.headline import finding, ranking_metric
from analysis.markup import numeric_columns, to_latex, to_markdown
from analysis.notes import notes
from analysis.pictures import plot_channels, plot_timeline
from analysis.points import describe, hold, other_than, varying
from analysis.quantities import OVERHEADS, in_sentence, metrics, quantity
from analysis.results import REFERENCES, Results, load
from analysis.tables import applies, complexity, summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATE = "rate_bps_hz"
_TABLE_ROWS = 300
"""The most rows that the page shows; the files hold all."""
_OTHER_KEYS = 3
"""The most swept keys, beside the main one, that get a figure."""


def write_report(folder: str | Path) -> Path:
    """Writes figures/, results.md, results.tex and report.html into a result folder. Returns the report."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    results = load(folder)
    table = summary(results.table, results.swept, width=None)
    (results.folder / "results.md").write_text(to_markdown(table), "utf-8")
    (results.folder / "results.tex").write_text(to_latex(summary(results.table, results.swept)), "utf-8")

    shown, held = results.table, dict[str, Any]()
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
        complexity=complexity(results),
        weights=_weights(results),
        scenario=scenario.read_text("utf-8", "replace") if scenario.is_file() else "",
        numeric_columns=numeric_columns,
    )
    report = results.folder / "report.html"
    report.write_text(page, "utf-8")
    return report


def _write_figures(results: Results) -> list[dict[str, str]]:
    folder = results.folder / "figures"
    folder.mkdir(exist_ok=True)
    figures: list[dict[str, str]] = []
    for section, title, caption, ax in _figures(results):
        name = re.sub(r"[^a-z0-9]+", "_", title.lower())[:80].strip("_")  # a key can hold any scheme's name
        if any(figure["name"] == name for figure in figures):
            name += f"_{len(figures)}"
        canvas.save(ax, folder, name)
        svg = base64.b64encode((folder / f"{name}.svg").read_bytes()).decode()
        figures.append({"section": section, "name": name, "caption": caption, "svg": svg})
    return figures


def _figures(results: Results) -> Iterator[tuple[str, str, str, Axes]]:
    """The section, name, caption and axes of each figure that applies."""
    table = results.table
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
    first = [] if (asked := ranking_metric(results)) == _RATE else filled(main, asked)
    for y in dict.fromkeys([*first, *accuracy, _RATE, *(y for y in more if applies(table, y))]):
        yield curve(section, y, main)
    for x in keys:
        for y in [*filled(x, *first, *accuracy)[:1], _RATE]:
            yield curve(section, y, x)

    section = "Cost and benefit"
    overheads = filled("scheme", *OVERHEADS)
    for x in varying(table, overheads) or overheads[:1]:
        remark = ""
        if table[x].nunique() == 1:
            remark = "All spend the same; sweep a ratio or uplink.channel_uses for curves."
        elif table[x].count() < table[overheads[0]].count():
            remark = "Schemes that send no bits are not shown."
        yield curve(section, _RATE, x, remark)
    by = "precoder" if varying(table, ["precoder"]) else "scheme"
    if filled("scheme", "precoding_gain_db"):
        yield curve(section, "precoding_gain_db", by, "It is the received power over no-csi's.")
    if by == "precoder":
        yield curve(section, _RATE, by)
    caption = "Distribution of the rate over drops and users."
    yield section, "rate distribution", caption, plot_distribution(results)

    if examples := results.examples():
        point = f" ({examples.point})" if examples.point else ""
        caption = f"The true channel and its reconstructions{point}, relative to the true channel's peak."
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
