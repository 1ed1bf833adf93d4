"""What each column is called, and how its values are written."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import pandas as pd

from analysis.format_1 import FORMAT_1_METRICS


@dataclass(frozen=True)
class Quantity:
    name: str
    unit: str = ""
    decimals: int = 2
    short: str = ""
    """The name in a table's header, where it differs."""
    compared_field: str | None = None
    """For a column that `compare` can take differences of, the field of drops.npz behind it."""
    plotted: bool = True
    """Whether the report draws it across the sweep."""
    revision: int = 1
    """Columns of one name but of two revisions have different meanings."""

    @property
    def label(self) -> str:
        return self._with_unit(self.name)

    @property
    def header(self) -> str:
        return self._with_unit(self.short or self.name)

    def text(self, value: float, error: float = math.nan, sign: str = "-") -> str:
        """Such as "7.12 ± 0.03"; empty for NaN."""
        if math.isnan(value):
            return ""
        text = f"{value:{sign}z.{self.decimals}f}"
        return f"{text} ± {error:.{self.decimals}f}" if math.isfinite(error) else text

    def resolving(self, error: float) -> "Quantity":
        """With up to three more decimals, if `error` needs them to show."""
        needed = -math.floor(math.log10(error)) if error > 0 else 0
        return replace(self, decimals=min(max(needed, self.decimals), self.decimals + 3))

    def _with_unit(self, name: str) -> str:
        return f"{name} ({self.unit})" if self.unit else name


FEEDBACK_SNR = "uplink.snr_db"
PUBLISHED = "published_"
"""Starts the name of a column that holds a paper's values of a metric."""
OVERHEADS = ("channel_uses", "payload_bits")

CODEC_COSTS = ("parameters", "encoder_macc", "decoder_macc")
SIZES = (*OVERHEADS, "ratio", *CODEC_COSTS)
"""The columns that a scheme's own settings decide."""

_LESS_IS_BETTER = ("bler", "report_loss", "csi_age_ms", "papr_db", *SIZES)

_OTHER_COLUMNS = {
    "ratio": Quantity("Compression ratio", decimals=4),
    "parameters": Quantity("Parameters", decimals=0),
    "encoder_macc": Quantity("Work at the UE", "MACC", 0, short="UE"),
    "decoder_macc": Quantity("Work at the BS", "MACC", 0, short="BS"),
    "schemes.*.ratio": Quantity("Compression ratio"),
    "schemes.*.bits": Quantity("Report size", "bits"),
    "scheme": Quantity("Scheme"),
    "precoder": Quantity("Precoder"),
    "nmse_bound_db": Quantity("NMSE bound", "dB"),
    "drops": Quantity("Drops", decimals=0),
    FEEDBACK_SNR: Quantity("Feedback SNR", "dB", 1),
    "uplink.channel_uses": Quantity("Uplink budget", "channel uses"),
    "downlink.snr_db": Quantity("Downlink SNR", "dB"),
    "estimation.snr_db": Quantity("Pilot SNR", "dB"),
    "channel.speed_kmh": Quantity("Speed", "km/h"),
    "network.p0_dbm": Quantity("Uplink target power P0", "dBm"),
    "network.load_mbps": Quantity("Offered load per sector", "Mbit/s"),
    "channel.version": Quantity("TR 38.901 version"),
    "channel.indoor_share": Quantity("Indoor share"),
    "channel.users": Quantity("Users"),
    "timing.delay_slots": Quantity("Feedback delay", "slots"),
    "timing.period_slots": Quantity("Report period", "slots"),
}


def describe_metrics(table: pd.DataFrame, descriptions: Mapping[str, Mapping[str, Any]]) -> None:
    """Attaches run.json's `metrics` to a table. They stay with any selection of its rows."""
    table.attrs["metrics"] = json.dumps(descriptions)  # as text, which pandas copies at no cost


def attach_metrics(table: pd.DataFrame, quantities: Mapping[str, Quantity]) -> None:
    describe_metrics(table, {column: asdict(described) for column, described in quantities.items()})


def metrics(table: pd.DataFrame) -> dict[str, Quantity]:
    """A table's metrics by column, in order. One that does not describe them is taken to have format 1's."""
    return _parsed(table.attrs.get("metrics") or json.dumps(FORMAT_1_METRICS))


@lru_cache
def _parsed(descriptions: str) -> dict[str, Quantity]:
    return {column: Quantity(**fields) for column, fields in json.loads(descriptions).items()}


def quantity(column: str, table: pd.DataFrame) -> Quantity:
    """How a column of that table is shown. A swept key that has no name of its own goes by its key."""
    if column.startswith(PUBLISHED):
        return replace(quantity(column.removeprefix(PUBLISHED), table), name="Published", short="")
    return metrics(table).get(column) or key_quantity(column)


def key_quantity(key: str) -> Quantity:
    """How a swept key, the scheme or the precoder is shown."""
    return _OTHER_COLUMNS.get(key) or Quantity(key)


def better_sign(column: str) -> int:
    """−1 for an error, a loss or a cost, of which less is better; otherwise 1."""
    return -1 if column.startswith("nmse") or column in _LESS_IS_BETTER else 1


def in_sentence(name: str) -> str:
    """A name with a small first letter, unless it is an acronym."""
    return name if name[:2].isupper() else name[:1].lower() + name[1:]


def value_text(value: object) -> str:
    """A swept value as the user would write it."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:z.10g}"
    return json.dumps(value) if isinstance(value, list | dict) else str(value)


def ratio_text(ratio: float) -> str:
    """Such as "1/16"."""
    fraction = Fraction(ratio).limit_denominator(4096)
    return str(fraction) if fraction.numerator < 32 and math.isclose(fraction, ratio) else f"{ratio:.3g}"


def value_number(value: object) -> float:
    """The number that a swept value such as 3, "0.5" or "1/4" stands for; otherwise NaN."""
    above, slash, below = value_text(value).partition("/")
    try:
        return float(above) / float(below) if slash else float(above)
    except (ValueError, ZeroDivisionError):
        return math.nan


def value_identity(value: object) -> float | str:
    """Equal for two ways to write one swept value, such as "1/4" and 0.25."""
    number = value_number(value)
    if math.isnan(number):
        return value_text(value)
    return number if number.is_integer() else float(f"{number:.9g}")
