"""The parts of a plan. Equal parts become one object, which is computed once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from feedback.settings import Settings
from linksim.channels.base import ChannelModel, ChannelSettings
from linksim.loop.specs import ChannelSpec
from linksim.plugins.catalogue import CHANNEL_CATALOGUE, Catalogue
from linksim.scenario.schema import OwnChannel, OwnCodec

T = TypeVar("T")


class Parts:
    """Without `run_own_code`, a user's own class is not loaded, and is named in `unchecked`."""

    def __init__(self, run_own_code: bool) -> None:
        self.run_own_code = run_own_code
        self.unchecked: set[str] = set()
        self._shared: dict[tuple[Hashable, ...], Any] = {}

    def channel(self, settings: ChannelSettings, cls: type[ChannelModel] | None = None) -> ChannelSpec | None:
        """The one spec for these settings, of the class that they name; None if its code must not run yet."""
        found = (cls, settings) if cls else self.class_of(settings, CHANNEL_CATALOGUE)
        return self.once(lambda: ChannelSpec(*found), "channel", *found) if found else None

    def of_kind(self, kind: type[T]) -> list[T]:
        return [part for part in self._shared.values() if isinstance(part, kind)]

    def once(self, make: Callable[[], T], *key: Hashable) -> T:
        """The object for this key, which `make` builds when the key is first seen."""
        key = tuple(part.model_dump_json() if isinstance(part, Settings) else part for part in key)
        if key not in self._shared:
            self._shared[key] = make()
        shared: T = self._shared[key]
        return shared

    def class_of(self, settings: Any, catalogue: Catalogue) -> tuple[Any, Any] | None:
        """The class that the settings name, and those settings as that class wants them."""
        name = getattr(settings, catalogue.key)
        if not isinstance(settings, OwnCodec | OwnChannel):
            built_in = self.once(lambda: catalogue.load(catalogue.canonical(name)), catalogue.key, name)
            return built_in, settings
        if not self.run_own_code:
            self.unchecked.add(str(name))
            return None
        cls = self.once(lambda: catalogue.load(name), catalogue.key, name)
        keys = settings.model_dump(exclude_defaults=True)
        return cls, cls.Settings.model_validate(keys | {catalogue.key: getattr(name, "__qualname__", name)})
