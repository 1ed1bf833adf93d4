"""Tables of text as LaTeX and Markdown, in which every name stays plain text."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from analysis import latex
from analysis.results import ResultsError

_NUMBER = re.compile(r"(([≤≥] |not by )?[-+]?([\d,.]+|inf)( ± [\d.]+| to [-+]?[\d.]+)?)?", re.ASCII)
_ROWS_ON_A_PAGE = 50


def one_line(text: str) -> str:
    """`text` with spaces in place of line breaks and other control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def numeric_columns(table: pd.DataFrame) -> list[bool]:
    """Which columns hold numbers only, and so are aligned right."""
    return [name != "Scheme" and all(map(_NUMBER.fullmatch, cells.unique())) for name, cells in table.items()]


def to_markdown(table: pd.DataFrame) -> str:
    """A table of text, such as `summary`'s, as a pipe table."""
    numeric = numeric_columns(table)
    header = [_markdown_text(name) for name in table.columns]
    rule = ["--:" if right else ":--" for right in numeric]
    rows = [header, rule, *_rows(table, numeric, str, _markdown_text)]
    caption = f"\n{_markdown_text(table.attrs['caption'])}\n" if "caption" in table.attrs else ""
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + caption


def to_latex(table: pd.DataFrame) -> str:
    """A table of text, such as `summary`'s, as a booktabs `tabular`, or `longtable` if it passes a page."""
    numeric = numeric_columns(table)
    long = len(table) > _ROWS_ON_A_PAGE
    environment = "longtable" if long else "tabular"
    headers = [name.partition(" (") for name in table.columns]
    names = [_latex_text(name) for name, _, _ in headers]
    units = [_latex_text(bracket.strip() + unit) for _, bracket, unit in headers]

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    lines = [
        rf"\begin{{{environment}}}{{{''.join('r' if right else 'l' for right in numeric)}}}",
        r"\toprule",
        line(names),
        *([line(units)] if any(units) else []),
        r"\midrule" + (r" \endhead" if long else ""),
        *map(line, _rows(table, numeric, _latex_number, _latex_text)),
        r"\bottomrule",
        rf"\end{{{environment}}}",
    ]
    head = [r"% Needs \usepackage{booktabs" + (",longtable}" if long else "}")]
    if caption := table.attrs.get("caption"):
        head.append(rf"% \caption{{{_latex_text(caption)}}}")
    if any(latex.OTHER_CHARACTER in line for line in lines):
        head.append(latex.OTHER_CHARACTER_DEFINITION)
    return "\n".join([*head, *lines]) + "\n"


def save_table(table: pd.DataFrame, file: str | Path) -> None:
    """Writes a table of text as LaTeX or Markdown, by the file's suffix."""
    path, writers = Path(file), {".tex": to_latex, ".md": to_markdown}
    if path.suffix.lower() not in writers:
        raise ResultsError(f"cannot write a table as {path}; end its name with {' or '.join(writers)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(writers[path.suffix.lower()](table), "utf-8")


def _rows(
    table: pd.DataFrame, numeric: list[bool], number: Callable[[str], str], text: Callable[[str], str]
) -> list[list[str]]:
    columns = []
    for right, (_, cells) in zip(numeric, table.items(), strict=True):
        written = {cell: (number if right else text)(cell) for cell in cells.unique()}
        columns.append([written[cell] for cell in cells.tolist()])
    return [list(row) for row in zip(*columns, strict=True)]


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~$&:@]", r"\\\g<0>", one_line(text))


def _latex_text(text: str) -> str:
    return latex.escaped(one_line(text))


def _latex_number(text: str) -> str:
    for plain, maths in {"±": r"\pm", "≤": r"\le", "≥": r"\ge", "inf": r"\infty", ",": "{,}"}.items():
        text = text.replace(plain, maths)
    return text and f"${text}$".replace("$not by ", "not by $").replace(" to ", "$ to $")
