"""The base of every settings class, and the value types that they share."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause and the cure."""


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys. A field's docstring is its entry in the key reference."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,  # a scenario uses few of these classes, and start-up time counts
    )


def _fraction(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return float(Fraction(value.replace(" ", "")))
    except (ValueError, ZeroDivisionError):
        raise ValueError(f'{value!r} is not a ratio; write it as "1/4" or 0.25') from None


def _absolute(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path):
        return value
    return str(Path((info.context or {}).get("folder", ""), Path(value).expanduser()).resolve())


def _existing(path: str) -> str:
    if not Path(path).is_file():
        raise ValueError(f"no file {path}; a relative path starts at the scenario file's folder")
    return path


Ratio = Annotated[
    float, Field(gt=0, le=1), BeforeValidator(_fraction, json_schema_input_type=float | str)
]
"""A number in (0, 1], written as 0.25 or "1/4"."""

InputFile = Annotated[str, BeforeValidator(_absolute), AfterValidator(_existing)]
"""The absolute path of a file that exists, written relative to the scenario file."""

AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
"""Lets a lower-case `Literal` be written in any letter case."""
