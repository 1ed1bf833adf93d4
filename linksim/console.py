"""Messages and progress bars, on stderr so that stdout holds only results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

# Without markup, a user's "[bold]" stays text.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the fraction done and a note. In a log file or a notebook, it prints a
    line after 5 s, and then every tenth."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    note_column = TextColumn("{task.fields[note]}", markup=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    animated = stderr.is_terminal and not stderr.is_jupyter  # there, Rich would need ipywidgets
    with Progress(
        *columns, TimeRemainingColumn(), note_column, console=stderr, transient=True, disable=not animated
    ) as progress:
        task = progress.add_task(label, total=1, note="")
        tenths = -1

        def update(fraction: float, note: str) -> None:
            nonlocal tenths
            progress.update(task, completed=fraction, note=note)
            if not animated and int(10 * fraction) > tenths and (progress.tasks[0].elapsed or 0) > 5:
                tenths = int(10 * fraction)
                stderr.print(f"{label}: {fraction:.0%} {note}".rstrip())

        yield update
