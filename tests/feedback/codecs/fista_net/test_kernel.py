"""The CPU kernel against the Keras form, which is the definition."""

import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest

from feedback.codecs.fista_net.codec import FistaNet
from feedback.codecs.fista_net.kernel import vectors
from feedback.codecs.fista_net.kernel.form import KernelForm
from feedback.codecs.tslr.codec import Tslr
from feedback.codecs.tslr.svd import TslrSvd
from feedback.link import Grid, Panel
from feedback.networks.runtimes.gradients import loss_and_gradients
from tests.feedback.networks.random_weights import with_random_weights

CASES = {
    "odd sizes": (FistaNet, Grid(3, 1, Panel(5)), 17, {"stages": 3}),
    "several chunks and panels": (FistaNet, Grid(1, 6, Panel(7)), 33, {"stages": 2, "ratio": 0.5}),
    "whole tiles": (FistaNet, Grid(1, 4, Panel(8)), 16, {"stages": 2, "oversampling": 1}),
    "one pixel": (FistaNet, Grid(1, 1, Panel(1)), 1, {"stages": 2, "ratio": 0.5}),
    "tslr": (Tslr, Grid(1, 5, Panel(7)), 5, {"stages": 2}),
    "tslr with few unknowns": (Tslr, Grid(1, 9, Panel(3)), 5, {"stages": 1, "width": 1, "ratio": 0.5}),
    "tslr from zero": (Tslr, Grid(3, 1, Panel(5)), 3, {"stages": 1, "start": "zero"}),
    "tslr in the paper's form": (Tslr, Grid(1, 5, Panel(7)), 5, {"stages": 1, "oversampling": 1}),
    "tslr-svd with fine taps": (TslrSvd, Grid(3, 2, Panel(5)), 3, {"stages": 1, "oversampling": 2}),
    "tslr-svd": (TslrSvd, Grid(1, 5, Panel(7)), 19, {"stages": 2}),
}


class Case:
    """A loss that depends on every output, of the encoder and the decoder together."""

    def __init__(self, name):
        codec_class, grid, batch, keys = CASES[name]
        self.codec = codec = with_random_weights(codec_class, grid, **keys)
        rng = np.random.default_rng(1)
        self.inputs = rng.standard_normal((batch, *codec.input_shape), np.float32)
        self.images = rng.standard_normal((batch, *codec.image_shape), np.float32)
        self.noise_var = rng.random((batch, codec.values), np.float32)
        self.trained = {name: codec.arrays[name] for name in codec.trained_shapes()}

    def loss(self, form, weights, tensor=np.asarray):
        networks, images = self.codec.networks_in(form, weights), tensor(self.images)
        values = networks.encode(tensor(self.inputs))
        decoded, own_terms = networks.decode(values, tensor(self.noise_var), images)
        return form.ops.sum(self.codec.representation.error(form.ops, decoded, images) + own_terms)

    def by_kernel(self):
        form = KernelForm()

        def loss(trained):
            return self.loss(form, self.codec.arrays | trained)

        doubled = {name: 2 * weight for name, weight in self.trained.items()}
        loss_and_gradients(loss, doubled)  # leaves its traces in the kernel's memory
        decoded = self.codec.decode_image(self.codec.encode_input(self.inputs), self.noise_var)
        return decoded, loss_and_gradients(loss, self.trained)[1]

    def by_keras(self):
        from feedback.codecs.fista_net.keras_form import KerasForm
        from feedback.networks.runtimes.backend import ops, to_numpy

        tensor = ops.convert_to_tensor
        layouts = {name: tensor(self.codec.arrays[name]) for name in self.codec.layout_shapes()}
        gradients = backend_gradients(
            lambda trained: self.loss(KerasForm(), layouts | trained, tensor),
            {name: tensor(weight) for name, weight in self.trained.items()},
        )
        network = self.codec.network
        decoded = network.decode(network.encoder(tensor(self.inputs)), tensor(self.noise_var))
        return to_numpy(decoded), {name: to_numpy(gradient) for name, gradient in gradients.items()}


def backend_gradients(loss, tensors):
    from feedback.networks.runtimes.device import backend

    if backend() == "jax":
        import jax

        return jax.jit(jax.grad(loss))(tensors)
    if backend() == "torch":
        import torch

        return torch.func.grad(loss)(tensors)
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(tensors)
        total = loss(tensors)
    return tape.gradient(total, tensors)


def assert_equal(found, expected):
    np.testing.assert_allclose(found[0], expected[0], atol=1e-4 * abs(expected[0]).max())
    assert found[1].keys() == expected[1].keys()
    for name, gradient in expected[1].items():
        assert found[1][name].dtype == np.float32
        np.testing.assert_allclose(
            found[1][name], gradient, atol=1e-3 * abs(gradient).max() + 1e-6, err_msg=name
        )


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("LINKSIM_DEVICE", "cpu")


@pytest.mark.parametrize("name", CASES)
def test_outputs_and_every_gradient_equal_the_keras_forms(name):
    case = Case(name)
    expected = case.by_keras()
    assert_equal(case.by_kernel(), expected)
    if name == "odd sizes":
        assert all(abs(gradient).max() > 1e-4 for gradient in expected[1].values())


NARROWER = """
import pickle, sys
from feedback.codecs.fista_net.kernel import vectors
from tests.feedback.codecs.fista_net.test_kernel import Case

results = {name: Case(name).by_kernel() for name in sys.argv[1:]}
pickle.dump((vectors.LANES, vectors.REGISTERS, results), sys.stdout.buffer)
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 instruction sets")
@pytest.mark.parametrize(
    ("features", "lanes", "registers"),
    [
        ("+avx,+avx2,+fma", 8, 16),
        ("+sse2", 4, 16),
        ("+sse2,+neon", 4, 32),  # NEON's lanes and tiles; LLVM ignores the feature that x86 lacks
    ],
)
def test_narrower_processors_give_the_same(features, lanes, registers, tmp_path):
    if lanes > vectors.LANES:
        pytest.skip("this processor cannot run it")
    names = ["odd sizes", "several chunks and panels"]
    settings = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", NARROWER, *names]
    output = subprocess.run(command, env=os.environ | settings, capture_output=True, check=True).stdout
    *sizes, results = pickle.loads(output)
    assert sizes == [lanes, registers]
    for name in names:
        assert_equal(results[name], Case(name).by_keras())
