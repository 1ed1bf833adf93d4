"""Values as they are typed on a command line or in a `[sweep]`."""

import re
import tomllib
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from feedback.settings import InputError

MAX_POINTS = 20_000
_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*"
_RANGE = re.compile(f"{_NUMBER}:{_NUMBER}(?::{_NUMBER})?")


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself, so that words and ratios need no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return float(text) if re.fullmatch(_NUMBER, text) else text.strip()


def split_assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip() and value.strip()):
        raise InputError(f"{text!r} should be KEY=VALUE, such as uplink.snr_db=10")
    return key.strip(), value


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays, tuples and paths as the values that TOML gives."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def sweep_values(values: Any) -> list[Any]:
    """A list, "a,b,c" or "start:stop:step" (the end included), as a list without repeats."""
    if isinstance(values, str):
        values = values.strip()
        listed = parse_value(values if values.startswith("[") else f"[{values}]")
        if match := _RANGE.fullmatch(values):
            values = _steps(*(Decimal(part or 1) for part in match.groups()))
        else:
            values = listed if isinstance(listed, list) else [parse_value(item) for item in values.split(",")]
    if not isinstance(values, Iterable) or isinstance(values, dict):
        raise InputError(f'give a list such as [0, 10], or a range such as "0:30:5", not {values!r:.60}')
    unique = list({repr(value): value for value in map(plain, values)}.values())
    if not unique:
        raise InputError("there are no values; list at least one")
    return unique


def _steps(start: Decimal, stop: Decimal, step: Decimal) -> list[Any]:
    if step == 0 or (stop - start) / step < 0:
        raise InputError(f"steps of {step} never lead from {start} to {stop}; write start:stop:step")
    count = int((stop - start) / step) + 1
    if count > MAX_POINTS:
        raise InputError(f"that is {count:,} points and the limit is {MAX_POINTS:,}; take larger steps")
    number = int if start == int(start) and step == int(step) else float
    return [number(start + index * step) for index in range(count)]
