"""When the networks work on an oversampled grid, and what that gains."""

import pytest

import linksim
from feedback.codecs.fista_net.codec import FistaNet
from feedback.link import Grid, Link, Panel
from feedback.settings import InputError
from linksim import bundled
from linksim.channels.mmwave import MmWave
from tests.feedback.trials import nmse_db, trained, unseen


@pytest.mark.parametrize(
    ("grid", "keys", "oversampling", "stages"),
    [
        (Grid(1, 4, Panel(8, 1, 2)), {}, 2, 10),
        (Grid(1, 4, Panel(8)), {"stages": 3}, 2, 3),
        (Grid(1, 4, Panel(8)), {"oversampling": 1}, 1, 20),
        (Grid(1, 4, Panel(8)), {"training": {"recipe": "paper"}}, 1, 20),
        (Grid(1, 4, Panel(4, 2)), {}, 1, 20),
        (Grid(12, 4, Panel(8)), {}, 1, 20),
        (Grid(1, 16, Panel(64)), {}, 2, 10),
        (Grid(1, 17, Panel(64)), {}, 1, 20),
    ],
)
def test_only_one_tone_between_small_linear_arrays_is_oversampled_by_default(
    grid, keys, oversampling, stages
):
    trained_for = FistaNet(FistaNet.Settings(**keys), Link(grid)).trained_for()
    assert (trained_for["oversampling"], trained_for["stages"]) == (oversampling, stages)


def test_a_grid_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="lower oversampling"):
        FistaNet(FistaNet.Settings(oversampling=2), Link(Grid(1, 64, Panel(128))))


def test_a_short_training_gains_from_the_fine_grid_on_an_odd_array():
    model, keys = MmWave(MmWave.Settings(rx=5, tx=9, paths=1)), {"stages": 3, "training": {"samples": 4096}}
    coarse, fine = (trained(FistaNet, model, oversampling=factor, **keys) for factor in (1, 2))
    assert nmse_db(fine, unseen(model), 20) < nmse_db(coarse, unseen(model), 20) - 3


def test_weights_from_before_the_key_keep_the_papers_form():
    def nmse_with(keys):
        table = linksim.run("mmwave", only=["tslr"], sweep={}, set={"drops": 64, "uplink.snr_db": 20} | keys)
        return table[table.scheme == "tslr"].nmse_db.item()

    named = {"schemes.tslr.weights": bundled.WEIGHTS_FOLDER / "mmwave_tslr_oversampling-1.npz"}
    assert nmse_with(named) == nmse_with({"schemes.tslr.oversampling": 1}) == pytest.approx(-24.1, abs=0.7)
    with pytest.raises(InputError, match="made for oversampling = 1, but here it is 2"):
        nmse_with(named | {"schemes.tslr.oversampling": 2})
