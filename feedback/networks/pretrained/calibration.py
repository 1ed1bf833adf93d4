"""What the adapter learns of a trained pair from training channels.

Nothing in a model's file says how large its inputs were, or where its codewords lie. The uplink sends neither
a codeword's scale nor the channel's norm. All of it is measured here, and is then known to the UE and the BS.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feedback.arrays import Array, energy, unit_norm
from feedback.networks.pretrained.convention import OFFSET, csinet_images, peak, sample_gains, without_offset
from feedback.networks.pretrained.pair import Pair
from feedback.settings import InputError

SAMPLES, DECODED_SAMPLES = 1024, 256
"""The channels that the codewords' statistics are taken over, and those of them that are also decoded."""
TIE_DB = 0.1
"""A smaller difference in NMSE decides nothing."""
CLEAR_WIN_DB = 1.0
"""Another input gain must win by more than this, or CsiNet's own scale is kept."""
WORST_NMSE_DB = -0.5
"""A model that does no better without noise has not been given what it was trained with."""
ERROR_FLOOR = 1e-6
NOISE_VARIANCES = (30, 3, 1, 0.3, 0.1, 0.01, 0)
"""Relative to the codeword's: the levels at which the norm of the best estimate is measured."""
LARGEST_VALUE = 1e4  # in units of the codeword's RMS


@dataclass(frozen=True)
class Codewords:
    """How a pair's codewords become the values that are sent, and back."""

    normalised: Array
    """Bool: whether the decoder expects codewords at a mean square of 1, which the encoder does not give."""
    fixed_power: Array
    """Bool: whether all codewords have one norm. Such a pair was made for a radio, and is left as it is."""
    mean: Array
    """[value]: taken off before sending, since it would use power and say nothing."""
    variance: Array
    """[value]."""

    @classmethod
    def fit(cls, codewords: Array, normalised: bool) -> "Codewords":
        """codewords: the encoder's, [sample, value]."""
        codewords = _unit_power(codewords) if normalised else codewords
        powers = energy(codewords)
        fixed_power = np.ptp(powers) < 1e-3 * powers.mean()
        mean = codewords.mean(axis=0, dtype=np.float64) * (not fixed_power)
        variance = np.mean((codewords - mean) ** 2, axis=0) + 1e-20
        return cls(np.array(normalised), np.array(fixed_power), mean.astype("f4"), variance.astype("f4"))

    def sent(self, codewords: Array) -> Array:
        """The UE's values, [batch, value]."""
        values: Array = (_unit_power(codewords) if self.normalised else codewords) - self.mean
        return values

    def restored(self, values: Array, noise_var: Array, scaled: bool) -> tuple[Array, Array]:
        """The BS's estimate of the codewords, and its expected correlation with what was sent, [batch].

        The arguments are those of `Received`. Each value is shrunk by its Wiener weight. The radio's noise
        is weighed against the mean power of all values, so that the model is credited with no denoiser.
        """
        rms = np.sqrt(self.variance.mean())
        signal_var = np.ones_like(self.variance) if scaled else self.variance
        weight = signal_var / (signal_var + noise_var)
        correlation = np.sqrt(weight @ signal_var / signal_var.sum())
        values = values * (rms if scaled else 1) * (1 if self.fixed_power else weight)
        return self.mean + np.clip(values, -LARGEST_VALUE * rms, LARGEST_VALUE * rms), correlation


