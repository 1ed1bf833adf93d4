"""The trainer and compiled inference, on a user's own small codec."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from feedback.codecs.fista_net.codec import FistaNet
from feedback.link import Grid, Link, Panel
from feedback.networks.codec import NetworkCodec
from feedback.networks.learned import NetworkSettings
from feedback.networks.runtimes import compiled
from feedback.networks.runtimes.backend import keras, ops
from feedback.networks.training import soap, trainer
from feedback.networks.training.images import ImageSet
from feedback.networks.training.learner import Batch
from feedback.networks.training.recipe import TrainingSettings
from feedback.settings import InputError
from feedback.storage.files import cache_folder
from linksim.streams import complex_normal
from tests.feedback.networks.random_weights import with_random_weights
from tests.feedback.trials import Drawn, nmse_db, training_on, unseen

GRID = Grid(1, 2, Panel(8))
BASIS = np.linalg.qr(complex_normal(np.random.default_rng(0), (16, 4)))[0].T
SUBSPACE = Drawn(GRID, lambda rng, count: (2 * complex_normal(rng, (count, 4)) @ BASIS).reshape(-1, 1, 2, 8))


class Linear(NetworkCodec):
    def networks(self):
        layers = keras.layers
        encoder = keras.Sequential([layers.Flatten(), layers.Dense(self.values)])
        return encoder, keras.Sequential([layers.BatchNormalization(), layers.Dense(self.domain.reals)])


def linear(**training):
    return Linear(NetworkSettings(training=training), Link(GRID))


class Interrupted(Exception):
    pass


def interrupt_halfway(training):
    def progress(fraction, note):
        if fraction >= 0.5:
            raise Interrupted

    training.on_progress = progress
    return training


def test_a_linear_codec_learns_the_wiener_filter(tmp_path):
    codec = linear(samples=64 * 1000, batch=64, snr_db=[10, 10])
    fitted = codec.fit(training_on(SUBSPACE, tmp_path / "checkpoint"))
    codec.load(fitted.arrays)
    # Eight values carry the eight real dimensions, each at an SNR of 10.
    wiener_db = -10 * np.log10(1 + 10)
    assert nmse_db(codec, unseen(SUBSPACE, 8), 10) == pytest.approx(wiener_db, abs=0.3)
    assert fitted.scores["nmse_domain_db_at_10_db"] == pytest.approx(wiener_db, abs=0.3)
    assert fitted.recipe["samples"] == 64 * 1000


def fista_net(**training):
    return FistaNet(FistaNet.Settings(stages=2, training=training), Link(GRID))


@pytest.mark.parametrize("new_codec", [linear, fista_net])
def test_a_resumed_training_equals_an_unbroken_one(new_codec, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    codec, path = new_codec(samples=24 * 100, batch=24, set_size=300), tmp_path / "checkpoint"
    with pytest.raises(Interrupted):
        codec.fit(interrupt_halfway(training_on(SUBSPACE, path)))
    halfway, fractions = path.read_bytes(), []
    training = training_on(SUBSPACE, path)
    training.on_progress = lambda fraction, note: fractions.append(fraction)
    resumed = codec.fit(training).arrays
    assert fractions == pytest.approx([0, *np.arange(51, 101) / 100])

    middle = len(halfway) // 2
    path.write_bytes(halfway[:middle] + bytes(400) + halfway[middle + 400 :])
    unbroken = codec.fit(training).arrays
    assert fractions[51:] == pytest.approx(np.arange(101) / 100)
    np.testing.assert_equal(resumed, unbroken)


class Clocked:
    """A learner that only takes time, on a clock of its own: 7 s to compile, and `step_s(now)` a step."""

    def __init__(self, step_s):
        self.now, self.rates, self.step_s = 0.0, [], step_s

    def monotonic(self):
        return self.now

    def step(self, batch, number, learning_rate):
        self.now += self.step_s(self.now) + 7 * (not self.rates)
        self.rates.append(learning_rate)
        return 1.0

    def errors(self, batch):
        self.now += self.step_s(self.now) * len(batch.images) / 32 / trainer.DECODES_IN_A_STEP
        return np.ones(1)

    place = restore = initialise = staticmethod(lambda x: x)
    state, arrays = list, dict


def timed_fit(learner, training, monkeypatch):
    monkeypatch.setattr(trainer, "time", learner)
    return trainer.Trainer(linear().task(training), training, lambda objective: learner).run()


@pytest.mark.parametrize(("first_s", "later_s"), [(0.1, 0.1), (0.1, 0.5), (0.5, 0.1)])
def test_a_time_budget_is_kept_when_the_load_changes(first_s, later_s, tmp_path, monkeypatch):
    learner = Clocked(lambda now: first_s if now < 60 else later_s)
    fitted = timed_fit(learner, training_on(SUBSPACE, tmp_path / "checkpoint", minutes=2), monkeypatch)
    assert learner.now == pytest.approx(120, abs=1)
    assert fitted.recipe["samples"] == 32 * len(learner.rates)
    assert learner.rates[-1] < 0.01 * max(learner.rates)


def test_a_resumed_time_budget_spends_only_what_was_left(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    first, second, path = Clocked(lambda now: 0.5), Clocked(lambda now: 0.2), tmp_path / "checkpoint"
    with pytest.raises(Interrupted):
        timed_fit(first, interrupt_halfway(training_on(SUBSPACE, path, minutes=2)), monkeypatch)
    timed_fit(second, training_on(SUBSPACE, path, minutes=2), monkeypatch)
    assert first.now + second.now == pytest.approx(120, abs=1)
    assert second.rates[0] == pytest.approx(first.rates[-1], rel=0.2)


def test_the_kernel_and_keras_take_the_same_steps(monkeypatch):
    """The shards, the clipping and the optimiser of the two runtimes agree."""
    monkeypatch.setattr(soap, "refresh_is_due", lambda step: False)  # early eigenvectors are ill defined
    codec, training = fista_net(batch=40), training_on(SUBSPACE)
    objective, images = codec.task(training).objective, codec.image(unseen(SUBSPACE)[:40])
    noise, noise_var = training.noise(0, 40, codec.values, (0, 20))
    losses = []
    for learner in codec.learner(objective), NetworkCodec.learner(codec, objective):
        learner.initialise(lambda count: images)
        batch = learner.place(Batch(images, images, noise, noise_var))
        losses.append([learner.step(batch, number, 0.003) for number in range(7)])
    assert losses[0][-1] < losses[0][0] - 0.05
    np.testing.assert_allclose(*losses, atol=2e-3)


def test_divergence_is_reported(tmp_path):
    class Overflowing(Linear):
        def networks(self):
            return super().networks()[0], keras.layers.Dense(32, lambda x: ops.exp(1e3 * x))

    with pytest.raises(InputError, match="diverged at step 1"):
        Overflowing(NetworkSettings(), Link(GRID)).fit(training_on(SUBSPACE, tmp_path / "checkpoint"))


def test_the_papers_recipe():
    paper = TrainingSettings(recipe="Paper")
    narrow, wide = paper.resolved(512, wideband=False), paper.resolved(2048, wideband=True)
    assert (narrow.samples, narrow.batch, narrow.rate(299, 300)) == (300 * 10_066, 32, 1e-3)
    assert (wide.samples, wide.batch) == (300 * 100_000, 64)
    assert [wide.rate(epoch, 300) for epoch in (99, 100, 299)] == pytest.approx([1e-3, 1e-4, 1e-5])


def test_each_epoch_holds_the_whole_set_in_another_order():
    codec = linear(recipe="paper", set_size=150)
    images = ImageSet(training_on(SUBSPACE), codec.chunk_images, codec.recipe, GRID.entries)
    second, first = images.take(150, 150)[:, 0, 0, 0], images.take(0, 150)[:, 0, 0, 0]
    assert len(set(first)) == 150
    assert set(first) == set(second)
    assert (first != second).any()


@pytest.mark.parametrize("snr_db", [[10], [20, 10], [0, 10, 20], "none"])
def test_a_bad_snr_range_is_refused(snr_db):
    with pytest.raises(ValidationError, match="snr_db"):
        TrainingSettings(snr_db=snr_db)


def test_an_encoder_too_large_to_train_is_refused():
    with pytest.raises(InputError, match="lower ratio or taps"):
        Linear(NetworkSettings(), Link(Grid(64, 4, Panel(256))))


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="only TensorFlow converts to LiteRT")
def test_a_compiled_graph_is_cached_and_rebuilt_when_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("LINKSIM_CACHE", str(tmp_path))
    monkeypatch.setenv("LINKSIM_DEVICE", "cpu")
    built, x = [], np.arange(45, dtype=np.float32).reshape(15, 3)

    def run(gain):
        def graph():
            built.append(gain)
            return lambda a, b: gain * a - b

        key = compiled.key_of("", {"gain": np.array(gain)})
        np.testing.assert_allclose(
            compiled.compile_graph(graph, [(3,), (3,)], key)(x, x + 1), gain * x - x - 1
        )

    run(2), run(2)
    (entry,) = cache_folder("compiled").iterdir()
    entry.write_bytes(b"\1" + entry.read_bytes()[1:])
    run(2), run(2), run(3)
    assert built == [2, 2, 3]


def test_a_graph_that_litert_lacks_runs_on_the_backend():
    matrices = np.eye(2, dtype=np.float32) * np.arange(1, 4)[:, None, None]
    inverse = compiled.compile_graph(lambda: ops.linalg.inv, [(2, 2)], None)
    np.testing.assert_allclose(inverse(matrices), np.linalg.inv(matrices), rtol=1e-6)


DECODE = """
import json, sys
import numpy as np
from feedback.codecs.fista_net.codec import FistaNet
from feedback.link import Grid, Link, Panel
from feedback.networks.runtimes.device import select

