"""Each kind of network trains and decodes under the Keras backend in use. CI runs this under all three."""

import numpy as np
import pytest

from feedback.codecs.csinet.codec import CsiNet
from feedback.codecs.fista_net.codec import FistaNet
from feedback.codecs.ista_net.codec import IstaNetPlus
from feedback.codecs.tslr.codec import Tslr
from feedback.codecs.tslr.svd import TslrSvd
from feedback.link import Link
from feedback.networks.codec import NetworkCodec
from tests.feedback.networks import test_eigenvectors as eigenvectors
from tests.feedback.networks.test_training import GRID, SUBSPACE
from tests.feedback.trials import nmse_db, over_awgn, training_on, unseen


@pytest.mark.parametrize(
    ("codec_class", "keys", "recipe"),
    [
        (FistaNet, {"stages": 1}, "paper"),
        (Tslr, {"stages": 1}, "fast"),
        (TslrSvd, {"stages": 1}, "paper"),
        (CsiNet, {}, "paper"),
        (IstaNetPlus, {"stages": 1, "features": 2}, "fast"),
    ],
)
def test_keras_trains_and_decodes_as_it_would_on_a_gpu(codec_class, keys, recipe, tmp_path):
    class UnderKeras(codec_class):
        learner, decode_image = NetworkCodec.learner, NetworkCodec.decode_image

    training = {"recipe": recipe, "samples": 32 * 40, "snr_db": [10, 10], "learning_rate": 0.01}
    settings = codec_class.Settings(ratio=0.5, training=training, **keys)
    under_keras, usual = UnderKeras(settings, Link(GRID)), codec_class(settings, Link(GRID))
    fitted = under_keras.fit(training_on(SUBSPACE, tmp_path / "checkpoint"))
    errors_db = []
    for codec in under_keras, usual:
        codec.load(fitted.arrays)
        errors_db.append(nmse_db(codec, unseen(SUBSPACE, 4), 10))
    assert errors_db[0] < -5
    np.testing.assert_allclose(errors_db, errors_db[0], atol=0.01)
    assert fitted.scores["nmse_domain_db_at_10_db"] == pytest.approx(errors_db[0], abs=0.5)


class UsersOwn(NetworkCodec):
    def networks(self):
        from feedback.networks.runtimes.backend import keras

        encoder = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(self.values)])
        return encoder, keras.layers.Dense(self.domain.reals)


class FistaNetUnderKeras(FistaNet):
    learner = NetworkCodec.learner  # it then decodes with the kernel


@pytest.mark.parametrize(
    ("codec_class", "keys"),
    [
        (UsersOwn, {}),
        (CsiNet, {}),
        (IstaNetPlus, {"stages": 1, "features": 2}),
        (FistaNetUnderKeras, {"stages": 1}),
    ],
)
def test_keras_trains_on_eigenvectors(codec_class, keys, tmp_path):
    model, training = eigenvectors.few_paths(eigenvectors.GRID), {"samples": 32 * 60, "snr_db": [10, 10]}
    settings = codec_class.Settings(input="eigenvectors", ratio=0.15, training=training, **keys)
    codec, h = codec_class(settings, Link(model.grid, subband_tones=2)), unseen(model, 4)
    fitted = codec.fit(training_on(model, tmp_path / "checkpoint"))
    codec.load(fitted.arrays)
    (sgcs,) = eigenvectors.sgcs(codec.decode(over_awgn(codec.encode(h), 0.1)), h, 2)
    assert sgcs > (0.45 if codec_class is UsersOwn else 0.7)  # a guess gets 1/8
    assert fitted.scores["sgcs_at_10_db"] == pytest.approx(sgcs, abs=0.03)
