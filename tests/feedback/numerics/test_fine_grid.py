import numpy as np
import pytest

from feedback.arrays import energy
from feedback.domain import AngularDelay
from feedback.link import Grid, Panel
from feedback.numerics.fine_grid import FineGrid, fine_entries
from linksim.streams import complex_normal

GRIDS = [
    Grid(1, 6, Panel(7)),
    Grid(1, 1, Panel(1)),
    Grid(1, 3, Panel(4, 3, 2)),
    Grid(12, 2, Panel(1, 5)),
    Grid(12, 2, Panel(4), delay_taps=1),
    Grid(256, 1, Panel(4), spacing_khz=15),  # a window of oversampled taps
]


@pytest.mark.parametrize("factor", [1, 2, 3])
@pytest.mark.parametrize("grid", GRIDS)
def test_interpolation_keeps_the_energy_and_its_adjoint_undoes_it(grid, factor):
    domain = AngularDelay.for_codec(grid)
    fine_grid, image = (
        FineGrid.of(domain, factor),
        complex_normal(np.random.default_rng(0), (2, *domain.shape)),
    )
    fine = fine_grid.to_fine(image)
    assert fine.shape[1:] == fine_grid.shape
    assert fine[0].size == fine_entries(domain, factor)
    np.testing.assert_allclose(energy(fine), energy(image), rtol=1e-5)
    np.testing.assert_allclose(fine_grid.to_coarse(fine), image, atol=1e-5)


def wave(size, beam):
    return np.exp(2j * np.pi * beam * np.arange(size) / size)


@pytest.mark.parametrize(
    ("grid", "h"),
    [
        (Grid(1, 5, Panel(4, 3)), np.kron(wave(5, 1.5), np.kron(wave(4, -0.5), wave(3, 0.5)))),
        (Grid(16, 1, Panel(6)), np.kron(wave(16, -4.5), wave(6, 2.5))),
    ],
)
def test_a_path_midway_between_beams_and_taps_is_one_atom_of_the_fine_grid(grid, h):
    domain = AngularDelay.for_codec(grid)
    image, fine_grid = domain.forward(h.reshape(1, *grid.shape) / np.linalg.norm(h)), FineGrid.of(domain, 2)
    assert abs(image).max() ** 2 < 0.2
    assert fine_grid.redundancy * abs(fine_grid.to_fine(image)).max() ** 2 == pytest.approx(1, abs=1e-5)
