"""How each scheme is drawn. Markers tell schemes apart in greyscale; colour and dashes only help."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

# Okabe and Ito's colours, less the yellow, with some of Paul Tol's muted set.
_BLUE, _RED, _GREEN, _ORANGE, _PINK, _SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
_INDIGO, _WINE, _OLIVE, _PINE, _PURPLE, _BROWN = (
    "#332288",
    "#882255",
    "#999933",
    "#117733",
    "#AA4499",
    "#8C613C",
)
_COLOURS = (_BLUE, _RED, _GREEN, _ORANGE, _PINK, _SKY, _INDIGO, _WINE, _OLIVE, _PINE, _PURPLE, _BROWN)
_MARKERS = [(marker, filled) for marker in "os^vD<>PX*" for filled in (True, False)]
_SPARE_MARKERS = [(marker, filled) for marker in "dp" for filled in (True, False)]
"""In print, these look much like a diamond and a circle."""
_DASHES = ("-", "-.")
"""The others are those of `perfect` and `no-csi`."""


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str
    filled: bool = True
    dashes: str = "-"
    marks_lines: bool = True

    @property
    def mark(self) -> tuple[str, bool]:
        return self.marker, self.filled

    @property
    def line(self) -> dict[str, Any]:
        """Keywords for `Axes.plot`, for a curve."""
        return {
            "color": self.colour,
            "linestyle": self.dashes,
            "linewidth": 1.0,
            "marker": self.marker if self.marks_lines else "",
            "markersize": {"*": 6.0, "s": 3.6, "D": 3.4, "o": 4.0, "P": 5.2, "X": 5.2}.get(self.marker, 4.6),
            "markeredgewidth": 0.7,
            "markerfacecolor": self.colour if self.filled else "white",
        }

    @property
    def point(self) -> dict[str, Any]:
        """Keywords for `Axes.plot`, for points that no line joins."""
        return self.line | {"linestyle": "", "marker": self.marker}


_BUILT_IN = {
    "perfect": Style("black", "+", dashes="--", marks_lines=False),
    "no-csi": Style("#555555", "x", dashes=":", marks_lines=False),
    "tslr": Style(_BLUE, "s"),
    "tslr-svd": Style(_INDIGO, "D"),
    "fista-net": Style(_GREEN, "^"),
    "fista": Style(_OLIVE, "^", False, "-."),
    "tval3": Style(_BROWN, "v", False, "-."),
    "ista-net+": Style(_SKY, "v"),
    "csinet": Style(_PINK, "<", False),
    "csinet+": Style(_WINE, ">"),
    "pca": Style(_ORANGE, "X", True, "-."),
    "paths": Style(_RED, "o"),
    "type1": Style(_BROWN, ">", False, "-."),
    "type1-wideband": Style(_BROWN, "<", False, "-."),
    "etype2": Style(_PINE, "p", False, "-."),
    "etype2-1": Style(_SKY, "o", False, "-."),
    "etype2-3": Style(_PINE, "s", False, "-."),
    "etype2-3-predicted": Style(_PINE, "s"),
    "etype2-6": Style(_WINE, "D", False, "-."),
    "etype2-6-predicted": Style(_WINE, "D"),
    "etype2-doppler": Style(_BROWN, "v"),
    "tracking": Style(_PURPLE, "P"),
    "hybrid": Style(_PURPLE, "*"),
    "pursuit": Style(_OLIVE, "X", False),
    "transformer": Style(_BLUE, "<"),
    "srs": Style(_INDIGO, "d", False, ":"),
}


def styles(schemes: Iterable[str]) -> dict[str, Style]:
    """A built-in name has a fixed style, and another the one that its name suggests, unless it is taken."""
    names = set(schemes)
    chosen: dict[str, Style] = {}
    for name, style in _BUILT_IN.items():
        if name in names and all(style.mark != other.mark for other in chosen.values()):
            chosen[name] = style
    for name in sorted(names - chosen.keys()):
        start = zlib.crc32(name.encode(errors="replace"))
        marks = [style.mark for style in chosen.values()]
        shapes, colours = [shape for shape, _ in marks], [style.colour for style in chosen.values()]
        unlike_first = sorted(_rotated(_MARKERS, start), key=lambda mark: shapes.count(mark[0]))
        marker, filled = min([*unlike_first, *_SPARE_MARKERS], key=marks.count)
        dashes = min(_DASHES, key=[style.dashes for style in chosen.values()].count)
        chosen[name] = Style(min(_rotated(_COLOURS, start >> 8), key=colours.count), marker, filled, dashes)
    return chosen


def _rotated(items: Sequence[Any], start: int) -> list[Any]:
    return [*items[start % len(items) :], *items[: start % len(items)]]
