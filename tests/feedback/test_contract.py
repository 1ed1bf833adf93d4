"""Every built-in codec keeps the contract, and the contract test catches codecs that do not."""

from dataclasses import replace
from functools import cache
from pkgutil import resolve_name

import numpy as np
import pytest

from feedback.arrays import unit_norm
from feedback.codec import Codec, CodecSettings, TrainedCodec
from feedback.codecs.quantized import Quantized
from feedback.codecs.registry import CODECS
from feedback.contract import check_codec
from feedback.link import Grid, Link, Panel
from feedback.messages import Estimate, Report, ReportFormat
from linksim.streams import complex_normal
from tests.feedback.trials import Drawn, ready, training_on, unseen


def few_paths(grid):
    def sample(rng, count):
        turns = [rng.random((count, 3, 1)) * spread for spread in (-0.2, 1, 1)]
        axes = [np.exp(2j * np.pi * turn * np.arange(n)) for turn, n in zip(turns, grid.shape, strict=True)]
        return np.einsum("bp,bpf,bpr,bpt->bfrt", complex_normal(rng, (count, 3)) / np.sqrt(3), *axes)

    return Drawn(grid, sample)


LINKS = {
    "narrowband": Link(Grid(1, 5, Panel(7)), channel_uses=64),
    "wideband": Link(Grid(7, 3, Panel(3, 2, 2)), layers=2, subband_tones=2, channel_uses=128),
}
BRIEFLY = {"training": {"samples": 16, "batch": 8}}
# Compiling a network takes seconds, so each gets one link. Codecs that are not named here get both.
CASES = {
    "csinet": [("wideband", BRIEFLY)],
    "csinet+": [("narrowband", BRIEFLY)],
    "etype2": [("wideband", {}), ("wideband", {"predict": True}), ("wideband", {"intervals": 4})],
    "fista-net": [
        ("wideband", {"stages": 2, "input": given, **BRIEFLY}) for given in ("channel", "eigenvectors")
    ],
    "hybrid": [(link, {"samples": 1024}) for link in LINKS],
    "ista-net+": [("wideband", {"stages": 2, "features": 3, **BRIEFLY})],
    "onnx": [],  # it needs model files, and takes the test in test_onnx.py
    "paths": [(link, keys) for link in LINKS for keys in ({"ratio": "1/4"}, {"bits": 101})],
    "pca": [(link, {"input": given}) for link in LINKS for given in ("channel", "eigenvectors")],
    "transformer": [("wideband", {"ratio": "1/4", "width": 4, "decoder_blocks": 1, **BRIEFLY})],
    "tslr": [("narrowband", {"stages": 2, **BRIEFLY})],
    "tslr-svd": [("narrowband", {"stages": 2, **BRIEFLY})],
    "type1": [("wideband", {})],
}


@pytest.mark.parametrize(
    ("name", "link", "keys"),
    [
        pytest.param(name, LINKS[link], keys, id="-".join([name, link, *keys]))
        for name in CODECS
        for link, keys in CASES.get(name, [(link, {}) for link in LINKS])
    ],
)
def test_every_codec_keeps_the_contract(name, link, keys, tmp_path):
    codec_class, model = resolve_name(CODECS[name]), few_paths(link.grid)
    codec, twin = (codec_class(codec_class.Settings(**keys), link) for _ in range(2))
    assert codec.settings.codec == name
    if isinstance(codec, TrainedCodec):
        arrays = codec.fit(training_on(model, tmp_path / "checkpoint.npz")).arrays
        codec.load(arrays)
        twin.load({key: array.copy() for key, array in arrays.items()})
    h = unseen(model, 1)[:24]
    check_codec(codec, h, twin)
    if codec.format.values:
        check_codec(ready(Quantized(codec, 3), model), h)


class Whole(Codec):
    """A correct codec, which the next ones each break in one way."""

    format = ReportFormat(values=70)

    def encode(self, h):
        return Report(values=unit_norm(h).reshape(len(h), -1).view(np.float32))

    def decode(self, received):
        return Estimate(unit_norm(received.values).view(np.complex64).reshape(-1, 1, 5, 7))


class Undercounts(Whole):
    format = ReportFormat(values=69)


class Peeks(Whole):
    def encode(self, h):
        self.seen = unit_norm(h)
        return super().encode(h)

    def decode(self, received):
        return Estimate(self.seen)


class Memorises(Whole):
    def encode(self, h):
        report = super().encode(h)
        vars(self).setdefault("seen", {})[report.values.tobytes()] = -unit_norm(h)
        return report

    def decode(self, received):
        return Estimate(
            vars(self).get("seen", {}).get(received.values.tobytes(), super().decode(received).channel)
        )


class ChangesTheChannel(Whole):
    def encode(self, h):
        h *= 2
        return super().encode(h)


