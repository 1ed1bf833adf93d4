"""A scenario's channels as a PyTorch dataset."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any, Literal, get_args

import numpy as np

from feedback.arrays import Array, Tensor, ceil_div
from feedback.networks.pretrained.convention import csinet_domain, csinet_images
from feedback.networks.pytorch import TorchCodec
from feedback.networks.runtimes.pytorch import torch
from feedback.settings import InputError, suggestion
from linksim.channels.base import ChannelModel, at_unit_power
from linksim.runner.plan import Plan
from linksim.scenario.study import ScenarioLike, load_study
from linksim.streams import Split, Streams
from linksim.training import TRAINING_SEED

Form = Literal["csinet", "channel"]
DEFAULT_SAMPLES = {"train": 10_000, "validation": 1000}


class ChannelDataset(torch.utils.data.Dataset):  # type: ignore[misc, name-defined]
    """One split's channels, without path loss. The three splits share no draw.

    All samples are drawn at once and kept in `tensor`, so shuffling and a `DataLoader`'s workers are safe.

    split: "test" holds the channels that `linksim.run` tests on, and the others what linksim trains and
        validates on.
    samples: by default all of a file's split. Otherwise 10,000 to train on, 1,000 to validate on, and the
        scenario's drops to test on.
    form: "csinet" gives images, [re/im, angle, tap] with `taps` taps, in [0, 1] and centred on 0.5.
        "channel" gives H, [subcarrier, rx, tx], complex64.
    scheme: in place of `form`, the name of a `TorchCodec` scheme, whose encoder's inputs are then given.
    """

    def __init__(
        self,
        scenario: ScenarioLike,
        split: Split = "train",
        *,
        samples: int | None = None,
        form: Form = "csinet",
        taps: int | None = None,
        scheme: str | None = None,
        set: Mapping[str, Any] | None = None,
    ) -> None:
        for name, value, choices in (("split", split, get_args(Split)), ("form", form, get_args(Form))):
            if value not in choices:
                raise InputError(f"there is no {name} {value!r}; {suggestion(str(value), choices)}")
        plan = Plan(load_study(scenario, set, sweep={}, only=[scheme] if scheme else []))
        (experiment,) = plan.experiments
        if split == "test":
            model, streams = experiment.channel.build(), Streams(experiment.scenario.seed)
            usual = experiment.drops * model.settings.users
        else:
            model, streams = experiment.channel.single_user.build(), Streams(TRAINING_SEED, split)
            usual = model.drops(split) or DEFAULT_SAMPLES[split]
        count = usual if samples is None else samples
        convert = _scheme_inputs(plan, scheme) if scheme else _in_form(model, form, taps)
        self.tensor: Tensor = torch.from_numpy(_joined(map(convert, _blocks(model, streams, count)), count))

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, index: int) -> Tensor:
        return self.tensor[index].clone()


def _in_form(model: ChannelModel, form: Form, taps: int | None) -> Callable[[Array], Array]:
    if form == "channel":
        return lambda h: h.astype(np.complex64, copy=False)
    domain = csinet_domain(model.grid, taps)
    return lambda h: csinet_images(domain.forward(h))


def _scheme_inputs(plan: Plan, scheme: str) -> Callable[[Array], Array]:
    codec = plan.codecs[0].without_weights if plan.codecs else None
    if not isinstance(codec, TorchCodec):
        raise InputError(f"{scheme} is not a TorchCodec; name one, or give form in place of scheme")
    return codec.training_inputs


def _blocks(model: ChannelModel, streams: Streams, count: int) -> Iterator[Array]:
    """The split's first `count` channels, a block at a time: [sample, subcarrier, rx, tx]."""
    users, drops = model.settings.users, model.drops(streams.split)
    if not 1 <= count <= (drops * users if drops else count):
        most = f"1 to {drops * users}, which is all of the {streams.split} split" if drops else "1 or more"
        raise InputError(f"samples is {count}; ask for {most}")
    block_rows = model.block_drops * users
    for block in range(ceil_div(count, block_rows)):
        h, _ = at_unit_power(model.draw(streams, block), 0)
        yield h.reshape(-1, *model.grid.shape)[: count - block * block_rows]


def _joined(parts: Iterator[Array], count: int) -> Array:
    """As `np.concatenate`, without holding everything twice."""
    first = next(parts)
    whole, done = np.empty((count, *first.shape[1:]), first.dtype), 0
    for part in chain([first], parts):
        whole[done : done + len(part)] = part
        done += len(part)
    return whole