codec = FistaNet(FistaNet.Settings(), Link(Grid(1, 2, Panel(8))))
codec.load(dict(np.load(sys.argv[1])))
device = select("cpu")
estimate = codec.decode(codec.encode(np.load(sys.argv[2])).intact()).channel
heavy = sorted({"tensorflow", "keras", "jax"} & set(sys.modules))
print(json.dumps([device, heavy, estimate.view(np.float32).tolist()]))
"""


@pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="compares the other backends with this one"
)
@pytest.mark.parametrize(("backend", "imported"), [("tensorflow", []), ("jax", [])])
def test_another_process_decodes_alike_silently_and_with_few_imports(
    backend, imported, tmp_path, monkeypatch
):
    monkeypatch.setenv("LINKSIM_DEVICE", "cpu")
    codec, h = with_random_weights(FistaNet, GRID, stages=2), unseen(SUBSPACE)[:3]
    codec.settings = FistaNet.Settings()  # the stages come from the weights
    expected = codec.decode(codec.encode(h).intact()).channel
    np.savez(tmp_path / "weights.npz", **codec.arrays)
    np.save(tmp_path / "h.npy", h)
    command = [sys.executable, "-c", DECODE, tmp_path / "weights.npz", tmp_path / "h.npy"]
    environment = os.environ | {"KERAS_BACKEND": backend}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stderr == ""
    device, heavy, estimate = json.loads(result.stdout)
    assert (device, heavy) == (f"cpu ({backend})", imported)
    np.testing.assert_allclose(estimate, expected.view(np.float32), atol=1e-5)
