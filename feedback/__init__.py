"""CSI feedback codecs, with their transforms, training and weights. Knows no clock or channel model."""

from feedback.codec import (
    AnalogSettings,
    Codec,
    CodecSettings,
    Complexity,
    StatefulCodec,
    TrainedCodec,
)
from feedback.link import Grid, Link, Panel
from feedback.messages import Estimate, Received, Report, ReportFormat
from feedback.settings import InputError

__all__ = [
    "AnalogSettings",
    "Codec",
    "CodecSettings",
    "Complexity",
    "Estimate",
    "Grid",
    "InputError",
    "Link",
    "Panel",
    "Received",
    "Report",
    "ReportFormat",
    "StatefulCodec",
    "TrainedCodec",
]
