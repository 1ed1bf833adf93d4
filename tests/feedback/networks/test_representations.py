"""Another input is one new piece: a representation."""

import numpy as np

import linksim
from feedback import Estimate
from feedback.arrays import unit_norm
from feedback.codecs.fista_net.codec import FistaNet
from feedback.networks import losses
from feedback.numerics.eigen import subband_eigenvectors
from tests.linksim.helpers import row


class StrongestEigenvector:
    shape, beam_axes, domain = (8, 1, 2), (), None

    def image(self, h):
        v = subband_eigenvectors(h, 1, 1)[0][:, 0]
        return np.ascontiguousarray(4 * v)[..., None].view(np.float32)

    def estimate(self, image):
        v = np.ascontiguousarray(unit_norm(image), np.float32).reshape(len(image), -1).view(np.complex64)
        return Estimate(eigenvectors=v[:, None, :, None])

    def error(self, ops, decoded, image):
        return losses.squared_error(ops, decoded, image)

    def image_and_norm(self, h):
        return self.image(h), np.ones(len(h), np.float32)

    def trained_for(self):
        return {}


class OnEigenvectors(FistaNet):
    def new_representation(self):
        return StrongestEigenvector()


def test_fista_net_trains_and_runs_on_eigenvectors():
    scheme = {"codec": OnEigenvectors, "ratio": "1/4", "stages": 2, "training": {"samples": 640}}
    scenario = {"channel": {"model": "mmwave", "tx": 8, "rx": 4}, "drops": 64, "schemes": {"it": scheme}}
    found = row(linksim.run(scenario, set={"uplink.snr_db": 30}), "it")
    assert found.sgcs > 0.95
    assert np.isnan(found.nmse_db)
