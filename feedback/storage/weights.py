"""Weights files: arrays and a JSON card that describes them, in one .npz that runs no code when loaded."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from feedback.arrays import Array
from feedback.fitting import Fitted
from feedback.settings import InputError
from feedback.storage.files import replacing
from feedback.storage.migrations import FORMAT_VERSION, migrated

DAMAGE = (OSError, ValueError, KeyError, EOFError, TypeError, RuntimeError, zipfile.BadZipFile, zlib.error)
"""What NumPy raises for an .npz that is cut short, altered or something else."""


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def arrays_digest(arrays: Mapping[str, Array]) -> str:
    """The SHA-256 of named arrays."""
    return digest(
        {
            name: [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
            for name, array in arrays.items()
        }
    )


@dataclass(frozen=True)
class WeightsKey:
    """What a set of weights was trained for. Bundled and cached weights are looked up by it."""

    codec: str
    version: int | str
    """A built-in codec's `version`, or the digest of a user's own code."""
    settings: dict[str, Any]
    """The codec's `trained_for()`."""
    channel: dict[str, Any]
    """The channel model's `trained_for()`."""

    @classmethod
    def read(cls, path: Path) -> "WeightsKey":
        """A file's key, without reading all its arrays or checking them. Raises as `Weights.load` does."""
        with _opened(path) as file:
            return _key_of(_card_of(file, path))


@dataclass(frozen=True, eq=False)
class Weights:
    """What a codec learned, and what it was trained for."""

    key: WeightsKey
    fitted: Fitted

    @cached_property
    def sha256(self) -> str:
        """The checksum of the arrays."""
        return arrays_digest(self.fitted.arrays)

    @property
    def card(self) -> dict[str, Any]:
        """Everything in the file but the arrays."""
        return {
            "format_version": FORMAT_VERSION,
            **vars(self.key),
            "recipe": self.fitted.recipe,
            "scores": self.fitted.scores,
            "sha256": self.sha256,
        }

    def save(self, path: Path) -> None:
        members: dict[str, Any] = {f"arrays/{name}": array for name, array in self.fitted.arrays.items()}
        with replacing(path) as partial, partial.open("wb") as file:
            card = np.array(json.dumps(self.card, default=float).encode())
            np.savez_compressed(file, allow_pickle=False, card=card, **members)

    @classmethod
    def load(cls, path: Path) -> "Weights":
        """Raises `InputError` if the file is damaged, newer than this release, or not a weights file."""
        with _opened(path) as file:
            card = _card_of(file, path)
            arrays = {name.removeprefix("arrays/"): file[name] for name in file if name != "card"}
            weights = cls(_key_of(card), Fitted(arrays, card["recipe"], card["scores"]))
            if weights.sha256 != card["sha256"]:
                raise _damaged(path)
        return weights


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, Any]]:
    """The open .npz. Any sign of damage within the block becomes one `InputError`."""
    try:
        with np.load(path, allow_pickle=False) as file:
            yield file
    except InputError:
        raise
    except DAMAGE:
        raise _damaged(path) from None


def _card_of(file: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """The card of an open .npz, in today's format."""
    card = json.loads(file["card"].item())
    if card["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has weights format {card['format_version']}; upgrade linksim to read it")
    return migrated(card, lambda name: file[f"arrays/{name}"].size)


def _key_of(card: dict[str, Any]) -> WeightsKey:
    return WeightsKey(card["codec"], card["version"], dict(card["settings"]), dict(card["channel"]))


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged or not a weights file; make one with linksim train or import-weights"
    )
