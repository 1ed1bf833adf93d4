"""How a scenario asks for its results to be shown: the schemes' labels and its `[report]`."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

RATE = "rate_bps_hz"


@dataclass(frozen=True)
class Presentation:
    """It travels with a results table, and with any selection of that table's rows."""

    labels: dict[str, str] = field(default_factory=dict)
    metric: str = RATE
    baseline: str | None = None
    at: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_scenario(cls, scenario: Mapping[str, Any]) -> "Presentation":
        """From run.json's scenario. Schemes that would look alike have their names added."""
        shown = {name: keys.get("label") or name for name, keys in scenario.get("schemes", {}).items()}
        counts = Counter([*shown.values(), "perfect", "no-csi"])
        labels = {
            name: label if counts[label] == 1 else f"{label} ({name})"
            for name, label in shown.items()
            if label != name
        }
        return cls(labels, **scenario.get("report", {}))

    def attach(self, table: pd.DataFrame) -> None:
        table.attrs["presentation"] = json.dumps(asdict(self))  # as text, which pandas copies at no cost

    def label(self, scheme: str) -> str:
        return self.labels.get(scheme, scheme)


def presentation(table: pd.DataFrame) -> Presentation:
    return Presentation(**json.loads(table.attrs.get("presentation", "{}")))
