"""Names in any script are drawn with an installed font. The tests make their own."""

import logging

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from analysis import canvas, fonts

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    files = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    fonts._best_family.cache_clear()
    fonts._report_missing_font.cache_clear()
    yield files
    fonts._best_family.cache_clear()


def make_font(path, truetype):
    """A font in which 本 and 文 are triangles of different heights."""
    glyphs = {}
    for name, height in {".notdef": 100, "ben": 400, "wen": 800}.items():
        pen = TTGlyphPen(None) if truetype else T2CharStringPen(1000, None)
        pen.moveTo((0, 0))
        pen.lineTo((400, height))
        pen.lineTo((800, 0))
        pen.closePath()
        glyphs[name] = pen.glyph() if truetype else pen.getCharString()
    builder = FontBuilder(1000, isTTF=truetype)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord("本"): "ben", ord("文"): "wen"})
    if truetype:
        builder.setupGlyf(glyphs)
    else:
        builder.setupCFF(path.stem, {}, glyphs, {})
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular", "psName": path.stem})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def saved(folder, name, place):
    with canvas.drawing(None) as ax:
        (line,) = ax.plot([0, 1])
        if place == "legend":
            canvas.legend(ax, [(line, f"{name} 1/4")])
        else:
            ax.set_yticks([0], [name])
    canvas.save_figure(ax, *(folder / f"figure.{suffix}" for suffix in ("png", "pdf", "svg")))
    return {suffix: (folder / f"figure.{suffix}").read_bytes() for suffix in ("png", "pdf", "svg")}


@pytest.mark.parametrize(("file", "place"), [("Triangles.ttf", "legend"), ("Wedges.otf", "tick")])
def test_an_installed_font_is_used_in_every_format(tmp_path, installed, caplog, file, place):
    truetype = file.endswith(".ttf")
    installed.append(make_font(tmp_path / file, truetype))
    first, second = saved(tmp_path, "本", place), saved(tmp_path, "文", place)
    assert first["png"] != second["png"]
    assert file[:-4].encode() in first["pdf"] and file[:-4].encode() in first["svg"]
    assert (b"/Type3" in first["pdf"]) != truetype
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_without_a_font_one_line_says_so(tmp_path, caplog):
    saved(tmp_path, "本", "legend")
    saved(tmp_path, "文", "tick")
    (line,) = [record.message for record in caplog.records if record.levelno >= logging.WARNING]
    assert line.startswith("No installed font") and "\n" not in line
