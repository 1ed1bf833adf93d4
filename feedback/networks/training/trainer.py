"""Trains an encoder and a decoder through the noisy uplink, in any runtime."""

import json
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import count

from feedback.arrays import Array
from feedback.fitting import Fitted, Training
from feedback.networks.losses import loss_db
from feedback.networks.training.checkpoint import Checkpoint
from feedback.networks.training.images import ImageSet, ToImages
from feedback.networks.training.learner import Batch, Learner, Objective
from feedback.networks.training.pace import FixedSteps, Pace, TimeBudget
from feedback.networks.training.uplinks import TrainingUplink
from feedback.numerics.threads import one_blas_thread
from feedback.settings import InputError

CHECKPOINT_SECONDS = 30.0
REPORTED_STEPS = 25
VALIDATION_SAMPLES, VALIDATION_REALS, VALIDATION_ENTRIES = 1024, 2**21, 2**25
DECODES_IN_A_STEP = 4
"""Training on a sample takes about as long as decoding it this many times."""


def nmse_score(error: float) -> tuple[str, float]:
    return "nmse_domain_db", round(loss_db(error, None), 2)


def sgcs_score(error: float) -> tuple[str, float]:
    return "sgcs", round(1 - error, 4)


@dataclass(frozen=True)
class Task:
    """What is to be learned."""

    objective: Objective
    uplink: TrainingUplink
    training_images: ToImages
    validation_images: Callable[[Array], Array]
    """From channels."""
    encoder_input: Callable[[Array], Array]
    """What the UE makes of images before its network."""
    image_reals: int
    channel_entries: int
    """In one channel, before it becomes an image."""
    any_phase: bool = True
    """Whether an image is as likely at any phase."""
    score: Callable[[float], tuple[str, float]] = nmse_score
    """The name and the value that a mean validation error is recorded under."""

    @property
    def validation_samples(self) -> int:
        """Fewer of large channels, each of which averages over more entries."""
        by_size = VALIDATION_REALS // self.image_reals, VALIDATION_ENTRIES // self.channel_entries
        return max(1, min(VALIDATION_SAMPLES, *by_size))


class Trainer:
    """One training. Every batch is a function of its number, so a resumed run equals an unbroken one.

    new_learner is called in `run`, so that a time budget covers building the networks too.
    """

    def __init__(self, task: Task, training: Training, new_learner: Callable[[Objective], Learner]) -> None:
        self.task, self.training, self.recipe = task, training, task.objective.recipe
        self._new_learner = new_learner
        self._images = ImageSet(
            training, task.training_images, self.recipe, task.channel_entries, task.any_phase
        )

    def run(self) -> Fitted:
        began = time.monotonic()
        self.training.progress(0, "setting up")
        learner = self._new_learner(self.task.objective)
        shapes = [array.shape for array in learner.state()]
        identity = json.dumps([asdict(self.recipe), self.training.minutes, type(learner).__name__, shapes])
        validation = self._validation_images()
        if resumed := Checkpoint.read(self.training.checkpoint, identity):
            learner.restore(resumed.state)
            began -= resumed.seconds
        else:
            learner.initialise(lambda count: self._images.take(0, count))
        pace = self._pace(len(validation))
        with one_blas_thread():
            steps = self._train(learner, pace, resumed.step if resumed else 0, began, identity)
        return Fitted(learner.arrays(), self._recipe_used(steps), self._scores(learner, validation))

    def _pace(self, validation_samples: int) -> Pace:
        if self.training.minutes is None:
            return FixedSteps(self.recipe.steps)
        decodes = validation_samples * len(self.task.uplink.validation_noise(1))
        reserved_steps = decodes / DECODES_IN_A_STEP / self.recipe.batch
        return TimeBudget(60 * self.training.minutes, reserved_steps, self.recipe.steps)

    def _train(self, learner: Learner, pace: Pace, step: int, began: float, identity: str) -> int:
        """Goes on from `step` steps until the pace says stop, and returns how many there were in all."""
        batches, losses, saved = self._batches(learner, step), [], time.monotonic()
        while step < (steps := pace.steps(step, time.monotonic() - began)):
            losses.append(learner.step(next(batches), step, self.recipe.rate(step, steps)))
            step += 1
            if not math.isfinite(losses[-1]):
                raise InputError(f"training diverged at step {step}; lower training.learning_rate")
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                checkpoint = Checkpoint(step, time.monotonic() - began, learner.state())
                checkpoint.write(self.training.checkpoint, identity)
                saved = time.monotonic()
            del losses[:-REPORTED_STEPS]
            recent_db = loss_db(sum(losses) / len(losses), self.task.objective.floor)
            self.training.progress(step / steps, f"loss {recent_db:.1f} dB")
        return step

    def _batches(self, learner: Learner, first: int) -> Iterator[Batch]:
        """The batches from number `first`, each drawn and put on the device while the last is in use."""

        def prepare(step: int) -> Batch:
            images = self._images.take(step * self.recipe.batch, self.recipe.batch)
            noise = self.task.uplink.noise(step, len(images))
            return learner.place(Batch(self.task.encoder_input(images), images, *noise))

        with ThreadPoolExecutor(1) as background:
            coming = background.submit(prepare, first)
            for step in count(first + 1):
                batch, coming = coming.result(), background.submit(prepare, step)
                yield batch

    def _validation_images(self) -> Array:
        """Fewer in a short time budget, so that most of it is left for training."""
        samples = self.task.validation_samples
        if self.training.minutes is not None:
            samples = math.ceil(samples * min(1, self.training.minutes / 2))
        return self.task.validation_images(self.training.validation(samples))

    def _scores(self, learner: Learner, images: Array) -> dict[str, float]:
        inputs, scores = self.task.encoder_input(images), {}
        for ending, noise in self.task.uplink.validation_noise(len(images)).items():
            name, score = self.task.score(float(learner.errors(Batch(inputs, images, *noise)).mean()))
            scores[name + ending] = score
        return scores

    def _recipe_used(self, steps: int) -> dict[str, object]:
        samples = steps * self.recipe.batch
        used = {
            "samples": samples,
            "set_size": min(samples, self.recipe.set_size),
            "learning_rate": round(self.recipe.peak_rate(steps), 5),
            "snr_db": self.recipe.snr_db and list(self.recipe.snr_db),
        }
        return asdict(self.recipe) | used
