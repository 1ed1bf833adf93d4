"""The user's own channels, from a file."""

import hashlib
import math
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from feedback.arrays import Array, energy
from feedback.link import Grid
from feedback.settings import InputError, InputFile
from linksim.channels.base import ChannelModel, ChannelSettings, Trajectory
from linksim.channels.file.description import describe
from linksim.channels.file.formats.registry import FormatKeys
from linksim.channels.file.overlap import unseen_drops
from linksim.channels.file.recording import Recording, open_recording
from linksim.channels.synchronisation import SynchronisedTrajectory
from linksim.streams import Split, Streams

VALIDATION_SHARE = 0.1
CHECKED_AHEAD_BYTES = 2**26
"""A file up to this size is checked for bad values before a run starts, and a larger one as it is read."""


class FileSettings(FormatKeys, ChannelSettings):
    """Frequency responses, path gains or CsiNet's samples, in a .npy, .npz, .mat or .h5 file."""

    model: str = "file"
    path: InputFile
    """The test drops, which are used in order."""
    train_path: InputFile | None = None
    """A file with the same layout to train on. Drops that are also in `path` are left out."""
    train_fraction: float | None = Field(None, gt=0, lt=1)
    """The first part of `path` to train on instead; only the rest is then tested on."""

    @model_validator(mode="after")
    def _train_on_one_source(self) -> Self:
        if self.train_path and self.train_fraction:
            raise InputError("train_path and train_fraction both name the training data; remove one")
        return self


class FileChannel(ChannelModel):
    """Replays a file's drops in order. A drop serves its first `users` users that have a path."""

    Settings = FileSettings
    settings: FileSettings

    def __init__(self, settings: FileSettings) -> None:
        super().__init__(settings)
        self._test = test = open_recording(Path(settings.path), settings)
        self._train = open_recording(Path(settings.train_path), settings) if settings.train_path else test
        # Only one of the two files may know its spacing.
        if replace(self._train.grid, spacing_khz=test.grid.spacing_khz) != test.grid:
            raise InputError(
                f"{self._train.path} has drops of {self._train.grid}, but {test.path} has {test.grid}; "
                "train on a file with the same tones and antennas"
            )
        for recording in (test, self._train):
            if settings.users > recording.users:
                raise InputError(
                    f"{recording.path} has {recording.users} user(s) in each drop, not {settings.users}; "
                    'lower users, or name a "user" axis'
                )
        # The split does not depend on `users`, so a codec trained for one user has seen no test drop.
        drops = _drops_with_a_path(test)
        self._first_test = int(drops[min(round((settings.train_fraction or 0) * len(drops)), len(drops) - 1)])
        self._test_drops = self._with_enough_users(*self.test_part)

    @property
    def grid(self) -> Grid:
        return self._test.grid

    def drops(self, split: Split) -> int:
        return len(self._indices(split))

    def draw(self, streams: Streams, block: int) -> Trajectory:
        recording = self._test if streams.split == "test" else self._train
        drops = self._indices(streams.split)[block * self.block_drops : (block + 1) * self.block_drops]
        if not len(drops):
            raise InputError(f"{recording.path} has only {self.drops(streams.split)} {streams.split} drops")
        replay = _Replay(recording, drops, self.settings.users)
        return SynchronisedTrajectory(replay, self.grid) if recording.synchronised else replay

    def check_times(self, slots: int, slot_s: float) -> None:
        test = self._test
        instants = [_instant(test, slot * slot_s) for slot in range(slots)]
        if math.prod(test.reader.array.stored.shape) * 8 <= CHECKED_AHEAD_BYTES:
            for instant in instants:
                test.values(self._test_drops, instant)

    def describe(self) -> list[str]:
        recordings = [self._test] if self._train is self._test else [self._test, self._train]
        lines = [line for recording in recordings for line in describe(recording, self.settings.users)]
        if self.settings.train_fraction:
            lines.append(
                f"The last {len(self._test_drops)} drops are tested on; those before are for training."
            )
        return lines

    def trained_for(self) -> dict[str, Any]:
        s, train = self.settings, self._train
        if not self._has_training_data:
            return {"model": s.model, "training_data": None}
        digest = _file_digest(train).copy()
        digest.update(self._training_drops.astype("<i8").tobytes())
        keys = train.keys.model_dump(mode="json", exclude_none=True, exclude={"step_ms"})
        changes = {
            "synchronised": train.synchronised,
            "path_loss_removed": train.has_path_loss,
            "guard_tones": train.reader.shape[0] - train.grid.subcarriers,
        }
        made = {name: change for name, change in changes.items() if change}
        return {"model": s.model, "training_data": digest.hexdigest(), **keys, **made}

    @property
    def test_part(self) -> tuple[Recording, Array]:
        """The recording that is tested on, and the drops that are, for any number of users."""
        drops = _drops_with_a_path(self._test)
        return self._test, drops[drops >= self._first_test]

    @property
    def _has_training_data(self) -> bool:
        return bool(self.settings.train_path or self.settings.train_fraction)

    @cached_property
    def _training_drops(self) -> Array:
        """The drops to train and validate on."""
        s, train = self.settings, self._train
        if not self._has_training_data:
            raise InputError(
                f"{train.path} is all test data; to train, set channel.train_path or train_fraction"
            )
        drops = _unseen(
            train, train.drops if s.train_path else self._first_test, self._test, self._first_test
        )
        if len(drops):
            drops = self._with_enough_users(train, drops)
        if len(drops) < 2:
            raise InputError(
                f"{train.path} leaves {len(drops)} drops to train and validate on that are not test drops of "
                f"{self._test.path}; give train_path other drops, or split one file with train_fraction"
            )
        return drops

    def _with_enough_users(self, recording: Recording, drops: Array) -> Array:
        users = self.settings.users
        kept: Array = drops[recording.has_path[drops].sum(axis=1) >= users]
        if not len(kept):
            raise InputError(f"{recording.path} has no drop in which {users} users have a path; lower users")
        return kept

    def _indices(self, split: Split) -> Array:
        if split == "test":
            return self._test_drops
        drops = self._training_drops
        held_out = math.ceil(VALIDATION_SHARE * len(drops))
        return drops[:-held_out] if split == "train" else drops[-held_out:]


