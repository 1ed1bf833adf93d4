"""Finds a codec or channel class by name: built in, registered by an entry point, or in the user's file."""

import hashlib
import inspect
import pkgutil
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from feedback.codec import Codec
from feedback.registry import CODECS
from feedback.settings import InputError, suggestion
from feedback.weights import digest
from linksim.channels.base import ChannelModel
from linksim.channels.registry import CHANNELS

USER_MODULE_PREFIX = "linksim_user_"


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def names_file(name: str) -> bool:
    """Whether a name has the form `file.py:Class`."""
    return name.rpartition(":")[0].endswith(".py")


@dataclass(frozen=True)
class Catalogue:
    """The classes that one key of a scenario can name."""

    key: str
    built_in: dict[str, str]
    entry_point_group: str
    base: type

    def canonical(self, name: str) -> str:
        """The name as it is stored. Raises `InputError` if there is no such class. Runs no code."""
        if names_file(name):
            path, _, attribute = name.rpartition(":")
            if not Path(path).is_file():
                raise InputError(f"no file {path}; a relative path starts at the scenario file's folder")
            return f"{Path(path).absolute()}:{attribute}"
        name = name.lower()
        if name not in self.built_in and name not in (known := self._registered()):
            cure = suggestion(name, [*self.built_in, *known])
            raise InputError(f"unknown {self.key} {name!r}; {cure} (your own is written file.py:Class)")
        return name

    def load(self, name: str | type) -> Any:
        """The class. For a name that is not built in, this runs its author's code."""
        if isinstance(name, type):
            found: Any = name
        elif names_file(name):
            path, _, attribute = name.rpartition(":")
            found = getattr(_run_file(Path(path)), attribute, None)
        else:
            found = pkgutil.resolve_name(self.built_in.get(name) or self._registered()[name])
        if not (isinstance(found, type) and issubclass(found, self.base)):
            raise InputError(f"{name} must be a subclass of {self.base.__module__}.{self.base.__name__}")
        if inspect.isabstract(found):
            raise InputError(f"{name} must define {', '.join(sorted(vars(found)['__abstractmethods__']))}")
        return found

    def _registered(self) -> dict[str, str]:
        return {point.name.lower(): point.value for point in entry_points(group=self.entry_point_group)}


CODEC_CATALOGUE = Catalogue("codec", CODECS, "linksim.codecs", Codec)
CHANNEL_CATALOGUE = Catalogue("model", CHANNELS, "linksim.channels", ChannelModel)


def _run_file(path: Path) -> ModuleType:
    # The name follows the content, so an edited file runs again and an unchanged one does not.
    name = USER_MODULE_PREFIX + digest([str(path), file_digest(path)])[:16]
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        sys.modules[name] = module = module_from_spec(spec)
        sys.path.insert(0, str(path.parent))
        try:
            # Not the loader's exec_module: its bytecode cache misses an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            sys.path.remove(str(path.parent))
    return sys.modules[name]


def code_digest(cls: type) -> str:
    """Changes with a user's class, its file, and the modules beside that file which are in use."""
    import cloudpickle

    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if file is None:  # defined in a notebook or at the prompt, so it is pickled by value
        return hashlib.sha256(cloudpickle.dumps(cls)).hexdigest()
    folder = Path(file).parent
    neighbours = [path for path in folder.glob("*.py") if _is_imported(path)]
    return digest([cls.__qualname__, *map(file_digest, sorted({Path(file), *neighbours}))])


def _is_imported(path: Path) -> bool:
    return getattr(sys.modules.get(path.stem), "__file__", None) == str(path)