@dataclass(frozen=True)
class Calibration:
    """Joins a pair to the uplink. g is the angular-delay matrix of H/‖H‖: [batch, angle, tap], complex64."""

    input_gain: Array
    """What `csinet_images` takes."""
    codewords: Codewords
    norm_table: Array
    """[scaled or not, noise level, 6]: the codeword's correlation, and then a row of `_fit_norm`."""

    def encode(self, pair: Pair, g: Array) -> Array:
        """The values to send, [batch, value]. A g of zeros gives zeros."""
        values = self.codewords.sent(pair.encode(csinet_images(g, float(self.input_gain))))
        values[energy(g) == 0] = 0
        return values

    def decode(self, pair: Pair, values: Array, noise_var: Array, scaled: bool) -> Array:
        """The estimate of g. The arguments are those of `Received`."""
        codewords, correlation = self.codewords.restored(values, noise_var, scaled)
        levels, *columns = self.norm_table[int(scaled)].T
        rows = np.column_stack([np.interp(correlation, levels, column) for column in columns])
        return _with_norm(_decoded(pair, codewords), rows)

    def arrays(self) -> dict[str, Array]:
        return {"input_gain": self.input_gain, "norm_table": self.norm_table, **vars(self.codewords)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Calibration":
        codewords = Codewords(*(arrays[name] for name in ("normalised", "fixed_power", "mean", "variance")))
        return cls(arrays["input_gain"], codewords, arrays["norm_table"])


def calibrate(pair: Pair, g: Array, input_gain: float | None = None) -> tuple[Calibration, float]:
    """The calibration, and the NMSE in dB that it gives without noise. g: of `SAMPLES` training channels.

    Unless `input_gain` is given, it is chosen here. Raises `InputError` for a model that recovers nothing.
    """
    some = g[:DECODED_SAMPLES]
    normalised = _expects_unit_power(pair, some)
    gains = [input_gain] if input_gain else [math.inf, *_input_gains(some)]
    best = _chosen([_Trial(pair, some, gain, normalised) for gain in gains])
    if best.ideal_db > WORST_NMSE_DB:
        raise InputError(
            f"the model recovers next to nothing of the training channels: its NMSE without noise is "
            f"{best.ideal_db:+.2f} dB. Likely causes: its checkpoint was not given (checkpoint_path) or is "
            "untrained; its images do not follow CsiNet's convention; or it was trained on another kind of "
            "channel"
        )
    best.codewords = _statistics(pair, g, best.gain, normalised)
    table = [
        [np.zeros(6), *(best.norm_row(var, scaled) for var in NOISE_VARIANCES)] for scaled in (False, True)
    ]
    return Calibration(np.array(best.gain), best.codewords, np.array(table)), best.ideal_db


def _chosen(trials: list["_Trial"]) -> "_Trial":
    """The first, unless another clearly wins on the ideal uplink, or ties there and does so on a radio."""
    first, best = trials[0], min(trials, key=lambda trial: trial.ideal_db)
    leader = best if best.ideal_db < first.ideal_db - CLEAR_WIN_DB else first
    tied = [trial for trial in trials if abs(trial.ideal_db - leader.ideal_db) <= TIE_DB]
    best = min(tied, key=lambda trial: round(trial.radio_db / TIE_DB))
    return first if first in tied and first.radio_db <= best.radio_db + CLEAR_WIN_DB else best


def _input_gains(g: Array) -> list[float]:
    """Gains 3 dB apart. The first, 0.5, is never lowered for a peak."""
    highest = OFFSET / max(float(np.median(peak(g))), 1e-3)
    steps = [*range(math.ceil(2 * math.log2(highest / OFFSET)) + 1), *range(-1, -7, -1)]
    return [OFFSET * 2 ** (step / 2) for step in steps]


def _statistics(pair: Pair, g: Array, gain: float, normalised: bool) -> Codewords:
    """A channel is as likely as its negative, and with both the mean of a linear encoder is exact."""
    return Codewords.fit(pair.encode(csinet_images(np.concatenate([g, -g]), gain)), normalised)


def _expects_unit_power(pair: Pair, g: Array) -> bool:
    """Whether the pair was trained through a radio that normalises the power, as `UplinkLayer` does."""
    as_given, normalised = (_Trial(pair, g, math.inf, each).at_best_norm_db() for each in (False, True))
    return normalised < as_given - TIE_DB


class _Trial:
    """Some training channels on their way through the pair, at one input gain."""

    def __init__(self, pair: Pair, g: Array, gain: float, normalised: bool) -> None:
        self._pair, self._g, self.gain = pair, g, gain
        self.codewords = _statistics(pair, g, gain, normalised)
        self._encoded = pair.encode(csinet_images(g, gain))

    @cached_property
    def ideal_db(self) -> float:
        """The NMSE on the ideal uplink."""
        return self._nmse_db(self._norm_bias, scaled=False)

    @cached_property
    def radio_db(self) -> float:
        """The NMSE on a radio without noise, which loses only the codeword's scale."""
        return self._nmse_db(self._norm_bias, scaled=True)

    def at_best_norm_db(self) -> float:
        """The NMSE on the ideal uplink, were the model's own norm put right."""
        return self._nmse_db(1.0, scaled=False)

    def norm_row(self, noise_var: float, scaled: bool) -> Array:
        decoded, correlation = self._through_uplink(noise_var, scaled)
        return np.array([correlation.mean(), *self._norm_line(decoded, self._norm_bias)])

    def _nmse_db(self, norm_bias: float, scaled: bool) -> float:
        decoded, _ = self._through_uplink(0, scaled)
        error = _with_norm(decoded, self._norm_line(decoded, norm_bias)[None]) - self._g
        return 10 * math.log10(energy(error).sum() / energy(self._g).sum() + ERROR_FLOOR)

    def _norm_line(self, decoded: Array, norm_bias: float) -> Array:
        return _fit_norm(decoded, norm_bias * _best_norm(decoded, self._g))

    @cached_property
    def _norm_bias(self) -> float:
        """The mean norm of the model's own estimates, over the best one.

        Its own evaluation divides an output by the input's gain, and pays for a norm that is too large or
        too small. So does the adapter. A model that was made for a radio never knew its input's scale.
        """
        if self.codewords.normalised or self.codewords.fixed_power:
            return 1.0
        decoded = _decoded(self._pair, self._encoded)
        own_norm = np.sqrt(energy(decoded)) / sample_gains(self._g, self.gain)
        return float(own_norm.mean(dtype=np.float64) / max(_best_norm(decoded, self._g).mean(), 1e-6))

    def _through_uplink(self, noise_var: float, scaled: bool) -> tuple[Array, Array]:
        """A radio's noise is the same on all values, and a quantiser's follows each value's variance."""
        values = self.codewords.sent(self._encoded)
        variance = np.full_like(values, noise_var) * (1 if scaled else self.codewords.variance)
        noise = np.sqrt(variance) * np.random.default_rng(0).standard_normal(values.shape, np.float32)
        received = (_unit_power(values) if scaled else values) + noise
        codewords, correlation = self.codewords.restored(received, variance, scaled)
        return _decoded(self._pair, codewords), correlation


def _unit_power(values: Array) -> Array:
    return unit_norm(values) * math.sqrt(values.shape[1])


def _decoded(pair: Pair, codewords: Array) -> Array:
    """Noise can take a codeword where its decoder is not defined. What comes out then counts as zero."""
    decoded = without_offset(pair.decode(codewords))
    with np.errstate(all="ignore"):
        decoded[~np.isfinite(energy(decoded))] = 0
    return decoded


def _cues(decoded: Array) -> Array:
    """What an output's size tells of how much of the channel it holds: its norm and its peak, [batch, 2]."""
    return np.column_stack([np.sqrt(energy(decoded)), peak(decoded)]).astype(np.float64)


def _best_norm(decoded: Array, g: Array) -> Array:
    """The norm at which each output is nearest to g, [batch]."""
    along: Array = np.vecdot(*(x.reshape(len(g), -1) for x in (unit_norm(decoded), g)))
    return along.real.astype(np.float64)


def _fit_norm(decoded: Array, norm: Array) -> Array:
    """The least-squares line from the cues to the norm that each output should have, [batch].

    Returns five numbers: that norm's mean, the two cues' means, and its slopes along them.
    """
    cues = _cues(decoded)
    centred = cues - cues.mean(axis=0)
    ridge = np.diag(1e-6 * energy(cues.T) + 1e-30)  # a cue that is constant gets no slope
    slopes = np.linalg.solve(centred.T @ centred + ridge, centred.T @ norm)
    return np.array([norm.mean(), *cues.mean(axis=0), *slopes])


def _with_norm(decoded: Array, lines: Array) -> Array:
    """Each output at the norm that its line gives. lines: rows of `_fit_norm`, [batch or 1, 5]."""
    cues = _cues(decoded)
    norm = np.clip(lines[:, 0] + np.vecdot(cues - lines[:, 1:3], lines[:, 3:]), 0, 1)
    factor = np.divide(norm, cues[:, 0], out=np.zeros_like(norm), where=cues[:, 0] > 0)
    estimate: Array = decoded * factor.astype(np.float32)[:, None, None]
    return estimate