def _drops_with_a_path(recording: Recording) -> Array:
    return np.flatnonzero(recording.has_path.any(axis=1))


@lru_cache(maxsize=2)
def _unseen(train: Recording, train_stop: int, test: Recording, first_test: int) -> Array:
    """The training drops before `train_stop` that repeat no test drop from `first_test` on."""
    ours, theirs = _drops_with_a_path(train), _drops_with_a_path(test)
    ours = ours[ours < train_stop]
    return unseen_drops(train, ours, [(test, theirs[theirs >= first_test])]) if len(ours) else ours


@lru_cache(maxsize=2)
def _file_digest(recording: Recording) -> "hashlib._Hash":
    with recording.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256")


def _instant(recording: Recording, time_s: float) -> int:
    """The file's index for that time."""
    step_ms = recording.keys.step_ms or 1.0
    steps = time_s * 1e3 / step_ms
    if time_s and recording.instants == 1:
        raise InputError(
            f"{recording.path} has one instant; remove [timing], or {recording.reader.TIME_HINT}"
        )
    if not math.isclose(steps, round(steps), rel_tol=1e-6):
        raise InputError(
            f"{recording.path} has an instant every {step_ms:g} ms, and none at {time_s * 1e3:g} ms; "
            "make timing.slot_ms a multiple of channel.step_ms"
        )
    if round(steps) >= recording.instants:
        raise InputError(
            f"{recording.path} ends, or is first all zero, after {(recording.instants - 1) * step_ms:g} ms, "
            f"before the slot at "
            f"{time_s * 1e3:g} ms; lower timing.slots"
        )
    return round(steps)


class _Replay:
    """The trajectory of some of a file's drops."""

    def __init__(self, recording: Recording, drops: Array, users: int) -> None:
        self._recording, self._drops = recording, drops
        self._served = np.argsort(~recording.has_path[drops], axis=1, kind="stable")[:, :users]
        first = self._read(0)
        self._ready = {0: first}
        # Path loss can put the squares below what single precision holds.
        total = energy(first.reshape(-1, recording.grid.entries).astype(complex))
        power = total.reshape(len(drops), users) / recording.grid.entries
        self.path_gain = power if recording.has_path_loss else None
        scale = np.ones_like(power) if recording.keys.normalise is False else power**-0.5
        self._scale = scale.astype(np.float32)[..., None, None, None]

    def at(self, time_s: float) -> Array:
        instant = _instant(self._recording, time_s)
        h = self._ready.pop(instant) if instant in self._ready else self._read(instant)
        scaled: Array = h * self._scale
        return scaled

    def _read(self, instant: int) -> Array:
        h = self._recording.channels(self._drops, instant)
        return h if self._recording.users == 1 else h[np.arange(len(h))[:, None], self._served]
