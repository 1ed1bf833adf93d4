"""Reads the tensors in a file of `torch.save` or safetensors, and runs none of the file's code."""

import io
import pickle
import struct
import zipfile
from collections import Counter
from pathlib import Path
from typing import IO, Any

import torch
from torch._weights_only_unpickler import get_globals_in_pkl

from feedback.extras import import_extra
from feedback.settings import InputError
from feedback.storage.weights import DAMAGE

HIGHEST_PROTOCOL = 3
"""Of pickle, that PyTorch's safe reader knows. `torch.save` writes 2 unless it is told otherwise."""
OLD_FORMAT_PICKLES = 4
"""Before PyTorch 1.6 a file began with a magic number, a version, the system's sizes and the content."""
ADVICE = (
    "ask for a file of torch.save(model.state_dict(), file). You can make one yourself with torch.load(file, "
    "weights_only=False), but that runs the file's code, so only if you trust it"
)


def read_saved(path: Path) -> Any:
    """The file's content, with a dict in place of each object that is not a tensor or plain data."""
    try:
        return _read_safetensors(path) if path.suffix == ".safetensors" else _read_pickled(path)
    except FileNotFoundError:
        raise InputError(f"no file {path}") from None
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        cause = error.__context__ or error  # PyTorch wraps it in a page of advice
        raise InputError(f"{path} cannot be read without running its code ({cause}); {ADVICE}") from None
    except (IndexError, struct.error, *DAMAGE):
        raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not a file of torch.save or safetensors")


def _read_safetensors(path: Path) -> Any:
    damage = import_extra("safetensors", "torch").SafetensorError
    try:
        return import_extra("safetensors.torch", "torch").load(path.read_bytes())
    except damage:
        raise _damaged(path) from None


def _read_pickled(path: Path) -> Any:
    # PyTorch looks a name up among its own safe ones first, so only the others get the stand-in.
    with torch.serialization.safe_globals([(_StandIn, name) for name in _names_in(path)]):
        return torch.load(path, map_location="cpu", weights_only=True)


def _names_in(path: Path) -> set[str]:
    """The classes and functions that the file names."""
    if not zipfile.is_zipfile(path):
        with path.open("rb") as file:
            return {name for _ in range(OLD_FORMAT_PICKLES) for name in _names_in_next_pickle(file, path)}
    with zipfile.ZipFile(path) as archive:
        folder = archive.namelist()[0].partition("/")[0]
        if f"{folder}/constants.pkl" in archive.namelist():
            raise InputError(f"{path} is a TorchScript program, which holds code; {ADVICE}")
        return _names_in_next_pickle(io.BytesIO(archive.read(f"{folder}/data.pkl")), path)


def _names_in_next_pickle(file: IO[bytes], path: Path) -> set[str]:
    mark, protocol = file.read(2)
    if mark != pickle.PROTO[0]:
        raise _damaged(path)
    if protocol > HIGHEST_PROTOCOL:
        raise InputError(
            f"{path} was saved with pickle protocol {protocol}, which PyTorch cannot read safely; {ADVICE}"
        )
    return set(get_globals_in_pkl(file))


class _StandIn:
    """Makes a dict in place of any other object, such as a command line's arguments or an `EasyDict`.

    The dict keeps the object's items, among which weights may lie, and drops its attributes.
    """

    def __new__(cls, *args: object) -> Any:
        # Of the dicts that PyTorch's safe reader fills, only a Counter is also asked for `__setstate__`.
        items: Any = Counter()
        items.__setstate__ = lambda state: None
        return items
