"""The weights file that a scheme names in its `weights` key."""

from pathlib import Path
from typing import Any

from feedback.codecs.fista_net.settings import UnrolledSettings
from feedback.domain import AngularDelay
from feedback.link import Grid
from feedback.storage.files import once_per_version
from feedback.storage.weights import Weights

load_weights = once_per_version(Weights.load, files=32)
"""`Weights.load`, with one copy shared by all the points of a sweep."""


def with_keys_of_weights(settings: Any, grid: Grid) -> Any:
    """A scheme's settings, with `taps` and `oversampling` taken from its weights file if they are unset."""
    if settings.weights and isinstance(settings, UnrolledSettings) and settings.oversampling is None:
        oversampling = _trained_for(settings).get("oversampling", 1)  # older weights are in the paper's form
        settings = settings.model_copy(update={"oversampling": oversampling})
    has_unset_taps = getattr(settings, "taps", 0) is None
    return _with_taps_of_weights(settings, grid) if settings.weights and has_unset_taps else settings


def _trained_for(settings: Any) -> dict[str, Any]:
    return load_weights(Path(settings.weights)).key.settings


def _with_taps_of_weights(settings: Any, grid: Grid) -> Any:
    trained_for = _trained_for(settings)
    default = AngularDelay.for_codec(grid)
    has_default_window = default.tap_step != 1 and default.trained_for().items() <= trained_for.items()
    was_unset_too = "ratio_taps" in trained_for or has_default_window
    if was_unset_too or trained_for.get("shape") != list(grid.shape):  # another shape is refused later
        return settings
    return settings.model_copy(update={"taps": trained_for.get("taps")})
