"""What each column is called, and how its values are written."""

import json
import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Quantity:
    name: str
    unit: str = ""
    decimals: int = 2
    short: str = ""
    """The name in a table's header, where it differs."""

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
OVERHEADS = ("channel_uses", "payload_bits")

_QUANTITIES = {
    "scheme": Quantity("Scheme"),
    "precoder": Quantity("Precoder"),
    "nmse_db": Quantity("NMSE", "dB"),
    "nmse_domain_db": Quantity("NMSE in the codec's domain", "dB", short="Domain NMSE"),
    "nmse_bound_db": Quantity("NMSE bound", "dB"),
    "sgcs": Quantity("SGCS", decimals=3),
    "rate_bps_hz": Quantity("Rate", "bit/s/Hz", 3),
    "sum_rate_bps_hz": Quantity("Sum rate", "bit/s/Hz"),
    "rate_p5_bps_hz": Quantity("Rate of the 5 % user", "bit/s/Hz", short="5 % user"),
    "rate_fraction": Quantity("Rate over perfect CSI's", decimals=3, short="Of perfect"),
    "throughput_bps_hz": Quantity("Throughput", "bit/s/Hz"),
    "bler": Quantity("Block error rate", decimals=3, short="BLER"),
    "precoding_gain_db": Quantity("Precoding gain", "dB", short="Gain"),
    "payload_bits": Quantity("Payload", "bits", 0),
    "channel_uses": Quantity("Uplink channel uses", decimals=0, short="Uses"),
    "report_loss": Quantity("Share of reports lost", decimals=3, short="Lost"),
    "csi_age_ms": Quantity("CSI age", "ms", 1, short="Age"),
    "drops": Quantity("Drops", decimals=0),
    FEEDBACK_SNR: Quantity("Feedback SNR", "dB", 1),
    "uplink.channel_uses": Quantity("Uplink budget", "channel uses"),
    "downlink.snr_db": Quantity("Downlink SNR", "dB"),
    "estimation.snr_db": Quantity("Pilot SNR", "dB"),
    "channel.speed_kmh": Quantity("Speed", "km/h"),
    "channel.users": Quantity("Users"),
    "timing.delay_slots": Quantity("Feedback delay", "slots"),
    "timing.period_slots": Quantity("Report period", "slots"),
}


def quantity(column: str) -> Quantity:
    """A column or swept key that has no name of its own goes by its key."""
    return _QUANTITIES.get(column) or Quantity(column)


def in_sentence(name: str) -> str:
    """A name with a small first letter, unless it is an acronym."""
    return name if name[:2].isupper() else name[:1].lower() + name[1:]


def value_text(value: object) -> str:
    """A swept value as the user would write it."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:z.10g}"
    return json.dumps(value) if isinstance(value, list | dict) else str(value)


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
