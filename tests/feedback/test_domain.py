import numpy as np
import pytest

from feedback.arrays import energy
from feedback.domain import AngularDelay
from feedback.link import Grid, Panel
from feedback.settings import InputError
from linksim.streams import complex_normal

GRIDS = [Grid(1, 5, Panel(7)), Grid(9, 3, Panel(3, 2, 2)), Grid(8, 1, Panel(4), delay_taps=8)]


@pytest.mark.parametrize("grid", GRIDS)
def test_with_every_tap_the_transform_is_unitary(grid):
    domain, h = AngularDelay(grid), complex_normal(np.random.default_rng(0), (3, *grid.shape))
    image = domain.to_image(h)
    assert image.shape == (3, *domain.shape, 2)
    np.testing.assert_allclose(energy(image), energy(h), rtol=1e-5)
    np.testing.assert_allclose(domain.from_image(image), h, atol=1e-5)


def test_truncated_the_inverse_is_the_adjoint():
    grid, rng = Grid(20, 2, Panel(3, 2)), np.random.default_rng(0)
    domain = AngularDelay(grid, 9)
    h, g = complex_normal(rng, (1, *grid.shape)), complex_normal(rng, (1, *domain.shape))
    assert np.vdot(g, domain.forward(h)) == pytest.approx(np.vdot(domain.inverse(g), h), rel=1e-4)


@pytest.mark.parametrize(("delay_taps", "column"), [(16, 3), (None, 5)])
def test_a_path_lands_on_its_beam_and_tap(delay_taps, column):
    tones, antennas = np.arange(64)[:, None, None], np.arange(8)
    h = np.exp(-2j * np.pi * 3 * tones / 64) * np.exp(2j * np.pi * antennas / 8)
    g = AngularDelay(Grid(64, 1, Panel(8), delay_taps), 16).forward(h[None])[0]
    assert abs(g[4 + 1, column]) ** 2 == pytest.approx(64 * 8, rel=1e-4)


def test_more_taps_than_tones_are_refused():
    with pytest.raises(InputError, match="taps = 9 exceeds"):
        AngularDelay(Grid(8, 1, Panel(4)), 9)
