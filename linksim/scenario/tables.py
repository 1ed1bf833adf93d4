"""Changes a scenario's tables before they are validated, for `extends`, `--set` and a sweep's points."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from feedback.codec import AnalogSettings, Codec
from feedback.networks.pretrained.codec import PretrainedCodec
from feedback.settings import InputError, suggestion
from linksim.plugins.catalogue import CHANNEL_CATALOGUE, CODEC_CATALOGUE, Catalogue, names_file

Table: TypeAlias = dict[str, Any]
MAX_DEPTH = 8
ESCAPES = str.maketrans(
    {"\a": r"\a", "\b": r"\b", "\t": r"\t", "\n": r"\n", "\v": r"\v", "\f": r"\f", "\r": r"\r"}
)
"""The control characters that TOML or Python make of a backslash and a letter, and what was typed."""


def leaves(table: Table, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value that is not a table, with the keys that lead to it."""
    if len(path) > MAX_DEPTH:
        raise InputError(f"{'.'.join(path)} nests more than {MAX_DEPTH} tables deep; no key is that deep")
    for key, value in table.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def names_a_path(key: str) -> bool:
    """Whether the key's value is a file."""
    last = key.rpartition(".")[2]
    return last in ("weights", "path") or last.endswith("_path")


def checked_path(text: str) -> Path:
    """The path, with `~` expanded. Refuses one in which a Windows backslash was read as an escape."""
    if any(character < " " for character in text):
        typed = text.translate(ESCAPES)
        raise InputError(
            f'in the path "{typed}", a backslash was read as the start of an escape, such as \\n for a new '
            f"line; write '{typed}' with single quotes (r'...' in Python), or use forward slashes"
        )
    return Path(text).expanduser()


def with_absolute_paths(value: Any, folder: Path, key: str = "", depth: int = 0) -> Any:
    """The value with each file that it names made absolute, starting from `folder`."""
    if depth > MAX_DEPTH:
        raise InputError(f"{key} nests more than {MAX_DEPTH} deep; no value is that deep")
    if isinstance(value, dict):
        return {name: with_absolute_paths(item, folder, name, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [with_absolute_paths(item, folder, key, depth + 1) for item in value]
    if isinstance(value, str) and (names_a_path(key) or names_file(value)):
        return str(folder.absolute() / checked_path(value))
    return value


def merged(base: Table, changes: Table, path: tuple[str, ...] = ()) -> Table:
    """`base` with the changes, table by table. Neither is altered."""
    catalogue = CHANNEL_CATALOGUE if path == ("channel",) else CODEC_CATALOGUE
    result = dict(base)
    names_a_class = path == ("channel",) or path[:-1] == ("schemes",)
    if names_a_class and changes.get(catalogue.key, base.get(catalogue.key)) != base.get(catalogue.key):
        # Another model or codec inherits only the keys that it has too.
        known = _keys_of(catalogue, changes[catalogue.key])
        result = {
            key: value for key, value in base.items() if key in known and key not in ("weights", "label")
        }
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(result.get(key), dict):
            value = merged(result[key], value, (*path, key))
        result[key] = value
        if path == ("schemes",) and value is False:
            if key not in base:
                raise InputError(f"schemes.{key} = false: no such scheme to drop; {suggestion(key, base)}")
            del result[key]
    return result


def _keys_of(catalogue: Catalogue, name: Any) -> set[str]:
    """The keys of a codec or model. A user's class must not run yet, so it gets the usual ones."""
    if _is_built_in(catalogue, name):
        return set(catalogue.load(name.lower()).Settings.model_fields)
    return {"users", "speed_kmh"} if catalogue is CHANNEL_CATALOGUE else set(AnalogSettings.model_fields)


def _is_built_in(catalogue: Catalogue, name: Any) -> bool:
    return isinstance(name, str) and name.lower() in catalogue.built_in


def with_value(table: Table, key: str, value: Any) -> Table:
    """The table with a dotted key set. `schemes.*.KEY` sets it in every scheme that can have that key."""
    for path in key_paths(table, key):
        change = value
        for part in reversed(path):
            change = {part: change}
        table = merged(table, change)
    return table


def key_paths(table: Table, key: str) -> list[list[str]]:
    """The places in the table that a dotted key stands for."""
    parts = key.split(".")
    if len(parts) > MAX_DEPTH:
        raise InputError(f"{key:.60} nests more than {MAX_DEPTH} tables deep; no key is that deep")
    schemes = table.get("schemes", {})
    if parts[0] != "schemes" or len(parts) < 3 or not isinstance(schemes, dict):
        return [parts]
    if parts[1] == "*":
        having = [name for name, scheme in schemes.items() if _has_key(scheme, parts[2])]
        if not having:
            raise InputError(f"{key}: no scheme has the key {parts[2]}; linksim show lists their keys")
        return [["schemes", name, *parts[2:]] for name in having]
    # A scheme's name may hold dots, so the longest name that fits is taken.
    for end in range(len(parts) - 1, 1, -1):
        if (name := ".".join(parts[1:end])) in schemes:
            return [["schemes", name, *parts[end:]]]
    if parts[-1] != "codec":
        raise InputError(f"{key}: no scheme {parts[1]}; {suggestion(parts[1], schemes)}")
    return [["schemes", ".".join(parts[1:-1]), "codec"]]


def _has_key(scheme: Any, key: str) -> bool:
    """Whether `schemes.*.KEY` applies to a scheme. One with a budget in `bits` has no ratio to set."""
    if not isinstance(scheme, dict) or "per_user" in scheme:
        return False
    codec = scheme.get("codec")
    if not _is_built_in(CODEC_CATALOGUE, codec):
        return not isinstance(codec, type) or takes_wildcard(CODEC_CATALOGUE.load(codec), key, scheme)
    replaced_by_bits = "bits" in scheme and key in ("ratio", "quantizer_bits")
    return takes_wildcard(CODEC_CATALOGUE.load(str(codec).lower()), key, scheme) and not replaced_by_bits


def takes_wildcard(cls: type[Codec], key: str, scheme: Table) -> bool:
    """Whether a scheme of that class has the key. A pretrained model has a `ratio` only if it gives one."""
    if key == "ratio" and issubclass(cls, PretrainedCodec):
        return scheme.get(key) is not None
    return key in cls.Settings.model_fields


def check_not_swept(table: Table, keys: Iterable[str], swept_keys: Iterable[str]) -> None:
    """Refuses a value that a sweep of `schemes.*.KEY` would silently replace, or the other way round."""
    for key, swept in itertools.product(keys, swept_keys):
        same_name = key.rpartition(".")[2] == swept.rpartition(".")[2]
        if same_name and any(path in key_paths(table, swept) for path in key_paths(table, key)):
            raise InputError(f"{key} is set, but the sweep of {swept} changes it; set that instead")
