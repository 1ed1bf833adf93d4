import numpy as np
import pytest

from linksim.network.outer_loop import OuterLoop


@pytest.mark.parametrize("pairing_db", [0, 3])
def test_the_cost_of_pairing_is_told_from_each_users_own_error(pairing_db):
    rng, loop, learned = np.random.default_rng(0), OuterLoop(200, 0.1), []
    usual = rng.uniform(0.5, 1.5, 200)
    own_error_db = rng.normal(0, 1, 200) + 2 * usual  # it looks like a cost of pairing, but is none
    for _ in range(80):
        crowding = usual + rng.uniform(-0.5, 0.5, 200)
        error_db = own_error_db + pairing_db * crowding + rng.normal(0, 1.5, 200)
        loop.learn(rng.random(200) < 0.8, error_db > loop.back_off_db(crowding), crowding)
        learned.append(loop.pairing_db)
    assert np.mean(learned[40:]) == pytest.approx(pairing_db, abs=0.5)
