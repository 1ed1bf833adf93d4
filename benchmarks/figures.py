"""`python -m benchmarks.figures` draws the curves that docs/figures/figures.toml lists.

Its runs go into results/, where a finished one is used again until its code, data or weights change.
"""

import argparse
import re
import tomllib
from pathlib import Path
from typing import Any

import analysis
import linksim
from linksim.runner.job import run_study
from linksim.scenario.study import load_study

DOCS = Path(__file__).parents[1] / "docs"
FIGURES = DOCS / "figures"
SIZE_INCHES = (4.8, 3.3)
OVERVIEW_CURVES = ("mmwave-nmse_db", "dense-urban-sgcs")
OVERVIEW_WIDTH, LOOP_HEIGHT, CURVE_HEIGHT = 900, 250, 310


def draw(name: str, entry: dict[str, Any], drops: int | None) -> None:
    """Draws one table of figures.toml. What is not about the run goes to `analysis.plot`."""
    options = {"size": SIZE_INCHES} | entry
    scenario, settings = options.pop("scenario"), options.pop("set", {})
    if drops:
        settings |= {"drops": min(drops, linksim.load(scenario, set=settings).drops or drops)}
    study = load_study(scenario, settings, options.pop("sweep", None), options.pop("only", None))
    folder = run_study(study, None, None, None, "auto")
    analysis.save_figure(analysis.plot(folder, **options), FIGURES / f"{name}.svg")
    print(f"{name}.svg, from {folder}")


def write_overview() -> None:
    """The README's picture: the loop, above two of the curves."""
    half = OVERVIEW_WIDTH // len(OVERVIEW_CURVES)
    parts = [_placed(DOCS / "diagrams/loop.svg", 0, 0, OVERVIEW_WIDTH, LOOP_HEIGHT)]
    for column, name in enumerate(OVERVIEW_CURVES):
        parts.append(_placed(FIGURES / f"{name}.svg", column * half, LOOP_HEIGHT, half, CURVE_HEIGHT))
    size = f'width="{OVERVIEW_WIDTH}" height="{LOOP_HEIGHT + CURVE_HEIGHT}"'
    box = f'viewBox="0 0 {OVERVIEW_WIDTH} {LOOP_HEIGHT + CURVE_HEIGHT}"'
    page = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {box}>\n<rect {size} fill="white"/>\n'
    (FIGURES / "overview.svg").write_text(page + "".join(parts) + "</svg>\n", "utf-8")


def _placed(file: Path, x: int, y: int, width: int, height: int) -> str:
    """A file's `<svg>` element, moved to that place inside another."""
    text = file.read_text("utf-8")
    place = f'x="{x}" y="{y}" width="{width}" height="{height}"'
    return re.sub(r'width="[^"]*" height="[^"]*"', place, text[text.index("<svg") :], count=1)


def main() -> None:
    entries = tomllib.loads((FIGURES / "figures.toml").read_text("utf-8"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks.figures", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FIGURE", help="tables of figures.toml; by default all")
    parser.add_argument("--drops", type=int, help="at most this many drops, for a draft")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(entries):
        parser.error(f"no figure {unknown.pop()}; choose from {', '.join(entries)}")
    for name in arguments.names or entries:
        draw(name, entries[name], arguments.drops)
    write_overview()


if __name__ == "__main__":
    main()
