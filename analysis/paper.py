"""A Matplotlib figure for one IEEE column, which needs no pyplot and leaves the user's settings alone."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from analysis.fonts import uses_postscript_outlines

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


@contextmanager
def settings() -> Iterator[None]:
    """Matplotlib's settings for our figures, within the block."""
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        # `analysis.fonts` reports a missing font once, where Matplotlib would for every character and file.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class ColumnFigure(Figure):
    """Saves with our settings, and shows itself in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with settings():
            if uses_postscript_outlines(self):
                mpl.rcParams["pdf.fonttype"] = 3  # the only type in which Matplotlib embeds them correctly
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=160)
        return image.getvalue()


class ColumnAxes(Axes):
    """Shows its figure in a notebook."""

    def _repr_png_(self) -> bytes | None:
        return self.figure._repr_png_() if isinstance(self.figure, ColumnFigure) else None


def new_axes(width_inches: float, height_inches: float) -> Axes:
    """New axes, in a figure of their own."""
    figure = ColumnFigure(figsize=(width_inches, height_inches), layout="constrained")
    FigureCanvasAgg(figure)
    axes: Axes = figure.add_subplot(axes_class=ColumnAxes)
    return axes