class ChangesTheReport(Whole):
    def decode(self, received):
        received.values[:] *= 2
        return super().decode(received)


class EncodesByTheBatch(Whole):
    def encode(self, h):
        return super().encode(h + h.mean(axis=0))


class DecodesByTheBatch(Whole):
    def decode(self, received):
        return super().decode(replace(received, values=received.values + received.values.mean(axis=0)))


class SpreadsALoss(Whole):
    def decode(self, received):
        return super().decode(replace(received, values=received.values * (not received.lost.any())))


class IgnoresTheScale(Whole):
    def decode(self, received):
        return Estimate(received.values.view(np.complex64).reshape(-1, 1, 5, 7))


class KeepsThePower(Whole):
    def decode(self, received):
        return Estimate(6 * super().decode(received).channel)


class UsesDoubles(Whole):
    def decode(self, received):
        return Estimate(super().decode(received).channel.astype(complex))


class DividesByZero(Whole):
    def encode(self, h):
        with np.errstate(invalid="ignore"):
            return super().encode(h / np.abs(h).max())


class TrustsItsBits(Whole):
    format = ReportFormat(bits=1, values=70)

    def encode(self, h):
        return Report(bits=np.zeros((len(h), 1)), values=super().encode(h).values)

    def decode(self, received):
        return [super().decode(received)][received.bits.max()]


class Grouped(Whole):
    """Correct too: Part 1 says whether its second group has a bit."""

    format = ReportFormat(bits=3, values=70, part1_bits=1)

    def encode(self, h):
        return Report(bits=np.tile([0, 1, 0], (len(h), 1)), values=super().encode(h).values)

    def group_bits(self, part1):
        return np.column_stack([np.ones(len(part1), int), part1[:, 0]])


class OverflowsItsFormat(Grouped):
    def group_bits(self, part1):
        return super().group_bits(2 * part1)


class TrustsPart1(Grouped):
    def group_bits(self, part1):
        return np.array([[1, 0]])[part1[:, 0]]


class SendsPastItsGroups(Grouped):
    def group_bits(self, part1):
        return super().group_bits(part1) * [0, 1]


class NeedsAGroup(Grouped):
    def decode(self, received):
        assert received.groups is None or received.groups.all()
        return super().decode(received)


class SpreadsAnOmission(Grouped):
    def decode(self, received):
        sign = 1 if received.groups is None or received.groups.min() == 2 else -1
        return super().decode(replace(received, values=sign * received.values))


class SizesPart1ByRank(Grouped):
    adapts_to_rank = True

    def __init__(self, settings, link):
        super().__init__(settings, replace(link, max_layers=2))
        self.format = replace(self.format, part1_bits=link.layers)


@cache
def narrowband():
    return LINKS["narrowband"], unseen(few_paths(LINKS["narrowband"].grid), 1)[:16]


def test_a_correct_codec_passes_but_not_on_channels_of_another_shape():
    link, h = narrowband()
    check_codec(Whole(CodecSettings(), link), h)
    check_codec(Grouped(CodecSettings(), link), h)
    with pytest.raises(ValueError, match=r"give \[8 or more, 1, 5, 7\]"):
        check_codec(Whole(CodecSettings(), link), h[:, 0])


@pytest.mark.parametrize(
    ("codec_class", "message"),
    [
        (Undercounts, r"must have shape \(16, 69\)"),
        (Peeks, "only on what was received"),
        (ChangesTheChannel, "must not change the channel"),
        (ChangesTheReport, "must not change what it received"),
        (EncodesByTheBatch, "values must not depend on the other samples"),
        (DecodesByTheBatch, "estimate must not depend on the other samples"),
        (SpreadsALoss, "lost report must not change"),
        (IgnoresTheScale, "restore the scale"),
        (KeepsThePower, "its norm is about 6"),
        (UsesDoubles, "must be complex64"),
        (DividesByZero, "all-zero channel must be finite"),
        (TrustsItsBits, "must survive bits that are all 1"),
        (OverflowsItsFormat, "must fit in"),
        (TrustsPart1, "must survive any Part 1"),
        (SendsPastItsGroups, "after a report's last group must be 0"),
        (NeedsAGroup, "must survive dropped groups"),
        (SpreadsAnOmission, "when other reports lack some"),
        (SizesPart1ByRank, r"the same at every rank, not \[1, 2\]"),
    ],
)
def test_a_broken_rule_is_named(codec_class, message):
    link, h = narrowband()
    with pytest.raises(AssertionError, match=message):
        check_codec(codec_class(CodecSettings(), link), h)


def test_a_twin_reveals_a_decoder_that_looks_the_channel_up():
    link, h = narrowband()
    with pytest.raises(AssertionError, match="only on what was received"):
        check_codec(Memorises(CodecSettings(), link), h, twin=Memorises(CodecSettings(), link))
