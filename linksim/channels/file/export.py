"""Writes a model's channels to a file that the `file` channel reads back."""

import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from feedback.arrays import Array
from feedback.domain import AngularDelay
from feedback.networks.pretrained.convention import csinet_domain, csinet_images
from feedback.settings import InputError
from feedback.storage.files import replacing
from linksim.channels.base import ChannelModel
from linksim.channels.file.formats.registry import ExportNote
from linksim.channels.file.stored import CSINET_VARIABLE
from linksim.channels.file.writers import MAT_BYTES, WRITERS, StreamedArray
from linksim.streams import Streams


def export(
    model: ChannelModel,
    streams: Streams,
    drops: int,
    times_s: Sequence[float],
    path: Path,
    csinet: bool = False,
    on_progress: Callable[[int], None] | None = None,
) -> str:
    """Writes the first `drops` drops at evenly spaced times. Returns the `[channel]` table that reads them.

    The array is `H`, [drop, time, user, subcarrier, rx, tx], without a time or user axis of size 1.
    With `csinet` it is `HT`, in CsiNet's format. `on_progress` is told each block's number of drops.
    """
    grid, users, instants = model.grid, int(model.settings.users), len(times_s)
    _check(model, streams, drops, times_s, path)
    keys: dict[str, Any] = {
        "rows": grid.panel.rows,
        "polarisations": grid.panel.polarisations,
        "spacing_khz": grid.spacing_khz,
        "tone_numbers": grid.tone_numbers and list(grid.tone_numbers),
    }
    shape: tuple[int, ...]
    dtype = np.dtype(np.float32 if csinet else np.complex64)
    if csinet:
        if users * instants > 1:
            raise InputError("CsiNet's format holds one user at one instant; set users and timing.slots to 1")
        domain = csinet_domain(grid)
        keys |= {"subcarriers": grid.subcarriers, "rx": grid.rx, "delay_taps": domain.taps}
        name, shape = CSINET_VARIABLE, (drops, domain.reals)
    else:
        sizes = {"drop": drops} | {axis: n for axis, n in (("time", instants), ("user", users)) if n > 1}
        keys |= {
            "axes": [*sizes, "subcarrier", "rx", "tx"],
            "delay_taps": grid.delay_taps,
            "normalise": False,
        }
        if instants > 1:
            keys["step_ms"] = round(float(times_s[1] - times_s[0]) * 1e3, 12)
        name, shape = "H", (*sizes.values(), *grid.shape)
    _check_room(path, math.prod(shape) * dtype.itemsize)
    # The note is written first, and only a trajectory tells whether there is path loss.
    drawn = {0: model.draw(streams, 0)}
    if not csinet:
        keys["path_loss"] = getattr(drawn[0], "path_gain", None) is not None

    def parts() -> Iterator[tuple[int, int, Array]]:
        for block, first in enumerate(range(0, drops, model.block_drops)):
            trajectory = drawn.pop(block) if block in drawn else model.draw(streams, block)
            count = min(model.block_drops, drops - first)
            for instant, time_s in enumerate(times_s):
                h = trajectory.at(time_s)[:count]
                values = _csinet_samples(domain, h[:, 0]) if csinet else h if users > 1 else h[:, 0]
                yield first, instant, values.astype(dtype, copy=False)
            if on_progress:
                on_progress(count)

    description = ExportNote(**keys)
    with replacing(path) as partial:
        note = description.model_dump_json(exclude_none=True)
        WRITERS[path.suffix.lower()](partial, StreamedArray(name, shape, dtype, instants, parts(), note))
    table = {"model": "file", "path": str(path.resolve()), "users": users}
    return tomlkit.dumps(
        {"channel": table | description.model_dump(exclude_none=True, exclude={"path_loss"})}
    )


def _csinet_samples(domain: AngularDelay, h: Array) -> Array:
    """Rows of [re/im, angle, tap], scaled to a largest magnitude of 0.5 and centred on 0.5."""
    return csinet_images(domain.forward(h)).reshape(len(h), -1)


def _check(model: ChannelModel, streams: Streams, drops: int, times_s: Sequence[float], path: Path) -> None:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path}: cannot write this kind of file; end its name with {', '.join(WRITERS)}")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"{path}: cannot write there; name a file in a folder that exists")
    if not 1 <= drops <= (model.drops(streams.split) or drops):
        raise InputError(f"cannot export {drops} drops; ask for 1 to {model.drops(streams.split) or 'more'}")
    steps = np.diff(times_s)
    if not len(times_s) or (steps <= 0).any() or not np.allclose(steps, steps[:1], atol=0):
        raise InputError("the times to export must rise in equal steps")
    if len(steps):
        model.check_times(len(times_s), float(steps[0]))


def _check_room(path: Path, size: int) -> None:
    if path.suffix.lower() == ".mat" and size > MAT_BYTES:
        raise InputError(
            f"{path}: {size / 1e9:.1f} GB of channels exceed a .mat file's 2 GB; export fewer drops, "
            "or to .h5, which MATLAB reads with h5read"
        )
    if size > (free := shutil.disk_usage(path.parent).free):
        raise InputError(
            f"{path}: the channels take {size / 1e9:.1f} GB, but {free / 1e9:.1f} GB are free; "
            "export fewer drops or slots"
        )
