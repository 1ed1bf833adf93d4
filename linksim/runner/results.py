"""Turns a run's batches into the files of its result folder."""

import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import repack_fields

from feedback.arrays import Array
from feedback.storage.files import replacing
from linksim.loop.experiment import Experiment, Row
from linksim.metrics import evaluation
from linksim.metrics.catalogue import METRICS
from linksim.runner.batches import Group
from linksim.runner.bounds import nmse_bound_db
from linksim.runner.codec_columns import CODEC_COLUMNS, codec_columns
from linksim.runner.first_drop import write_examples, write_trace
from linksim.runner.folder import Folder, write_csv
from linksim.runner.stopping import Stopper

OTHER_COLUMNS = ["nmse_bound_db", *CODEC_COLUMNS, "drops", "stopped_by"]
REFERENCE_FIELDS = {metric.reference_field for metric in METRICS}
COUNTS = {metric.column for metric in METRICS if metric.decimals == 0}
READ_TOGETHER = 2**20
"""Users' records held in memory at once, unless one row has more."""


def write_results(
    groups: Sequence[Group], stoppers: dict[int, Stopper], folder: Folder, sweep: Mapping[str, Any]
) -> None:
    lines: dict[int, dict[str, Any]] = {}
    describe_codec = cache(codec_columns)
    with replacing(folder.path / "drops.npz") as partial, zipfile.ZipFile(partial, "w") as archive:
        for group in groups:
            for row, values in _values(group, stoppers, folder):
                lines[row.number] = _line(group.experiment, row, values, sweep)
                if len(links := row.downlink.feedback) == 1:
                    lines[row.number] |= describe_codec(links[0].codec)
                own = [name for name in values.dtype.names or () if name not in REFERENCE_FIELDS]
                with archive.open(f"row{row.number}.npy", "w", force_zip64=True) as member:
                    np.save(member, repack_fields(values[own]))
    published = [column for group in groups for row in group.experiment.rows for column in row.published]
    columns = list(
        dict.fromkeys(["scheme", "precoder", *sweep, *evaluation.columns(), *published, *OTHER_COLUMNS])
    )
    table = pd.DataFrame([lines[number] for number in sorted(lines)], columns=columns, dtype=object)
    write_csv(folder.path / "results.csv", table)
    write_examples(groups, folder)
    write_trace(groups, folder)


def _values(group: Group, stoppers: dict[int, Stopper], folder: Folder) -> Iterator[tuple[Row, Array]]:
    """Each row's drops. Opening a batch costs more than reading a row, so several are read at a time."""
    rows = group.experiment.rows
    step = max(1, READ_TOGETHER // (group.experiment.drops * group.experiment.users))
    for some in (rows[first : first + step] for first in range(0, len(rows), step)):
        most = max(stoppers[row.number].drops for row in some)
        needed = (batch for batch in group.batches() if batch.first_block * group.block_drops < most)
        parts = [folder.read(batch, [f"values{row.number}" for row in some]) for batch in needed]
        for row in some:
            name = f"values{row.number}"
            values = np.concatenate([part[name] for part in parts if name in part])
            yield row, values[: stoppers[row.number].drops]


def _line(experiment: Experiment, row: Row, values: Array, sweep: Mapping[str, Any]) -> dict[str, Any]:
    """A row's line of results.csv."""
    return {
        "scheme": row.scheme,
        "precoder": row.downlink.precoder,
        **{key: _swept_text(value, sweep[key]) for key, value in row.swept.items()},
        **{column: _rounded(column, number) for column, number in evaluation.summarise(values).items()},
        **row.published,
        "nmse_bound_db": nmse_bound_db(experiment, row),
        "drops": len(values),
        "stopped_by": "drops" if len(values) == experiment.drops else "interval",
    }


def _rounded(column: str, number: float) -> float:
    """To single precision's digits. A count that is the same in every report stays an integer."""
    rounded = float(f"{number:.7g}")
    return int(rounded) if column in COUNTS and rounded.is_integer() else rounded


def _swept_text(value: Any, all_values: list[Any]) -> Any:
    """A swept table goes by its first entry, if that is a name which tells it from the others."""
    if isinstance(value, dict):
        first_entries = [next(iter(each.values()), None) for each in all_values if isinstance(each, dict)]
        name = next(iter(value.values()), None)
        if isinstance(name, str) and first_entries.count(name) == 1:
            return name
    return json.dumps(value) if isinstance(value, list | dict) else getattr(value, "__qualname__", value)
