"""A scenario's channels as a PyTorch dataset."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args

import numpy as np

from feedback.arrays import Array, Tensor
from feedback.networks.pretrained.convention import csinet_domain, csinet_images
from feedback.networks.pytorch import TorchCodec
from feedback.networks.runtimes.pytorch import torch
from feedback.settings import InputError, suggestion
from linksim.channels.base import ChannelModel
from linksim.channels.samples import Samples
from linksim.runner.plan import Plan
from linksim.scenario.study import ScenarioLike, load_study
from linksim.streams import Split
from linksim.training import TRAINING_SEED

Form = Literal["csinet", "channel"]
USUAL_SAMPLES = {"train": 10_000, "validation": 1000}


class ChannelDataset(torch.utils.data.Dataset):  # type: ignore[misc]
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
            model, seed = experiment.channel.build(), experiment.scenario.seed
        else:  # a scheme may train on other channels than it is tested on
            channel = plan.codecs[0].channel if plan.codecs else experiment.channel
            model, seed = channel.single_user.build(), TRAINING_SEED
        source = Samples(model, seed)
        size = source.size(split)
        if samples is None:
            samples = (
                experiment.drops * model.settings.users if split == "test" else size or USUAL_SAMPLES[split]
            )
        if not 1 <= samples <= (size or samples):
            most = f"1 to {size}, which is all of the {split} split" if size else "1 or more"
            raise InputError(f"samples is {samples}; ask for {most}")

        convert = _scheme_inputs(plan, scheme) if scheme else _in_form(model, form, taps)
        first = convert(source.take(split, 0, 1))
        converted = np.empty((samples, *first.shape[1:]), first.dtype)
        for start in range(0, samples, model.block_drops):  # channels can be far larger than their images
            count = min(model.block_drops, samples - start)
            converted[start : start + count] = convert(source.take(split, start, count))
        self.tensor: Tensor = torch.from_numpy(converted)

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, index: int) -> Tensor:
        return self.tensor[index].clone()


def _in_form(model: ChannelModel, form: Form, taps: int | None) -> Callable[[Array], Array]:
    if form == "channel":
        return lambda h: h
    domain = csinet_domain(model.grid, taps)
    return lambda h: csinet_images(domain.forward(h))


def _scheme_inputs(plan: Plan, scheme: str) -> Callable[[Array], Array]:
    codec = plan.codecs[0].without_weights if plan.codecs else None
    if not isinstance(codec, TorchCodec):
        raise InputError(f"{scheme} is not a TorchCodec; name one, or give form in place of scheme")
    return codec.training_inputs
