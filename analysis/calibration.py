"""The table and the figure of the cell models' calibration."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from analysis import canvas
from analysis.styles import styles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TITLES = {"coupling_gain_db": "Coupling gain", "geometry_sinr_db": "Geometry SINR"}
TOLERANCE_DB = 1


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """A row of text for each curve. table: as `linksim.api.calibrate` returns it."""
    rows = []
    for (quantity, case), curve in table.groupby(["quantity", "case"], sort=False):
        value_db = curve.set_index("percentile")["value_db"]
        row = {"case": case, "quantity": TITLES[str(quantity)]}
        row |= {f"{percent} % (dB)": f"{value_db[percent]:.1f}" for percent in (5, 50, 95)}
        if "difference_db" in curve:
            row["furthest from the reference (dB)"] = f"{max(curve['difference_db'], key=abs):+.2f}"
        rows.append(row)
    return pd.DataFrame(rows)


def figures(table: pd.DataFrame) -> Iterator[tuple[str, Axes]]:
    """Each figure with its file's name: the distributions, and their distance from the reference."""
    style = styles(table["case"])
    for quantity, title in TITLES.items():
        curves = table[table["quantity"] == quantity].groupby("case", sort=False)
        for column in table.columns.intersection(["value_db", "difference_db"]):
            with canvas.drawing(None) as ax:
                lines = [
                    (ax.plot(curve[column], curve["percentile"], **style[str(case)].line)[0], str(case))
                    for case, curve in curves
                ]
                ax.set(xlabel=f"{title} (dB)", ylabel="Percentile of the users", ylim=(0, 100))
                if column == "difference_db":
                    ax.axvspan(-TOLERANCE_DB, TOLERANCE_DB, color="0.94", zorder=0)
                    ax.set_xlabel(f"{title} less the companies' median (dB)")
                ax.grid()
                canvas.legend(ax, lines)
            yield f"calibration-{quantity}" + ("-difference" if column == "difference_db" else ""), ax
