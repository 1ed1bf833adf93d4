"""A MIMO-OFDM link simulator with a CSI feedback loop."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from linksim.shadowing import first_name_clash

if TYPE_CHECKING:
    from feedback.settings import InputError
    from linksim.api import check, export, import_weights, load, run, train
    from linksim.downlink.settings import Downlink
    from linksim.estimation import Estimation
    from linksim.scenario.network import Network
    from linksim.scenario.schema import Scenario, Stop, Timing
    from linksim.standalone import draw_channels, make_codec, transmit
    from linksim.uplink import UplinkSettings

__all__ = [
    "Downlink",
    "Estimation",
    "InputError",
    "Network",
    "Scenario",
    "Stop",
    "Timing",
    "UplinkSettings",
    "check",
    "draw_channels",
    "export",
    "import_weights",
    "load",
    "make_codec",
    "run",
    "train",
    "transmit",
]

if _clash := first_name_clash():
    if sys.argv[:1] == ["-m"]:  # `python -m linksim`, which reports bad input without a traceback
        print(f"Error: {_clash}", file=sys.stderr)
        sys.exit(2)
    raise ImportError(_clash)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `linksim --help` waits for nothing.
    if name in __all__:
        for module in ("linksim.scenario.schema", "linksim.api", "linksim.standalone"):
            if hasattr(found := import_module(module), name):
                return getattr(found, name)
    raise AttributeError(f"module 'linksim' has no attribute {name!r}")
