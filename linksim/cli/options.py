"""The arguments and options that several commands take, and how their text is read."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class DeviceChoice(StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


Name = Annotated[str, typer.Argument(metavar="SCENARIO", help="A TOML file, or a name from linksim list.")]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key, or pin a swept one.")
]
Only = Annotated[list[str] | None, typer.Option(metavar="SCHEME,...", help="Leave out the other schemes.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The result folder; by default a new one in results/.")
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Run on a local Dask cluster of N processes.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on your own Dask cluster.")]
Device = Annotated[DeviceChoice, typer.Option(case_sensitive=False, help="Where networks train and decode.")]


def assigned(assignments: list[str] | None) -> dict[str, Any]:
    from linksim.scenario.values import parse_value, split_assignment

    return {key: parse_value(text) for key, text in map(split_assignment, assignments or ())}


def names(only: list[str] | None) -> list[str] | None:
    """Read as CSV, so that quotes protect a name with a comma."""
    import csv

    return [name.strip() for row in csv.reader(only, skipinitialspace=True) for name in row] if only else None
