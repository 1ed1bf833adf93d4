"""Cuts a trained model that has one `forward` into an encoder and a decoder, at a layer that is named."""

from collections.abc import Callable
from typing import Any

import torch

from feedback.arrays import Tensor
from feedback.networks.pretrained.convention import OFFSET
from feedback.networks.runtimes.pytorch.modules import PROBES, Half
from feedback.settings import InputError


def halves(networks: Callable[[], Any], tensor_shape: tuple[int, ...]) -> Any:
    """What `networks()` returns, with a model and a layer's name turned into an encoder and a decoder."""
    match networks():
        case [model, str(bottleneck)]:
            cut = CutModel(model, bottleneck, tensor_shape)
            return cut.encode, cut.decode
        case given:
            return given


class _Reached(Exception):
    """Ends a forward pass at the bottleneck. Its argument is the codeword."""


class CutModel(torch.nn.Module):  # type: ignore[misc]
    """bottleneck: the name of the layer whose output is the codeword. tensor_shape: of one image."""

    def __init__(self, model: Any, bottleneck: str, tensor_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.module = Half(model, "model")  # `module` is left out when weights are looked up by name
        self._bottleneck, self._tensor_shape = bottleneck, tensor_shape
        names = [name for name, _ in self.module.module.named_modules(remove_duplicate=False)][1:]
        if bottleneck not in names:
            outer = ", ".join(name for name in names if "." not in name)
            raise InputError(f"the model has no layer {bottleneck!r}; its outermost layers are {outer}")

    def encode(self, images: Tensor) -> Tensor:
        """Runs the model as far as the bottleneck."""

        def stop(layer: Any, inputs: Any, codewords: Tensor) -> None:
            raise _Reached(codewords)

        try:
            self._run(images, stop)
        except _Reached as reached:
            return reached.args[0]
        raise InputError(f"the model never calls its layer {self._bottleneck!r}; name one that it calls")

    def decode(self, codewords: Tensor) -> Tensor:
        """Runs the model on blank images, with the codewords in place of the bottleneck's output."""
        blank = codewords.new_full((len(codewords), *self._tensor_shape), OFFSET)
        return self._run(blank, lambda *_: codewords.clone())  # the next layer may work in place

    def _run(self, images: Tensor, at_bottleneck: Callable[..., Tensor | None]) -> Tensor:
        with self.module.module.get_submodule(self._bottleneck).register_forward_hook(at_bottleneck):
            return self.module(images)

    def check_cut(self, device: Any) -> None:
        """Raises `InputError` unless the two halves together give what the whole model gives."""
        images = torch.rand(PROBES, *self._tensor_shape, generator=torch.Generator().manual_seed(0)).to(
            device
        )
        with torch.no_grad():
            in_halves, whole = self.decode(self.encode(images.clone())), self.module(images)
        if not torch.allclose(in_halves, whole, rtol=1e-4, atol=1e-5, equal_nan=True):
            raise InputError(
                f"the model's output does not follow from that of {self._bottleneck!r} alone: something "
                "bypasses that layer or is random, or the layer runs twice; name the layer that gives the "
                "whole codeword"
            )
