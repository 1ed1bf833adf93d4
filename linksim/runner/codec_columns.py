"""The columns of results.csv that describe a row's codec: its compression ratio, its size and its work."""

import math
from dataclasses import asdict

from feedback.codecs.srs.codec import Srs
from feedback.domain import AngularDelay
from linksim.loop.specs import CodecSpec

CODEC_COLUMNS = ["ratio", "parameters", "encoder_macc", "decoder_macc"]


def codec_columns(spec: CodecSpec) -> dict[str, float | None]:
    codec = spec.analog()
    compresses = codec.format.values and not codec.format.bits and not isinstance(codec, Srs)
    return {"ratio": _ratio(spec, codec.format.values) if compresses else None, **asdict(codec.complexity())}


def _ratio(spec: CodecSpec, values: int) -> float:
    """Values sent over those of the angular-delay image, or the `ratio` key that the codec has rounded."""
    grid = spec.link.grid
    taps = AngularDelay(grid, getattr(spec.settings, "taps", None)).taps
    sent = values / (2 * grid.rx * grid.tx * taps)
    asked = getattr(spec.settings, "ratio", None)
    return asked if isinstance(asked, float) and math.isclose(asked, sent, rel_tol=0.2) else sent
