"""FISTA-Net's training by the whole command, beside a Keras script and an earlier release.

For the last, set `LINKSIM_RELEASE` to the folder of a checkout of that release.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.network_sizes import SIZES, Installation, earlier_release, scenario_at
from benchmarks.timing import Race


def races(*sizes: str) -> Iterator[Race]:
    for size in sizes or SIZES:
        with tempfile.TemporaryDirectory() as folder:
            yield from _races_at(size, Path(folder))


def _races_at(size: str, folder: Path) -> Iterator[Race]:
    name, samples, ours = f"FISTA-Net training, {size}", SIZES[size].samples, Installation(folder / "ours")
    path = folder / "scenario.toml"
    ours.training_s(scenario_at(size, 1, path))  # compiles the kernel, if it is not cached yet
    one_step_s = ours.training_s(scenario_at(size, 2, path))
    speed = samples / ours.training_s(scenario_at(size, samples, path))

    # The script is stopped early, and charged for the other samples at the speed that it had reached.
    script_s, printed = ours.timed("-m", "benchmarks.plain_training", path)
    done, steady = map(float, printed.split()[-2:])
    note = (
        f"whole commands for {samples:,} samples; ours for one step takes {one_step_s:.1f} s; against the "
        f"peer's steps and channel draws alone, {speed / steady:.1f}×"
    )
    yield Race(name, "sample", speed, "Keras fit", samples / (script_s + (samples - done) / steady), 7, note)

    if release := earlier_release(size, folder):
        peer = samples / release.training_s(scenario_at(size, samples, path, for_release=True))
        yield Race(name, "sample", speed, "The release", peer, 3.5, "the whole command on both sides")
