import tracemalloc

import pytest

from linksim.channels.cdl import Cdl, CdlSettings
from linksim.channels.cost2100.model import Cost2100, Cost2100Settings
from linksim.channels.mmwave import MmWave, MmWaveSettings
from linksim.channels.tr38901.cellular import Uma, UmaSettings
from linksim.streams import Streams


@pytest.mark.parametrize(
    "model",
    [
        MmWave(MmWaveSettings(paths=40, rx=1)),
        Cdl(CdlSettings(subcarriers=1, rx=1)),
        Uma(UmaSettings()),
        Cost2100(Cost2100Settings(subcarriers=1)),
        Cost2100(Cost2100Settings(subcarriers=1, environment="semi-urban-nlos")),
    ],
)
def test_a_model_knows_what_its_trajectories_hold(model):
    model.draw(Streams(0), 1)  # fills the caches
    tracemalloc.start()
    trajectory = model.draw(Streams(0), 0)
    trajectory.at(0)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held / len(trajectory.at(0)) == pytest.approx(model.user_bytes, rel=0.5)
