"""A baseline's SGCS as a curve over its payloads, and how far the sizes that were run pin that curve down."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

MOST_LOSS = 0.01
"""With a greater share of its reports lost, a scheme's SGCS measures the uplink and not the compression."""
WIDEST_STEP = 1.7
"""The ratio of two payloads up to which we interpolate. eType II's own steps are up to about 1.6."""
_NEAR = 1.05
"""Within this factor of a payload that was run, we interpolate in a wider step too."""

Range = tuple[float, float]
"""The least and the most that a value can be. They are equal where it is interpolated, and NaN if unknown."""
_UNKNOWN = (math.nan, math.nan)


def loses_reports(rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["report_loss"] > MOST_LOSS


@dataclass(frozen=True)
class BaselineCurve:
    """Between two sizes, 1 − SGCS follows a power of the payload: a straight line on logarithmic axes."""

    sizes: pd.DataFrame
    """By rising payload, the rows whose `mean` SGCS over the layers beats that of every smaller report."""
    lossy_bits: NDArray[np.float64]
    """The payloads that were left out, as they lose reports."""

    @classmethod
    def of_rows(cls, rows: pd.DataFrame, layers: list[str]) -> "BaselineCurve":
        lossy = loses_reports(rows)
        sizes = rows.assign(mean=rows[layers].mean(axis=1, skipna=False).fillna(-np.inf))[~lossy]
        sizes = sizes.sort_values(["payload_bits", "mean"], ascending=[True, False])
        best = sizes[~(sizes["mean"] <= sizes["mean"].cummax().shift())]
        return cls(best, rows.loc[lossy, "payload_bits"].to_numpy(float))

    def sgcs_at(self, bits: float, layer: str) -> Range:
        """The SGCS of a layer at a payload. Beyond the sizes that were run, one end is 0 or infinite."""
        if not len(self.sizes):
            return _UNKNOWN
        sgcs = self.sizes[layer].to_numpy(float)
        estimate = 1 - math.exp(-np.interp(math.log(bits), np.log(self._bits), _accuracy(sgcs)))
        return self._range(bits, estimate, sgcs)

    def bits_for(self, sgcs: float) -> Range:
        """The payload that reaches a mean SGCS. Beyond the sizes that were run, one end is 0 or infinite."""
        means = self.sizes["mean"].to_numpy(float)
        if not len(means) or not np.isfinite([sgcs, *means]).all():
            return _UNKNOWN
        log_bits = np.interp(_accuracy(sgcs), _accuracy(means), np.log(self._bits), -np.inf, np.inf)
        return self._range(math.exp(log_bits), math.exp(log_bits), self._bits)

    @property
    def _bits(self) -> NDArray[np.float64]:
        return self.sizes["payload_bits"].to_numpy(float)

    def _range(self, bits: float, estimate: float, values: NDArray[np.float64]) -> Range:
        """The estimate at a payload if the sizes around it are close, or else their two `values`."""
        if np.isclose(bits, self._bits).any():
            return estimate, estimate
        step = int(np.searchsorted(self._bits, bits))
        below, above = [0, *self._bits, math.inf][step : step + 2]
        if ((below < self.lossy_bits) & (self.lossy_bits < above)).any():
            return _UNKNOWN
        is_close = above <= WIDEST_STEP * below or bits <= _NEAR * below or above <= _NEAR * bits
        if is_close and 0 < step < len(values):
            return estimate, estimate
        ends = np.array([0, *values, math.inf][step : step + 2])
        return float(ends.min()), float(ends.max())


def _accuracy(sgcs: ArrayLike) -> NDArray[np.float64]:
    """−ln(1 − SGCS), kept finite at an SGCS of 1."""
    accuracy: NDArray[np.float64] = -np.log(np.maximum(1 - np.asarray(sgcs, float), 1e-12))
    return accuracy
