"""Tables of text as LaTeX and Markdown, in which every name stays plain text."""

import re
from collections.abc import Callable

import pandas as pd

_NUMBER = re.compile(r"((≤ |not by )?[-+]?([\d,.]+|inf)( ± [\d.]+)?)?")
_ROWS_ON_A_PAGE = 50
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*`"}  # after \\ these would be its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "≤": r"$\le$",
        "Δ": r"$\Delta$",
    }
)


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
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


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
        r"% Needs \usepackage{booktabs" + (",longtable}" if long else "}"),
        rf"\begin{{{environment}}}{{{''.join('r' if right else 'l' for right in numeric)}}}",
        r"\toprule",
        line(names),
        *([line(units)] if any(units) else []),
        r"\midrule" + (r" \endhead" if long else ""),
        *map(line, _rows(table, numeric, _latex_number, _latex_text)),
        r"\bottomrule",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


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
    return re.sub(r"-(?=-)", "-{}", one_line(text).translate(_LATEX))


def _latex_number(text: str) -> str:
    for plain, maths in {"±": r"\pm", "≤": r"\le", "inf": r"\infty", ",": "{,}"}.items():
        text = text.replace(plain, maths)
    return text and f"${text}$".replace("$not by ", "not by $")
