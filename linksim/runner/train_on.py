"""Turns a scheme's `train_on` tables into the channel that it learns from."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from pydantic import Field, TypeAdapter

from feedback.link import Grid
from feedback.settings import InputError, Settings
from linksim.channels.base import ChannelModel, ChannelSettings
from linksim.channels.file.model import FileChannel, FileSettings
from linksim.channels.file.training_file import TrainingFile, TrainingFileSettings
from linksim.channels.samples import Samples
from linksim.loop.specs import ChannelSpec
from linksim.plugins.catalogue import CHANNEL_CATALOGUE
from linksim.runner.parts import Parts
from linksim.scenario.errors import located
from linksim.scenario.schema import Channel

EQUIPMENT_KEYS = {
    *("carrier_ghz", "bandwidth_mhz", "column_spacing", "row_spacing", "pattern"),
    *("elements_per_port", "electrical_tilt_deg", "downtilt_deg"),
}
"""With the grid's sizes, the keys that a training channel takes from the tested one. None of them describes
the surroundings, so a sweep over those tests the same weights at every point."""


class _Share(Settings):
    share: float = Field(1.0, gt=0, le=1e9)


def training_channels(
    tables: Sequence[dict[str, Any]], tested: ChannelSpec, seed: int, parts: Parts
) -> dict[ChannelSpec, float] | None:
    """Each table's channel and its share of the samples. None if one is code that must not run yet."""
    shares: dict[ChannelSpec, float] = {}
    for number, table in enumerate(tables):
        with located(table=f"train_on.{number}" if len(tables) > 1 else "train_on"):
            keys = dict(table)
            share = _Share(share=keys.pop("share", 1.0)).share
            settings = _channel_adapter().validate_python(_equipment(keys.get("model"), tested) | keys)
            settings = settings.model_copy(update={"users": 1})
            if isinstance(settings, FileSettings):
                spec = parts.channel(_apart_from_other_files(settings, [tested, *shares]), TrainingFile)
            else:
                spec = parts.channel(settings)
            if spec is None:
                return None
            _check_grid(spec.model, tested.model.grid)
            _check_holds_no_test_draw(spec.model, tested, seed)
            shares[spec] = shares.get(spec, 0) + share
    total = sum(shares.values())
    return {spec: round(share / total, 9) for spec, share in shares.items()}


@cache
def _channel_adapter() -> TypeAdapter[ChannelSettings]:
    return TypeAdapter(Channel)


def _equipment(model: Any, tested: ChannelSpec) -> dict[str, Any]:
    """The tested channel's tones and antennas, in the keys that a built-in model has for them."""
    name = str(model).lower()
    if name not in CHANNEL_CATALOGUE.built_in or name == "file":
        return {}
    grid = tested.model.grid
    keys = {"subcarriers": grid.subcarriers, "spacing_khz": grid.spacing_khz, "rx": grid.rx, "tx": grid.tx}
    keys |= vars(grid.panel) | tested.settings.model_dump(include=EQUIPMENT_KEYS)
    known = CHANNEL_CATALOGUE.load(name).Settings.model_fields
    return {key: value for key, value in keys.items() if key in known and value is not None}


def _apart_from_other_files(settings: FileSettings, channels: list[ChannelSpec]) -> TrainingFileSettings:
    """channels: the tested one, and then those that come earlier in the mixture."""
    tested, *earlier = channels
    return TrainingFileSettings(
        **settings.model_dump(),
        tested_on=tested.single_user.settings if tested.cls is FileChannel else None,
        mixed_with=tuple(spec.settings for spec in earlier if spec.cls is TrainingFile),
    )


def _check_grid(model: ChannelModel, tested: Grid) -> None:
    trained = model.grid
    if trained.shape != tested.shape:
        raise InputError(
            f"its channels are {list(trained.shape)} as [subcarrier, rx, tx], but the tested ones are "
            f"{list(tested.shape)}; train on the same tones and antennas"
        )
    if trained.tone_numbers != tested.tone_numbers:
        raise InputError("its band has other gaps than the tested one; train on the same tones")
    # A model has another panel only if its table asks for one, but a file's keys are easily forgotten.
    if isinstance(model, TrainingFile) and trained.panel != tested.panel:
        raise InputError(
            f"its ports are read as {trained.panel}, but the tested ones are {tested.panel}; "
            "give the file's rows and polarisations, or train on a file with the same panel"
        )


@lru_cache(maxsize=8)
def _check_holds_no_test_draw(trained: ChannelModel, tested: ChannelSpec, seed: int) -> None:
    """`linksim export` writes a model's test draws from the first on, so a file may hold them."""
    if isinstance(trained, TrainingFile) and tested.cls is not FileChannel:
        model = tested.build()
        if trained.holds_any(Samples(model, seed).take("test", 0, model.block_drops)):
            raise InputError(
                f"{trained.settings.path} holds channels that seed {seed} tests on; "
                "export it with another seed, or change the scenario's"
            )
