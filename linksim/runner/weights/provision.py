"""Gives each codec its weights: the ones that the scenario names, bundled ones, cached ones, or new ones."""

from pathlib import Path

from feedback.codec import TrainedCodec
from feedback.codecs.quantized import Quantized
from feedback.settings import InputError
from feedback.storage.weights import WeightsKey
from linksim.console import stderr
from linksim.loop.specs import CodecSpec
from linksim.plugins.own_code import check_helpers_differ, is_own
from linksim.runner.named_weights import load_weights
from linksim.runner.plan import Plan
from linksim.runner.weights import store
from linksim.runner.weights.key import codec_name, differences, key_of, settings_of
from linksim.runner.weights.training import train
from linksim.scenario.defaults import first_defaults
from linksim.scenario.errors import located


def check_weights(plan: Plan) -> list[CodecSpec]:
    """Loads the weights that exist. Returns the codecs that must be trained, all of which can be."""
    with located(plan.study.source):
        check_helpers_differ(spec.cls for spec in plan.specs)
    untrained = []
    for spec in plan.codecs:
        with located(plan.study.source, f"schemes.{spec.name}"):
            if issubclass(spec.cls, TrainedCodec):
                if path := weights_file(spec):
                    spec.weights = load_weights(path)
                elif not why_untrained(spec):
                    untrained.append(spec)
            elif spec.settings.weights:
                raise InputError(f"{spec.settings.codec} has no weights; remove the key")
            elif spec.settings.train_on and not spec.quantizer_bits:
                raise InputError(f"{spec.settings.codec} has nothing to learn; remove train_on")
            if spec in untrained or spec.quantizer_bits:
                spec.channel.single_user.model.drops("train")  # raises if there is nothing to train on
    return untrained


def untrained_notes(plan: Plan) -> list[str]:
    """A line for each scheme that will run without weights, once `check_weights` has loaded the others'."""
    reasons = {spec.name: why_untrained(spec) for spec in plan.codecs if not spec.weights}
    return [f"{name} runs untrained, which is weaker: {why}" for name, why in reasons.items() if why]


def provide_weights(plan: Plan) -> None:
    """Loads or trains all weights and quantisers, so that every codec of the plan can be built."""
    for spec in check_weights(plan):
        spec.weights = train(spec, untrained_codec(spec))
    for note in untrained_notes(plan):
        stderr.print(note)
    for spec in plan.codecs:
        with located(plan.study.source, f"schemes.{spec.name}"):
            codec = spec.build()
            if isinstance(codec, Quantized):
                spec.quantizer = train(spec, codec)


def untrained_codec(spec: CodecSpec) -> TrainedCodec:
    """The spec's codec, before any weights are loaded."""
    codec = spec.without_weights
    assert isinstance(codec, TrainedCodec)
    return codec


def why_untrained(spec: CodecSpec) -> str | None:
    """Why the channel has no training data, if it has none and the codec can do without."""
    if issubclass(spec.cls, TrainedCodec) and not spec.cls.needs_training_data:
        try:
            spec.channel.single_user.model.drops("train")
        except InputError as error:
            return str(error)
    return None


def weights_file(spec: CodecSpec) -> Path | None:
    """The named, bundled or cached file of a codec that learns."""
    codec = untrained_codec(spec)
    if not spec.settings.weights:
        return store.find(key_of(spec, codec), spec)
    path = Path(spec.settings.weights)
    _check_named(load_weights(path).key, spec, codec)
    return path


def _check_named(stored: WeightsKey, spec: CodecSpec, codec: TrainedCodec) -> None:
    """Named weights may come from another channel or way of training, but must otherwise fit."""
    mismatches: dict[str, tuple[object, object]] = {"codec": (stored.codec, codec_name(spec))}
    if not is_own(spec.cls):
        mismatches["version"] = (stored.version, codec.version)
    wanted = settings_of(spec, codec)
    different = differences(stored.settings, wanted, first_defaults(type(spec.settings)))
    if is_own(spec.cls):  # its author may have added or removed keys since, and knows what the file holds
        different = {key: pair for key, pair in different.items() if key in wanted and key in stored.settings}
    for key in ("training", "peak_limit_db", "revision"):
        different.pop(key, None)
    # The rest follows from the shape, the taps and the grid, so those are named first.
    in_order = ("shape", "taps", "oversampling", *different)
    mismatches |= {key: different[key] for key in in_order if key in different}
    for key, (theirs, ours) in mismatches.items():
        if theirs == ours:
            continue
        cure = "change the scenario to match, or remove weights to train new ones"
        if key == "shape" and stored.channel.get("model") == "file":
            cure += " (weights from 0.1.0 that count a file's guard tones as channel must be trained again)"
        raise InputError(
            f"{spec.settings.weights} was made for {key} = {theirs}, but here it is {ours}; {cure}"
        )
