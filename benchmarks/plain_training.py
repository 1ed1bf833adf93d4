"""The start of the script that a Keras user would train FISTA-Net with: the peer of `linksim train`.

It draws the same channels, ahead of the steps, but has no uplink noise and no validation, and uses Adam.
`python -m benchmarks.plain_training SCENARIO` prints the samples trained on, and their final rate a second.
"""

import sys
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.plain_network import plain_form
from feedback.arrays import Array
from feedback.networks.runtimes.backend import keras
from linksim.runner.plan import Plan
from linksim.scenario.study import load_study
from linksim.training import ChannelTraining

WARM_UP_STEPS, TIMED_STEPS = 12, 36


def main(scenario: str) -> None:
    (spec,) = Plan(load_study(scenario)).codecs
    codec: Any = spec.without_weights
    training, batch = ChannelTraining(spec.channel.single_user.model, Path("unused")), codec.recipe.batch
    codec.load(codec.export(codec.first_weights(lambda _: codec.image(training.channels(0, 128)))))

    def batches() -> Iterator[tuple[Array, Array]]:
        for first in count(step=batch):
            flat = codec.image(training.channels(first, batch)).reshape(batch, -1)
            yield flat, flat

    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: ends.append(time.perf_counter())
    )
    plain, steps = plain_form(codec), WARM_UP_STEPS + TIMED_STEPS
    plain.compile(keras.optimizers.Adam(), "mse")
    plain.fit(batches(), steps_per_epoch=steps, callbacks=[clock], shuffle=False, verbose=0)
    print(steps * batch, TIMED_STEPS * batch / (ends[-1] - ends[-1 - TIMED_STEPS]))


if __name__ == "__main__":
    main(sys.argv[1])
