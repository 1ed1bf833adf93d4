"""What a scheme's weights must have been trained for, and whether stored weights were."""

import json
from typing import Any

from feedback.codec import TrainedCodec
from feedback.codecs.quantized import Quantized
from feedback.domain import AngularDelay
from feedback.storage.weights import WeightsKey
from linksim.loop.specs import ChannelSpec, CodecSpec, MixtureSpec
from linksim.plugins.own_code import is_own
from linksim.runner.inputs import input_digests
from linksim.scenario.defaults import first_defaults


def key_of(spec: CodecSpec, codec: TrainedCodec) -> WeightsKey:
    """The key of the weights that `codec` needs. It is the spec's own codec, or the quantiser around it."""
    settings = settings_of(spec, codec)
    name = codec_name(spec)
    version: int | str = codec.version
    if is_own(spec.cls):
        version = settings.pop("code")
        if getattr(spec.cls, "trained_for", TrainedCodec.trained_for) is TrainedCodec.trained_for:
            settings["link"] = repr(spec.link)  # the class does not say which parts of the link matter
        elif spec.link.max_layers:
            settings["rank"] = spec.link.layers
    if isinstance(codec, Quantized):
        settings |= {"codec": name, "weights": spec.weights and spec.weights.sha256}
        name = "quantizer"
    return WeightsKey(name, version, settings, _as_stored(_channel_key(spec.channel)))


def _channel_key(spec: ChannelSpec) -> dict[str, Any]:
    """The channel's side of the key. A mixture's has a table for each of its channels, named "1", "2", ..."""
    if isinstance(spec, MixtureSpec):
        tables = [_channel_key(member) | {"share": share} for member, share in spec.shares.items()]
        return {"model": "mixture", **_numbered(tables)}
    key = spec.single_user.model.trained_for()
    return key | input_digests(spec.cls, key) if is_own(spec.cls) else key


def _channel_defaults(spec: ChannelSpec) -> dict[str, Any]:
    """The first defaults of the keys in `_channel_key`."""
    if isinstance(spec, MixtureSpec):
        return _numbered([_channel_defaults(member) for member in spec.shares])
    return first_defaults(type(spec.settings))


def _numbered(tables: list[dict[str, Any]]) -> dict[str, Any]:
    return {str(number): table for number, table in enumerate(tables, start=1)}


def settings_of(spec: CodecSpec, codec: TrainedCodec) -> dict[str, Any]:
    """The codec's side of the key. A user's class adds the digests of its code and of the files it names."""
    settings = codec.trained_for()
    if is_own(spec.cls):
        settings |= input_digests(spec.cls, settings)
    if "taps" in settings and codec.domain:
        # With `taps` unset, a codec may keep more taps than its ratio counts. It then sends fewer values than
        # a scheme that sets the same number of taps, and needs other weights.
        ratio_taps = AngularDelay(spec.link.grid, getattr(spec.settings, "taps", None)).taps
        if ratio_taps != codec.domain.taps:
            settings["ratio_taps"] = ratio_taps
    if (peak_limit_db := peak_limit_trained_for(spec, codec)) is not None:
        settings["peak_limit_db"] = peak_limit_db
    return _as_stored(settings)


def peak_limit_trained_for(spec: CodecSpec, codec: TrainedCodec) -> float | None:
    """The uplink's peak limit, where it distorts values that the codec learns to send."""
    sees_the_limit = codec.trains_through_uplink and spec.quantizer_bits is None and codec.format.values
    return spec.link.peak_limit_db if sees_the_limit else None


def codec_name(spec: CodecSpec) -> str:
    """The codec's name in a weights file. A user's class goes by its own name, without its file's."""
    return spec.cls.__qualname__ if is_own(spec.cls) else str(spec.settings.codec)


def serves(stored: WeightsKey, wanted: WeightsKey, spec: CodecSpec) -> bool:
    """Whether weights with the `stored` key are the ones that `spec` wants.

    Every value must be equal. A setting that is newer than the weights counts as its first default.
    """
    return (
        (stored.codec, stored.version) == (wanted.codec, wanted.version)
        and not differences(stored.settings, wanted.settings, first_defaults(type(spec.settings)))
        and not differences(stored.channel, wanted.channel, _channel_defaults(spec.channel))
    )


def differences(
    stored: dict[str, Any], wanted: dict[str, Any], defaults: dict[str, Any]
) -> dict[str, tuple[Any, Any]]:
    """The stored and the wanted value of each key in which two tables differ. An absent key is None."""
    found = {}
    for key in stored | wanted:
        theirs = stored.get(key, defaults.get(key)) if key in wanted else stored[key]
        ours = wanted.get(key)
        if isinstance(theirs, dict) and isinstance(ours, dict):
            differs = bool(differences(theirs, ours, defaults.get(key) or {}))
        else:
            differs = theirs != ours
        if differs:
            found[key] = (theirs, ours)
    return found


def _as_stored(table: dict[str, Any]) -> dict[str, Any]:
    """The table as it comes back from a file, with lists for tuples."""
    return dict(json.loads(json.dumps(table)))
