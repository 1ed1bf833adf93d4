"""The base of every settings class, and the value types that they share."""

from collections.abc import Iterable
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause and the cure."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The cure for a word that is not among the choices."""
    names = list(choices)
    close = get_close_matches(word.lower(), names, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}"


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

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config["extra"] == "forbid":
            for key in table:
                if key not in cls.model_fields:
                    context = {"key": key, "cure": suggestion(str(key), cls.model_fields)}
                    raise PydanticCustomError("unknown_key", "unknown key {key}; {cure}", context)
        return table


def _fraction(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return float(Fraction(value.replace(" ", "")))
    except (ValueError, ZeroDivisionError):
        raise ValueError(f'{value!r} is not a ratio; write it as "1/4" or 0.25') from None


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


def _absolute(value: Any) -> Any:
    return str(Path(value).expanduser().absolute()) if isinstance(value, str | Path) else value


def _existing(path: str) -> str:
    if not Path(path).is_file():
        raise ValueError(f"no file {path}; a relative path starts at the scenario file's folder")
    return path


def _visible(text: str | None) -> str | None:
    if text is not None and not text.strip():
        raise ValueError("is blank; write some text, or leave the key out")
    return text


Ratio = Annotated[float, Field(gt=0, le=1), BeforeValidator(_fraction, json_schema_input_type=float | str)]
"""A number in (0, 1], written as 0.25 or "1/4"."""

InputFile = Annotated[str, BeforeValidator(_absolute), AfterValidator(_existing)]
"""The absolute path of a file that exists. Name such a key `path` or `*_path`."""

Label = Annotated[str | None, AfterValidator(_visible), Field(exclude=True)]
"""A name to show. It is left out of every dump, so that no weights key or fingerprint can depend on it."""

Tables = Annotated[
    list[dict[str, Any]],
    Field(min_length=1),
    BeforeValidator(_listed, json_schema_input_type=dict[str, Any] | list[dict[str, Any]]),
]
"""A list of tables. One table stands for a list of one."""

AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
"""Lets a lower-case `Literal` be written in any letter case."""
