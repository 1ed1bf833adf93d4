"""FISTA-Net's Keras form on a GPU, under any backend. Without a GPU it rehearses on the CPU."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import linksim
from benchmarks.plain_network import keras_fit_per_second, plain_form
from benchmarks.timing import Race, per_second
from feedback.codecs.fista_net.codec import FistaNet
from feedback.link import Link
from feedback.networks.codec import NetworkCodec
from feedback.networks.runtimes import compiled, device
from feedback.networks.runtimes.backend import ops
from feedback.networks.scale import restore_scale
from feedback.networks.training.learner import Batch
from linksim.channels.cost2100.model import Cost2100
from linksim.training import ChannelTraining

H100_REPORTS_PER_SECOND, H100_SAMPLES_PER_SECOND = 200_000, 20_000
LARGEST_ERROR_DB = -40


def races() -> Iterator[Race]:
    yield _decoding()
    yield _training()


def _decoding() -> Race:
    codec: Any = linksim.make_codec("mmwave", "fista-net")
    some = codec.encode(linksim.draw_channels("mmwave")).values
    where = device.select("auto")
    batch = compiled.gpu_batch([some.shape[1:]]) if device.gpu() else compiled.CPU_BATCH
    values = np.resize(some, (4 * batch, codec.values))
    noise_var = np.full_like(values, 0.01)

    device.select("cpu")
    by_kernel = codec.decode_image(values, noise_var)
    device.select("auto")
    by_keras = NetworkCodec.decode_image(codec, values, noise_var)
    error_db = 10 * np.log10(np.mean((by_keras - by_kernel) ** 2) + 1e-30)
    if not error_db < LARGEST_ERROR_DB:
        raise SystemExit(f"{where} differs from the CPU kernel by {error_db:.0f} dB")

    plain, gain = plain_form(codec), ops.convert_to_tensor(codec.arrays["gain"])
    plain.decode(ops.ones((1, codec.values)), ops.ones((1, codec.values)))
    peer = compiled.backend_function(
        lambda: lambda v, n: restore_scale(ops, plain.decode(v, n), n, gain), batch
    )
    return Race(
        f"mmwave decoding on {where}",
        "report",
        per_second(lambda: NetworkCodec.decode_image(codec, values, noise_var), len(values), 3),
        f"Plain Keras, batch {batch}",
        per_second(lambda: peer(values, noise_var), len(values), 3),
        1,
        f"{error_db:.0f} dB from the CPU kernel; the goal on an H100 is {H100_REPORTS_PER_SECOND:,} a second",
    )


def _training() -> Race:
    model = Cost2100(Cost2100.Settings(environment="indoor"))
    codec = FistaNet(FistaNet.Settings(ratio="1/16"), Link(model.grid))
    training = ChannelTraining(model, Path("unused"))
    objective = codec.task(training).objective
    size, steps = objective.recipe.batch, 25 if device.gpu() else 2
    images = codec.image(training.channels(0, size))
    learner = NetworkCodec.learner(codec, objective)
    learner.initialise(lambda _: images)
    batch, numbers = Batch(images, images, *training.noise(0, size, codec.values, (10, 30))), count(4)

    def train() -> None:
        for _ in range(steps):
            learner.step(learner.place(batch), next(numbers), 1e-3)

    ours = per_second(train, steps * size, 3)
    codec.load(codec.export(learner.arrays()))
    peer = keras_fit_per_second(codec, np.resize(images, (steps * size, *codec.image_shape)), size)
    note = f"batch {size}, without channel draws; the goal on an H100 is {H100_SAMPLES_PER_SECOND:,} a second"
    return Race(f"Table I training on {device.select('auto')}", "sample", ours, "Keras fit", peer, 1, note)
