"""What all figures share: their axes, labels in plain text, the legend and the files."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from analysis.markup import one_line
from analysis.results import ResultsError

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Keywords that keep Matplotlib from reading a user's name as mathematics."""

Size = tuple[float, float]
"""Width and height, in inches."""

# Without dates, equal results give equal files.
_FORMATS: dict[str, dict[str, Any]] = {
    ".pdf": {"metadata": {"CreationDate": None}},
    ".svg": {"metadata": {"Date": None}},
    ".png": {"pil_kwargs": {"compress_level": 3}},
}
_LEAST_COLUMN_INCHES = 0.8
_LEAST_AXES_INCHES = 1.0
"""Of a figure's height, with the labels of the axes."""
_MOST_INCHES = 30


@contextmanager
def drawing(ax: Axes | None, height_inches: float = 2.3, size: Size | None = None) -> Iterator[Axes]:
    """Yields axes to draw on: the user's, with their own settings, or else new ones for one IEEE column.

    The legend makes a new figure higher than `height_inches`. With `size`, it takes its room from the axes.
    """
    from analysis import fonts, paper

    if ax is not None:
        yield ax
        fonts.add_fallback_fonts(ax)
        return
    if size and not all(_LEAST_AXES_INCHES <= side <= _MOST_INCHES for side in size):
        raise ResultsError(f"a figure's width and height are in inches, from 1 to {_MOST_INCHES}; not {size}")
    with paper.settings():
        ax = paper.new_axes(size[0] if size else paper.COLUMN_INCHES, height_inches)
        yield ax
        if size:
            figure = cast(paper.ColumnFigure, ax.figure)
            least = figure.get_figheight() - height_inches + _LEAST_AXES_INCHES
            if size[1] < least:
                raise ResultsError(
                    f"with this legend, the figure needs a height of {math.ceil(10 * least) / 10} inches; "
                    "make it higher or wider, or draw fewer schemes"
                )
            figure.set_figheight(size[1])
        fonts.add_fallback_fonts(ax.figure)


def wrapped(text: str, width: int = 56) -> str:
    """`text` on up to three lines of `width` characters."""
    lines = textwrap.wrap(one_line(text), width)
    return "\n".join(lines[:3]) + ("…" if len(lines) > 3 else "")


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Adds the legend. Our own figure grows to hold it under the axes; in a user's it goes inside them."""
    from analysis import fonts, paper

    handles, names = [handle for handle, _ in entries], [wrapped(name, 44) for _, name in entries]
    blanks = [" "] * len(names)  # Matplotlib would drop a name that starts with an underscore

    def named(box: Legend) -> Legend:
        for text, name in zip(box.get_texts(), names, strict=True):
            text.set(text=name, **PLAIN)
        return box

    if not isinstance(figure := ax.figure, paper.ColumnFigure):
        named(ax.legend(handles, blanks))
        return
    most_columns = max(1, int(figure.get_figwidth() / _LEAST_COLUMN_INCHES))
    for rows in range(math.ceil(len(names) / most_columns), len(names) + 1):
        columns = math.ceil(len(names) / rows)
        box = named(figure.legend(handles, blanks, loc="outside lower center", ncols=columns))
        fonts.add_fallback_fonts(box)
        if columns == 1 or box.get_window_extent().width <= 0.98 * figure.bbox.width:
            break
        box.remove()
    figure.set_figheight(figure.get_figheight() + box.get_window_extent().height / figure.dpi)


def save_figure(ax: Axes, *files: str | Path) -> None:
    """Writes a figure that `analysis` made as PDF, SVG or PNG, by each file's suffix."""
    from analysis import paper

    for file in map(Path, files):
        if file.suffix.lower() not in _FORMATS:
            raise ResultsError(f"cannot write a figure as {file}; end its name with {', '.join(_FORMATS)}")
    figure = cast(paper.ColumnFigure, ax.figure)
    if engine := figure.get_layout_engine():  # laying out once saves two of the three passes for each file
        with paper.settings():
            engine.execute(figure)
        figure.set_layout_engine(None)
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(file, **_FORMATS[file.suffix.lower()])
