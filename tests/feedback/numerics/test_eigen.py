import numpy as np
import pytest

from feedback.numerics import eigen
from feedback.numerics.eigen import by_subband, orthonormal, subband_eigenvectors
from linksim.streams import complex_normal


@pytest.mark.parametrize(
    ("tones", "rx", "tx", "subband", "layers"),
    [
        (1, 16, 16, 1, 2),
        (5, 1, 7, 1, 1),
        (13, 4, 32, 4, 2),
        (7, 3, 2, 3, 2),
        (12, 4, 40, 12, 3),
        (3, 2, 4, 9, 1),
    ],
)
def test_equals_lapack(tones, rx, tx, subband, layers):
    h = complex_normal(np.random.default_rng(0), (70, tones, rx, tx))
    vectors, values = subband_eigenvectors(h, subband, layers)
    _, singular, vh = np.linalg.svd(by_subband(h, subband).astype(complex), full_matrices=False)
    np.testing.assert_allclose(values, singular[..., :layers] ** 2, rtol=1e-4)
    np.testing.assert_allclose(abs(np.einsum("bslt,bstl->bsl", vh[..., :layers, :], vectors)), 1, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 4, 8), (1, 8, 4), (1, 1, 4)])
@pytest.mark.parametrize("level", [0, 1e-6, 1])
def test_vectors_stay_orthonormal_when_the_rank_runs_out(shape, level):
    vectors, values = subband_eigenvectors(np.full((2, *shape), level, np.complex64), 1, 3)
    gram = vectors.conj().swapaxes(-1, -2) @ vectors
    np.testing.assert_allclose(gram, np.broadcast_to(np.eye(3), gram.shape), atol=1e-4)
    np.testing.assert_allclose(values[..., 0], level**2 * np.prod(shape), rtol=1e-4)


@pytest.mark.parametrize(("rx", "tx"), [(2, 2), (2, 7), (2, 16), (5, 3), (40, 36)])
@pytest.mark.parametrize("level", [1e-10, 1, 1e5])
def test_the_spare_layer_of_a_single_path_carries_nothing(rx, tx, level):
    rng = np.random.default_rng(0)
    arrival, departure = (np.exp(2j * np.pi * rng.random((300, 1)) * np.arange(n)) for n in (rx, tx))
    h = (level * arrival[:, None, :, None] * departure[:, None, None]).astype(np.complex64)
    vectors, values = subband_eigenvectors(h, 1, 2)
    assert abs(vectors.conj().mT @ vectors - np.eye(2)).max() < 1e-5
    np.testing.assert_allclose(values[..., 0], level**2 * rx * tx, rtol=1e-4)
    assert not values[..., 1].any()
    assert np.linalg.norm(h @ vectors[..., 1:], axis=2).max() < 1e-4 * level


def test_dependent_vectors_are_replaced_and_the_others_keep_their_phase():
    v = np.array([1j, 0, 0], np.complex64)
    vectors = np.array([[v, v, v], [0 * v, 0 * v, 0 * v], [1e-25 * v, 0 * v, -v], [v, v[::-1], v + v[::-1]]])
    result = orthonormal(vectors)
    assert abs(result @ result.conj().mT - np.eye(3)).max() < 1e-6
    np.testing.assert_allclose(result[[0, 2, 3], 0], [v, v, v], atol=1e-6)
    np.testing.assert_allclose(result[3, 1], v[::-1], atol=1e-6)


def test_shared_eigenvectors_are_found_once_and_only_for_that_array(monkeypatch):
    h = np.random.default_rng(0).normal(size=(4, 6, 2, 8)).astype(np.complex64)
    h.setflags(write=False)
    expected, calls, find = subband_eigenvectors(h, 3, 2), [], eigen._subband_eigenvectors
    monkeypatch.setattr(eigen, "_subband_eigenvectors", lambda *given: calls.append(1) or find(*given))
    with eigen.sharing_eigenvectors(h):
        subband_eigenvectors(h, 3, 2)[0][:] = 0  # one codec cannot spoil another's
        np.testing.assert_array_equal(subband_eigenvectors(h[:], 3, 2)[0], expected[0])
        assert len(calls) == 1
        np.testing.assert_allclose(subband_eigenvectors(h[:2], 3, 2)[0], expected[0][:2], atol=1e-6)
    subband_eigenvectors(h, 3, 2)
    assert len(calls) == 3
