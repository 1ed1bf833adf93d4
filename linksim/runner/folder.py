"""A result folder while a run fills it: whose it is, and the batches that are finished."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout

from feedback.arrays import Array
from feedback.settings import InputError
from feedback.storage.files import replacing
from feedback.storage.weights import DAMAGE
from linksim.console import stderr
from linksim.runner.batches import Batch

if TYPE_CHECKING:
    import pandas as pd

RESULT_NAMES = ("results.*", "run.json", "scenario.toml", "drops.npz", "examples.npz", "trace.csv")
REPORT_NAMES = ("report.html", "figures", "tables")
DIFFERENCES = {
    "scenario": "another scenario",
    "inputs": "this scenario with other data, weights or code",
}


class Folder:
    """Until `run.json` is written, `unfinished/` holds the run's fingerprint and one file per batch."""

    def __init__(self, path: Path) -> None:
        self.path, self.parts = path, path / "unfinished"
        self.marker, self.record = self.parts / "fingerprint.json", path / "run.json"

    def check(self, fingerprint: dict[str, str]) -> None:
        """Raises `InputError` if a run with this fingerprint, or its known part, would replace anything."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; choose a folder with --out")
        owner = self._owner()
        if owner is None:
            for found in (path for name in RESULT_NAMES + REPORT_NAMES for path in self.path.glob(name)):
                raise InputError(f"the results would replace {found}; choose another folder with --out")
            if set(self.parts.glob("[!.]*")) - {self.marker}:
                raise InputError(f"the results would replace {self.parts}; choose another folder with --out")
            return
        for key, value in fingerprint.items():
            if owner.get(key) != value:
                raise InputError(
                    f"{self.path} holds the results of {DIFFERENCES[key]}; choose another folder with --out"
                )

    @contextmanager
    def claimed(self, fingerprint: dict[str, str], keep_earlier: bool = False) -> Iterator[None]:
        """Holds the folder for one run.

        With `keep_earlier`, results of the same scenario with other inputs are moved aside and not refused.
        That is for users' own code, whose fingerprint changes with any edit in its folder.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"another run is writing to {self.path}; wait, or choose another --out"
            ) from None
        with held:
            owner = self._owner()
            if keep_earlier and owner and owner != fingerprint:
                self.check({"scenario": fingerprint["scenario"]})
                self._move_aside()
            self.check(fingerprint)
            self.parts.mkdir(exist_ok=True)
            write_text(self.marker, json.dumps(fingerprint))
            yield
            shutil.rmtree(self.parts)
            for partial in self.path.glob(".*.partial*"):  # left by a run that was killed
                partial.unlink()

    @property
    def finished(self) -> bool:
        return self.record.exists() and all((self.path / n).exists() for n in ("results.csv", "drops.npz"))

    def store(self, batch: Batch, arrays: dict[str, Any]) -> None:
        with replacing(self._part(batch)) as partial:
            np.savez(partial, **arrays)

    def stored(self, batch: Batch, rows: frozenset[int]) -> dict[str, Array] | None:
        """A batch's arrays, unless they are missing, damaged or short of those rows."""
        try:
            with np.load(self._part(batch)) as part:
                return dict(part) if all(f"values{row}" in part for row in rows) else None
        except DAMAGE:
            return None

    def read(self, batch: Batch, names: list[str]) -> dict[str, Array]:
        """Those of the named arrays that the batch has."""
        with np.load(self._part(batch)) as part:
            return {name: part[name] for name in names if name in part}

    def _move_aside(self) -> None:
        """Moves finished results to `earlier/N/`, and drops the batches of an unfinished run."""
        if self.parts.exists():
            shutil.rmtree(self.parts)
        if not self.record.exists():
            return
        files = [path for name in RESULT_NAMES + REPORT_NAMES for path in self.path.glob(name)]
        candidates = (self.path / "earlier" / str(number) for number in count(1))
        target = next(path for path in candidates if not path.exists())
        target.mkdir(parents=True)
        # run.json goes last, since it marks the other files as a run's own.
        for path in sorted(files, key=lambda path: path == self.record):
            path.rename(target / path.name)
        stderr.print(f"The results of an earlier run with other code or data are now in {target}")

    def _part(self, batch: Batch) -> Path:
        return self.parts / f"{batch.name}.npz"

    def _owner(self) -> dict[str, str] | None:
        try:
            if self.record.exists():
                return dict(json.loads(self.record.read_bytes())["fingerprint"])
            if not any(self.parts.glob("[0-9]*.npz")):  # a run that failed at once has nothing to lose
                return None
            return dict(json.loads(self.marker.read_bytes()))
        except DAMAGE:
            return None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    # A leading apostrophe keeps a spreadsheet from running a user's text as a formula.
    text = table.map(lambda it: f"'{it}" if isinstance(it, str) and it.startswith(tuple("=+-@'\t\r")) else it)
    write_text(path, text.to_csv(index=False, lineterminator="\n"))
