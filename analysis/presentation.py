"""What a results table must know of its scenario to be shown: its keys, its schemes and its `[report]`."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd

RATE = "rate_bps_hz"
SIZE_KEYS = ("combination", "bits", "ratio", "quantizer_bits")


@dataclass(frozen=True)
class Scheme:
    label: str
    """The scenario's `label`, or else the name."""
    codec: str = ""
    kind: str = ""
    """Equal for schemes that differ only in the size of their reports."""
    analog: bool = False
    """Whether it sends analog values, so that its bits are not its whole overhead."""
    suffix: str = ""
    """The end of `label` that names its folders, where others have a scheme of its name."""

    @property
    def own_label(self) -> str:
        return self.label.removesuffix(self.suffix)

    @classmethod
    def of_run(cls, run: Mapping[str, Any], name: str) -> "Scheme":
        keys = dict(run["scenario"].get("schemes", {}).get(name, {}))
        label, built = keys.pop("label", name), run["schemes"].get(name, [])
        # Which of the size keys are set tells an analog report from a digital one.
        kind = {key: key in SIZE_KEYS or value for key, value in keys.items() if value is not None}
        return cls(
            label,
            built[0]["codec"] if len({each["codec"] for each in built}) == 1 else "",
            json.dumps(kind, sort_keys=True) if kind else name,
            any(each.get("analog_values") for each in built),
        )


@dataclass(frozen=True)
class Presentation:
    """It travels with a results table, and with any selection of that table's rows."""

    swept: list[str] | None = None
    schemes: dict[str, Scheme] = field(default_factory=dict)
    metric: str = RATE
    baseline: str | None = None
    at: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_run(cls, run: Mapping[str, Any], names: Sequence[str]) -> "Presentation":
        """From run.json, for the schemes that have rows."""
        schemes = {name: Scheme.of_run(run, name) for name in names}
        return cls(run["swept"], schemes, **run["scenario"].get("report", {}))

    def attach(self, table: pd.DataFrame) -> None:
        table.attrs["presentation"] = json.dumps(asdict(self))  # as text, which pandas copies at no cost

    def scheme(self, name: str) -> Scheme:
        return self.schemes.get(name) or Scheme(name, kind=name)

    def label(self, name: str) -> str:
        """What a scheme is called. Schemes with one label have their names added."""
        label = self.scheme(name).label
        return label if label == name or self._label_counts[label] == 1 else f"{label} ({name})"

    def rivals(self, names: Collection[str]) -> list[str]:
        """Those that send feedback, if any do. TDD sounding reaches every BS port, so it is no like rival."""
        return [name for name in names if self.scheme(name).codec != "srs"] or list(names)

    def families(self, names: Sequence[str]) -> dict[str, list[str]]:
        """By label, the groups of these schemes that make one curve over their sizes.

        They have one label, or else differ only in size. A group goes by the words that its labels share.
        """
        groups: dict[tuple[str, str], list[str]] = {}
        for name in names:
            scheme = self.scheme(name)
            shares_label = self._label_counts[scheme.label] > 1
            key = ("label", scheme.label) if shares_label else ("kind", scheme.kind)
            groups.setdefault(key, []).append(name)
        families: dict[str, list[str]] = {}
        for members in groups.values():
            label = _shared_words([self.scheme(name).label for name in members])
            others = {self.label(name) for name in self.schemes if name not in members}
            if not label or label in families or label in others:
                label = ", ".join(map(self.label, members))
            families[label] = members
        return families

    @cached_property
    def _label_counts(self) -> Counter[str]:
        return Counter(scheme.label for scheme in self.schemes.values())


def presentation(table: pd.DataFrame) -> Presentation:
    return _parsed(table.attrs.get("presentation", "{}"))


@lru_cache
def _parsed(text: str) -> Presentation:
    fields = json.loads(text)
    schemes = {name: Scheme(**scheme) for name, scheme in fields.pop("schemes", {}).items()}
    return Presentation(schemes=schemes, **fields)


def _shared_words(labels: Sequence[str]) -> str:
    """Such as "etype2-predicted", of "etype2-3-predicted" and "etype2-6-predicted"."""
    if len(set(labels)) == 1:
        return labels[0]
    # A bracket is one word, and so is a size such as "111 bits".
    first, *others = (re.findall(r"[-_ ,]*(?:\([^)]*\)|\d+[- ]bits?\b|[^-_ ,]+)", label) for label in labels)
    return "".join(word for word in first if all(word in words for words in others)).strip("-_ ,")
