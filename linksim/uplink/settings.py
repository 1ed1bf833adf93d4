"""The `[uplink]` table of a scenario."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from feedback.settings import AnyCase, Settings

# TS 38.213, Table 9.3-2
BETA_OFFSETS = (
    1.125,
    1.25,
    1.375,
    1.625,
    1.75,
    2,
    2.25,
    2.5,
    2.875,
    3.125,
    3.5,
    4,
    5,
    6.25,
    8,
    10,
    12.625,
    15.875,
    20,
)


def _standard_offset(beta: float) -> float:
    if beta not in BETA_OFFSETS:
        raise ValueError(
            f"{beta:g} is no β offset of the standard; use one of {', '.join(map(str, BETA_OFFSETS))}"
        )
    return beta


BetaOffset = Annotated[float, AfterValidator(_standard_offset)]


class UplinkSettings(Settings):
    """One class for all models, so that any scenario can switch `model` and keep its other keys."""

    model: Annotated[Literal["ideal", "awgn", "fading"], AnyCase] = "awgn"
    """`ideal` changes nothing, `awgn` adds noise, and `fading` adds fading, pilots and BS antennas too."""
    snr_db: float = Field(10, ge=-100, le=200)
    """Feedback SNR: the mean received energy per complex channel use and BS antenna, over N0."""
    channel_uses: int | None = Field(None, ge=1, le=100_000)
    """The uses that every report spends, pilots included. Without it, each takes what it needs."""
    loss: float = Field(0, ge=0, le=1)
    """The probability that a report is erased, under any model. All schemes lose the same reports."""
    peak_limit_db: float | None = Field(None, ge=2, le=100)
    """The highest peak-to-average power ratio that a UE may send; it clips what is above. QPSK meets 6."""
    profile: Annotated[Literal["rayleigh", "tdl-a", "tdl-b", "tdl-c", "tdl-d", "tdl-e"], AnyCase] = "rayleigh"
    """For `fading`: flat Rayleigh fading, or a tapped delay line of TR 38.901."""
    delay_spread_ns: float = Field(300, ge=0, le=100_000)
    """For `fading` with a TDL profile: the RMS delay spread."""
    subcarriers: int = Field(48, ge=1, le=3300)
    """For `fading` with a TDL profile: the width of the band that a report is spread over."""
    subcarrier_spacing_khz: float = Field(30, gt=0, le=10_000)
    """For `fading` with a TDL profile: the distance between those subcarriers."""
    antennas: int = Field(2, ge=1, le=256)
    """For `fading`: the BS's receive antennas, which fade independently and are combined by MRC."""
    pilots: int = Field(12, ge=0, le=1024)
    """For `fading`: the channel uses of each report that carry pilots."""
    estimation: Annotated[Literal["lmmse", "perfect"], AnyCase] = "lmmse"
    """For `fading`: whether the BS estimates the uplink channel from the pilots, or is given it."""
    beta_part1_short: BetaOffset = 1.75
    """The β offset of a CSI Part 1 of up to 11 bits, which has no CRC. A larger one gives it more uses."""
    beta_part1_long: BetaOffset = 1.125
    """The β offset of a longer CSI Part 1."""
    beta_part2: BetaOffset = 1.125
    """The β offset of CSI Part 2. A larger one gives it more uses, and drops its priority groups sooner."""

    @property
    def noise_var(self) -> float:
        """N0, for a received energy of 1 per use and antenna."""
        return float(10 ** (-self.snr_db / 10))

    @property
    def pilot_uses(self) -> int:
        return self.pilots if self.model == "fading" else 0

    @property
    def data_uses(self) -> int | None:
        """The budget less the pilots."""
        return None if self.channel_uses is None else self.channel_uses - self.pilot_uses

    @model_validator(mode="after")
    def _check_pilots(self) -> Self:
        if self.model == "fading" and self.estimation == "lmmse" and not self.pilots:
            raise ValueError('LMMSE estimation needs pilots; raise pilots, or set estimation = "perfect"')
        if self.data_uses is not None and self.data_uses < 1:
            raise ValueError(
                f"{self.pilots} pilots leave none of the {self.channel_uses} channel uses for the report; "
                "raise channel_uses or lower pilots"
            )
        return self
