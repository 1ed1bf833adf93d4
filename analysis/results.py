"""Reads a result folder."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.format_1 import FORMAT_1_METRICS
from analysis.presentation import Presentation
from analysis.quantities import describe_metrics, metrics

FORMAT_VERSION = 2
REFERENCES = ("perfect", "no-csi")
"""The schemes that every result includes, and that send no report."""

Drops = NDArray[np.void]
"""Structured float32, [drop, user]."""


class ResultsError(ValueError):
    """The results cannot answer what was asked of them. The message names the cause and the cure."""


@dataclass(frozen=True)
class Examples:
    """One drop's true channel, then each scheme's reconstruction of it."""

    names: list[str]
    images: NDArray[np.float32]
    """Magnitudes, [name, row, column]."""
    axes: list[str]
    """What the rows and the columns stand for."""
    point: str


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A result folder: `table` is results.csv and `run` is run.json."""

    folder: Path
    table: pd.DataFrame
    run: dict[str, Any]

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r}, {len(self.table)} rows)"

    @property
    def swept(self) -> list[str]:
        return list(self.run["swept"])

    def drops(self, row: int) -> Drops:
        """The per-drop values behind a row of `table`."""
        with self.drops_reader() as read:
            return read(row)

    @contextmanager
    def drops_reader(self) -> Iterator[Callable[[int], Drops]]:
        """Like `drops`, for many rows: the archive is opened once."""
        path = self.folder / "drops.npz"

        def read(row: int) -> Drops:
            if row not in self.table.index:
                raise IndexError(f"no row {row}; the table has {len(self.table)} rows")
            with _reading(path):
                drops: Drops = archive[f"row{row}"]
            return drops

        with _archive(path) as archive:
            yield read

    def examples(self) -> Examples | None:
        """The example channels, if the run kept any."""
        path = self.folder / "examples.npz"
        if not path.is_file():
            return None
        with _archive(path) as file, _reading(path):
            return Examples(file["names"].tolist(), file["images"], file["axes"].tolist(), str(file["point"]))

    def trace(self) -> pd.DataFrame | None:
        """The events of the first drop of the first point, if the run was asked for them."""
        path = self.folder / "trace.csv"
        if not path.is_file():
            return None
        with _reading(path):
            return _read_csv(path, ["scheme", "event"])[["slot", "time_ms", "scheme", "event", "report_slot"]]


def load(folder: str | Path) -> Results:
    """Reads a finished result folder, or raises `ResultsError`."""
    folder = Path(folder)
    if not folder.is_dir():
        raise ResultsError(f"no result folder {folder}; give the folder that `linksim run` wrote")
    _require(folder, "run.json")
    run = _read_run(folder / "run.json")
    _require(folder, "results.csv", "drops.npz")
    with _archive(folder / "drops.npz") as archive:
        rows = len(archive.files)
    with _reading(folder / "results.csv"):
        table = _read_table(folder / "results.csv", run)
        if len(table) != rows or not rows:
            raise ValueError(f"it has {len(table)} rows and drops.npz has {rows}")
    with _reading(folder / "run.json"):
        describe_metrics(table, run["metrics"])
        metrics(table)
        Presentation.of_run(run, table["scheme"].unique().tolist()).attach(table)
    return Results(folder, table, run)


def _require(folder: Path, *names: str) -> None:
    for name in names:
        if not (folder / name).is_file():
            raise ResultsError(
                f"{folder} has no {name}: it is not a result folder, or its run is unfinished; "
                "repeat the run's command to finish it"
            )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, TypeError, KeyError, BadZipFile, zlib.error) as error:
        cause = f"missing {error}" if isinstance(error, KeyError) else str(error).strip()
        raise ResultsError(
            f"{path} is damaged ({cause}); run the scenario again into a new folder"
        ) from error


@contextmanager
def _archive(path: Path) -> Iterator[np.lib.npyio.NpzFile]:
    with _reading(path):
        archive = np.lib.npyio.NpzFile(path, allow_pickle=False)  # type: ignore[arg-type]
    with archive:
        yield archive


def _read_run(path: Path) -> dict[str, Any]:
    with _reading(path):
        run: dict[str, Any] = json.loads(path.read_bytes())
        version = int(run["format_version"])
    if version > FORMAT_VERSION:
        raise ResultsError(
            f"{path} has format version {version} and this linksim reads up to {FORMAT_VERSION}; "
            "upgrade csi-linksim"
        )
    if version == 1:
        run |= {"metrics": FORMAT_1_METRICS, "channel_notes": []}
    with _reading(path):
        kinds = {"name": str, "scenario": dict, "swept": list, "schemes": dict, "metrics": dict}
        for field, kind in (kinds | {"channel_notes": list}).items():
            if not isinstance(run[field], kind):
                raise TypeError(f"{field} is not a {kind.__name__}")
    return run


def _read_table(path: Path, run: dict[str, Any]) -> pd.DataFrame:
    sweep = run["scenario"].get("sweep") or {}
    text_keys = [key for key in run["swept"] if any(type(v) not in (int, float) for v in sweep.get(key, []))]
    table = _read_csv(path, ["scheme", "precoder", "stopped_by", *text_keys])
    for column in ["scheme", "precoder", *run["swept"], "rate_bps_hz", "drops"]:
        if table[column].isna().any():
            raise ValueError(f"{column} has an empty cell")
    return table


def _read_csv(path: Path, text: Sequence[str]) -> pd.DataFrame:
    """Columns in `text` stay text, even "NA" or "1"; all others must be numbers."""
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    for column in table.columns:
        if column in text:
            # The writer's apostrophe keeps a spreadsheet from taking the cell for a formula.
            table[column] = table[column].str.removeprefix("'")
        else:
            table[column] = pd.to_numeric(table[column])
    return table
