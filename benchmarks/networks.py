"""FISTA-Net's decoding, beside plain Keras, the processor's peak and an earlier release.

For the last, set `LINKSIM_RELEASE` to the folder of a checkout of that release.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import linksim
from benchmarks.network_sizes import SIZES, earlier_release, scenario_at
from benchmarks.peak import peak_macc_per_second
from benchmarks.plain_network import plain_decoder
from benchmarks.timing import Race, per_second
from feedback.codecs.fista_net.sizes import folded_stage_macc

REPORTS, SAMPLES = 1152, 32  # the speed does not depend on how well the network is trained

DECODING = """
import sys
import numpy as np
import linksim
from benchmarks.timing import per_second

codec, values = linksim.make_codec(sys.argv[1], "net"), np.load(sys.argv[2])
noise_var = np.full_like(values, 0.01)
print(per_second(lambda: codec.decode_image(values, noise_var), len(values), 2))
"""


def races(*sizes: str) -> Iterator[Race]:
    peak = peak_macc_per_second()
    for size in sizes or SIZES:
        with tempfile.TemporaryDirectory() as folder:
            yield from _races_at(size, peak, Path(folder))


def _races_at(size: str, peak: float, folder: Path) -> Iterator[Race]:
    name, scenario = f"FISTA-Net decoding, {size}", scenario_at(size, SAMPLES, folder / "ours.toml")
    codec: Any = linksim.make_codec(scenario, "net")
    h = linksim.draw_channels(scenario, set={"drops": 128})
    values = np.resize(codec.encode_input(codec.image(h)), (REPORTS, codec.values))
    noise_var, graph = np.full_like(values, 0.01), plain_decoder(codec)

    def peer_at(batch: int) -> float:
        return per_second(lambda: graph(values[:batch], noise_var[:batch]).numpy(), batch, 0.5)

    peer, batch = max((peer_at(batch), batch) for batch in (16, 64, 256))
    ours = per_second(lambda: codec.decode_image(values, noise_var), len(values), 2)
    first = values[:batch], noise_var[:batch]
    note = f"outputs differ by at most {np.abs(codec.decode_image(*first) - graph(*first)).max():.0e}"
    yield Race(name, "report", ours, f"tf.function, batch {batch}", peer, 4.5, note)

    macc = codec.stages * folded_stage_macc(2 * codec.fine_grid.entries, codec.values)
    note = f"{peak / 1e9:.0f} G multiply-adds a second, and {macc / 1e6:.1f} M in a report"
    yield Race(name, "report", ours, "The cores' peak", peak / macc, 0.75, note)

    if release := earlier_release(size, folder):
        np.save(codewords := folder / "codewords.npy", values)
        scenario = scenario_at(size, SAMPLES, folder / "release.toml", for_release=True)
        peer = float(release.python("-c", DECODING, scenario, codewords))
        yield Race(name, "report", ours, "The release", peer, 1.7)
