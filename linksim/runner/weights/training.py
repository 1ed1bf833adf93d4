"""Trains a codec on its scheme's channel model."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from feedback.codec import TrainedCodec
from feedback.codecs.quantized import Quantized
from feedback.fitting import Fitted
from feedback.networks.pretrained.codec import PretrainedCodec
from feedback.storage.files import cache_folder
from feedback.storage.weights import Weights
from linksim.console import progress_bar, stderr
from linksim.loop.specs import CodecSpec
from linksim.plugins.own_code import OwnCode, is_own, own_code
from linksim.runner.named_weights import load_weights
from linksim.runner.weights import store
from linksim.runner.weights.key import key_of, peak_limit_trained_for
from linksim.training import ChannelTraining


def train(spec: CodecSpec, codec: TrainedCodec, minutes: float | None = None) -> Weights:
    """The stored weights, trained and cached first if there are none or `minutes` is given.

    Of several runs that need the same weights, one trains them and the others wait.
    """
    key = key_of(spec, codec)
    lock = FileLock(store.cache_path(key).with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        stderr.print(f"Another run is training {spec.name}; waiting for its weights")
        lock.acquire()
    try:
        if minutes is None and (path := store.find(key, spec)):
            return load_weights(path)
        with fitting(spec, codec, minutes, f"the weights are cached in {cache_folder('weights')}") as fitted:
            for code in _own_codes(spec):
                code.check_unchanged()
            weights = Weights(key_of(spec, codec) if _own_codes(spec) else key, fitted)
            store.add_to_cache(weights)
        reasons = [code.single_use for code in _own_codes(spec) if code.single_use]
        if reasons and not isinstance(codec, Quantized | PretrainedCodec):
            stderr.print(
                f"The next call will train {spec.name} again, since {reasons[0]}. To keep these "
                f"weights, give it the key weights = '{store.cache_path(weights.key)}'"
            )
        return weights
    finally:
        lock.release()


@contextmanager
def fitting(spec: CodecSpec, codec: TrainedCodec, minutes: float | None, notice: str) -> Iterator[Fitted]:
    """Trains, from the checkpoint of a broken attempt if there is one, and yields the result to be stored.

    The checkpoint is removed only once the block has succeeded. `notice` tells the user where weights go.
    """
    what = f"the quantiser of {spec.name}" if isinstance(codec, Quantized) else trained_part(spec)
    expected_minutes = minutes or codec.training_minutes()
    if expected_minutes >= 2:
        duration = f"{expected_minutes:.0f} minutes"
    else:
        duration = f"{max(1, 60 * expected_minutes):.0f} s"
    stderr.print(f"Training {what}, which takes about {duration}; {notice}")
    name = store.cache_path(key_of(spec, codec)).stem
    checkpoint = cache_folder("checkpoints") / f"{name}-{minutes or 'full'}.npz"
    with progress_bar(f"Training {what}") as progress:
        fitted = codec.fit(
            ChannelTraining(
                spec.channel.single_user.build(),
                checkpoint,
                minutes,
                progress,
                peak_limit_db=peak_limit_trained_for(spec, codec),
            )
        )
    yield fitted
    checkpoint.unlink(missing_ok=True)


def trained_part(spec: CodecSpec) -> str:
    """For messages. A model that was trained elsewhere is left as it is."""
    return f"the adapter of {spec.name}" if issubclass(spec.cls, PretrainedCodec) else spec.name


def _own_codes(spec: CodecSpec) -> list[OwnCode]:
    return [own_code(cls) for cls in (spec.cls, *spec.channel.classes) if is_own(cls)]
