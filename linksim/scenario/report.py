"""The `[report]` table: what the finding and the figures are about. It changes no result."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from pydantic import Field, field_validator

from feedback.settings import InputError, Settings, suggestion
from linksim.metrics.catalogue import METRICS
from linksim.scenario.tables import Table, leaves

Choices = Mapping[str, Sequence[Any]]
"""The values that each swept key, and `precoder`, takes."""


class ReportSettings(Settings):
    """What the finding and the figures are about. If it changes, a finished run is only redrawn."""

    metric: str = "rate_bps_hz"
    """The column by which the finding ranks the schemes, and which the report draws first."""
    baseline: str | None = None
    """The scheme that the finding, the tables and `linksim compare` measure the others against."""
    at: dict[str, Any] = Field(default_factory=dict)
    """Values of swept keys, or of `precoder`, for the finding and for figures that hold them still; by
    default the middle of the sweep and the first precoder."""

    @field_validator("metric")
    @classmethod
    def _ranks_schemes(cls, metric: str) -> str:
        if metric not in (columns := [known.column for known in METRICS if known.has_interval]):
            raise ValueError(f"cannot rank the schemes by {metric}; {suggestion(metric, columns)}")
        return metric

    @field_validator("at")
    @classmethod
    def _dotted_keys(cls, at: Table) -> Table:
        return _flat(at)

    def check(self, schemes: Sequence[str], choices: Choices) -> None:
        """Raises `InputError` unless the run has this baseline and this point."""
        if self.baseline is not None and self.baseline not in schemes:
            raise InputError(
                f"report.baseline: no scheme {self.baseline}; {suggestion(self.baseline, schemes)}"
            )
        for key, value in self.at.items():
            if key not in choices:
                raise InputError(f"report.at: {key} is not swept; {suggestion(key, choices)}")
            if not _is_among(value, choices[key]):
                shown = ", ".join(str(_name_of(choice)) for choice in choices[key][:12])
                raise InputError(f"report.at: the run has no {key} = {value}; choose from {shown}")


def without_lost(report: Any, before: Table, after: Table) -> Any:
    """A `[report]` that was written for the tables `before`, less what `after` no longer has.

    So a scenario's report does not stop anyone from dropping its baseline, or pinning or replacing its sweep.
    Whatever was wrong before stays, for `ReportSettings.check` to find.
    """
    if not isinstance(report, dict):
        return report
    kept = dict(report)
    if report.get("baseline") in _scheme_names(before) and report["baseline"] not in _scheme_names(after):
        del kept["baseline"]
    if isinstance(at := report.get("at"), dict):
        old, new = _choices(before), _choices(after)
        kept["at"] = {
            key: value
            for key, value in _flat(at).items()
            if _is_among(value, new.get(key, [])) or not _is_among(value, old.get(key, []))
        }
    return kept


def _scheme_names(table: Table) -> list[str]:
    return list(schemes) if isinstance(schemes := table.get("schemes"), dict) else []


def _choices(table: Table) -> Choices:
    downlink = table.get("downlink")
    precoders = downlink.get("precoders") if isinstance(downlink, dict) else None
    return {**table["sweep"], "precoder": precoders if isinstance(precoders, list) else []}


def _flat(at: Table) -> Table:
    """TOML nests dotted keys unless they are quoted."""
    return {".".join(path): value for path, value in leaves(at)}


def _is_among(value: Any, choices: Sequence[Any]) -> bool:
    return [_number_or_text(_name_of(choice)) for choice in choices].count(_number_or_text(value)) == 1


def _name_of(choice: Any) -> Any:
    """A swept table goes by its first entry, as it does in the results."""
    return next(iter(choice.values()), None) if isinstance(choice, dict) else choice


def _number_or_text(value: Any) -> Any:
    """Makes "1/4" equal to 0.25."""
    if isinstance(value, str):
        with suppress(ValueError, ZeroDivisionError):
            return float(Fraction(value))
    return value
