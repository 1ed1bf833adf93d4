import numpy as np

from feedback.link import Link
from feedback.networks.autoencoder import Autoencoder


def with_random_weights(codec_class, grid, **settings):
    """A loaded codec in which every weight matters, and whose image is laid out at random."""
    codec, rng = codec_class(codec_class.Settings(**settings), Link(grid)), np.random.default_rng(0)
    network = Autoencoder(codec)
    for weight in network.weights:
        random = weight.numpy() + 0.1 * rng.standard_normal(weight.shape)
        weight.assign(random if weight.trainable else rng.permutation(weight.numpy()))
    codec.load(codec.export(network))
    return codec
