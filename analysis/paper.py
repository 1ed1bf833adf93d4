"""A Matplotlib figure for one IEEE column, which needs no pyplot and leaves the user's settings alone."""

from contextlib import AbstractContextManager
from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

COLUMN_INCHES = 3.5
_SETTINGS: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # both ship with Matplotlib; the first looks like Times
    "font.size": 9,
    "text.usetex": False,
    "mathtext.fontset": "stix",
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.88",
    "grid.linewidth": 0.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 2.4,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.25,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.3,
    **{f"{axis}tick.labelsize": 8 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    "savefig.dpi": 300,
    "savefig.bbox": "standard",
    "pdf.fonttype": 42,  # IEEE's PDF check refuses Type 3 fonts
    "svg.fonttype": "path",
    "svg.hashsalt": "linksim",
}


def settings() -> AbstractContextManager[None]:
    return mpl.rc_context(_SETTINGS)


class ColumnFigure(Figure):
    """Saves with our settings, and shows itself in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with settings():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=160)
        return image.getvalue()


class ColumnAxes(Axes):
    """Shows its figure in a notebook."""

    def _repr_png_(self) -> bytes | None:
        return self.figure._repr_png_() if isinstance(self.figure, ColumnFigure) else None


def column_axes(height_inches: float) -> Axes:
    figure = ColumnFigure(figsize=(COLUMN_INCHES, height_inches), layout="constrained")
    FigureCanvasAgg(figure)
    axes: Axes = figure.add_subplot(axes_class=ColumnAxes)
    return axes
