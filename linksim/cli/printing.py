"""Tables on the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def print_frame(frame: "pd.DataFrame") -> None:
    from analysis.markup import numeric_columns

    header = [title.replace(" (", "\n(") for title in frame.columns]
    print_table(header, frame.to_numpy().tolist(), numeric_columns(frame))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], numeric: Sequence[bool]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, right in zip(header, numeric, strict=True):
        table.add_column(title, justify="right" if right else "left")
    for row in rows:
        table.add_row(*map(str, row))
    # Wider than any table, since a number cut short to fit the terminal would be a wrong number.
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table)
