"""A file that a scheme names in `train_on`, and that is never tested on."""

from functools import cached_property

from feedback.arrays import Array
from feedback.settings import InputError
from linksim.channels.file.description import describe
from linksim.channels.file.model import FileChannel, FileSettings
from linksim.channels.file.overlap import holds_any, unseen_drops


class TrainingFileSettings(FileSettings):
    """The file's own keys, and the other files of the run whose drops it must not repeat."""

    tested_on: FileSettings | None = None
    mixed_with: tuple["TrainingFileSettings", ...] = ()


class TrainingFile(FileChannel):
    """All of `path` is for training and validation, unless `train_path` or `train_fraction` names a part."""

    Settings = TrainingFileSettings
    settings: TrainingFileSettings

    def describe(self) -> list[str]:
        use = f"{len(self._training_drops)} drops of {self._train.path.name} are for training and validation."
        return [*describe(self._train, users=1), use]

    def holds_any(self, h: Array) -> bool:
        """Whether one of the channels, [batch, subcarrier, rx, tx], is among the training drops."""
        return holds_any(self._train, self._training_drops, h)

    @property
    def _has_training_data(self) -> bool:
        return True

    @cached_property
    def _training_drops(self) -> Array:
        s = self.settings
        seen = [(other._train, other._training_drops) for other in map(TrainingFile, s.mixed_with)]
        if s.tested_on:
            seen.append(FileChannel(s.tested_on).test_part)
        is_split = s.train_path or s.train_fraction
        drops = unseen_drops(self._train, super()._training_drops if is_split else self._test_drops, seen)
        if len(drops) < 2:
            raise InputError(
                f"{self._train.path} has {len(drops)} drops that are neither tested on nor in another file "
                "of train_on; name a file with other drops, or split the tested one with train_fraction"
            )
        return drops
