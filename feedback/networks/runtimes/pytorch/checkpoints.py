"""Finds a module's weights in a checkpoint, however it was saved, and runs none of the file's code."""

import pickle
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from feedback.arrays import Tensor
from feedback.extras import import_extra
from feedback.settings import InputError
from feedback.storage.weights import DAMAGE

WRAPPERS = {"module", "_orig_mod"}
"""What `DataParallel` and `torch.compile` put into the names of weights."""
COUNTERS = ("total_ops", "total_params", "num_batches_tracked")
"""What the profiler thop leaves in a model, and what old batch norms lack. No output depends on them."""


def load_checkpoint(path: str | Path, **modules: Any) -> None:
    """Gives each module its weights from a file of `torch.save` or a .safetensors file.

    The weights may lie under any prefix, or in a nested dict. Where two sets fit a module, its keyword, such
    as `encoder=`, chooses between them. Raises `InputError` for weights that are missing, of another shape,
    or left over.
    """
    stored = dict(_tensors(_read(Path(path))))
    if not stored:
        raise InputError(
            f"{path} holds no state dict. A whole model cannot be read without running its code; save "
            "model.state_dict() instead"
        )
    used: set[str] = set()
    prefixes = []
    for role, module in modules.items():
        state = {name: tensor for name, tensor in module.state_dict().items() if not name.endswith(COUNTERS)}
        if state:
            plain = {_plain(name): tensor for name, tensor in state.items()}
            prefix = _prefix_of(plain, stored, used, role, path)
            names = {name: prefix + _plain(name) for name in state}
            module.load_state_dict(module.state_dict() | {name: stored[names[name]] for name in state})
            used.update(names.values())
            prefixes.append(prefix)
    for name in sorted(stored.keys() - used):
        if _is_left_over(name, prefixes):
            raise InputError(f"{path} holds {name}, which the model lacks; build the model that was trained")


class _Ignored:
    """Stands in for whatever a checkpoint holds besides tensors, such as its command line's arguments."""

    def __init__(self, *args: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


def _read(path: Path) -> Any:
    if path.suffix == ".safetensors":
        damage = import_extra("safetensors", "torch").SafetensorError
        try:
            return import_extra("safetensors.torch", "torch").load(path.read_bytes())
        except damage as error:
            raise InputError(f"{path} is damaged: {error}") from None
    try:
        is_zip = zipfile.is_zipfile(path)  # it is not, before PyTorch 1.6
        foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_zip else []
        with torch.serialization.safe_globals([(_Ignored, name) for name in foreign]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise InputError(f"no file {path}") from None
    except (pickle.UnpicklingError, IndexError, *DAMAGE):
        raise InputError(
            f"{path} is damaged, or cannot be read without running its code; save the weights with "
            "torch.save(model.state_dict(), file)"
        ) from None


def _tensors(content: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """Every tensor in nested dicts and lists, under the keys that lead to it, joined by dots."""
    if isinstance(content, torch.Tensor):
        yield _plain(name), content
    elif isinstance(content, Mapping | list | tuple):
        for key, item in content.items() if isinstance(content, Mapping) else enumerate(content):
            yield from _tensors(item, f"{name}.{key}" if name else str(key))


def _plain(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in WRAPPERS)


def _prefix_of(
    state: dict[str, Tensor], stored: dict[str, Tensor], used: set[str], role: str, path: str | Path
) -> str:
    """The one prefix under which `stored` has each name of `state`, at its shape.

    Of several, one that names the role goes first, then one that no other module has `used`, and then a
    training run's `state_dict`.
    """

    def misfits(prefix: str) -> list[str]:
        return [n for n in state if prefix + n not in stored or stored[prefix + n].shape != state[n].shape]

    def rank(prefix: str) -> tuple[int, ...]:
        keys = {prefix + name for name in state}
        missing, is_anothers = len(keys - stored.keys()), role[:3] not in prefix.lower()
        return missing, is_anothers, len(misfits(prefix)), len(keys & used), "state_dict" not in prefix

    found = {key.removesuffix(name) for key in stored for name in state if f".{key}".endswith(f".{name}")}
    best, *others = sorted(found or {""}, key=lambda prefix: (rank(prefix), prefix))
    for name in misfits(best):
        wanted = f"the {role}'s {name} has shape {list(state[name].shape)}"
        if best + name in stored:
            shape = list(stored[best + name].shape)
            raise InputError(
                f"{wanted}, but {best}{name} in {path} has {shape}; build the model that was trained"
            )
        some = ", ".join(list(stored)[:3])
        raise InputError(f"{wanted}, but {path} has no such weight; its names begin with {some}")
    for other in others:
        if rank(other) == rank(best):
            raise InputError(
                f"{path} holds two sets of weights that fit the {role}, under {best!r} and {other!r}; save "
                "the one that you mean in a file of its own"
            )
    return best


def _is_left_over(name: str, prefixes: list[str]) -> bool:
    """Whether a stored tensor that no module took is a layer's, and lies among the weights that were taken.

    At the top of a file, where the prefix is empty, it may also be the state of an optimiser.
    """
    if name.endswith(COUNTERS):
        return False
    is_a_layers = name.endswith(("weight", "bias"))
    return any(name.startswith(prefix) and (prefix or is_a_layers) for prefix in prefixes)
