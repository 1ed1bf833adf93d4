"""Finds a module's weights in a checkpoint, however it was saved, and runs none of the file's code."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch

from feedback.arrays import Tensor
from feedback.networks.runtimes.pytorch.saved import read_saved
from feedback.settings import InputError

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
    stored = dict(_tensors(read_saved(Path(path))))
    if not stored:
        raise InputError(
            f"{path} holds no state dict. A whole model cannot be read without running its code; save "
            "model.state_dict() instead"
        )
    used: set[str] = set()
    prefixes = {}
    for role, module in modules.items():
        state = {name: tensor for name, tensor in module.state_dict().items() if not name.endswith(COUNTERS)}
        if state:
            plain = {_plain(name): tensor for name, tensor in state.items()}
            prefix = _prefix_of(plain, stored, used, role, path)
            names = {name: prefix + _plain(name) for name in state}
            module.load_state_dict(module.state_dict() | {name: stored[names[name]] for name in state})
            used.update(names.values())
            prefixes[role] = prefix
    left_over = [name for name in sorted(stored.keys() - used) if _is_left_over(name, prefixes, [*modules])]
    if left_over:
        raise InputError(
            f"{path} holds {', '.join(left_over[:4])}, which the model lacks; give every layer that was "
            "trained, or save the weights that you mean in a file of their own"
        )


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


def _is_left_over(name: str, prefixes: dict[str, str], roles: list[str]) -> bool:
    """Whether a stored tensor that no module took belongs to the model. prefixes: by role.

    It does if it lies among the weights that were taken. Beside them, and at the top of a file, there may
    also be an optimiser's state, so there only a layer's weight or bias counts.
    """
    if name.endswith(COUNTERS):
        return False
    if any(prefix and name.startswith(prefix) for prefix in prefixes.values()):
        return True
    parent = _common_parent(prefixes)
    # A file that is read for one half may hold the other too.
    other_half = {"encoder": "dec", "decoder": "enc"}.get(roles[0]) if len(roles) == 1 else None
    if other_half and other_half in name.removeprefix(parent).lower():
        return False
    return name.startswith(parent) and name.endswith(("weight", "bias"))


def _common_parent(prefixes: dict[str, str]) -> str:
    """The prefix of the whole model: "net." for "net.encoder." and "net.decoder.", or for either alone."""
    paths = [prefix.split(".")[:-1] for prefix in prefixes.values()]
    parts = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))]
    if len(paths) == 1 and parts and any(role[:3] in parts[-1].lower() for role in prefixes):
        parts.pop()
    return "".join(f"{part}." for part in parts)
