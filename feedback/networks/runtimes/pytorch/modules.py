"""A user's encoder and decoder as one module, with their weights as named arrays."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from feedback.arrays import Array, Tensor
from feedback.networks.runtimes import device
from feedback.networks.shapes import CURE, check_codewords, check_images, shape_text
from feedback.settings import InputError
from feedback.storage.shapes import check_shapes

CPU_BATCH_REALS, GPU_BATCH_REALS = 2**17, 2**22
"""The real values of the images in one call: few enough for a core's cache, or enough to fill a GPU."""
PROBES = 3
"""The samples that shapes are tried with. It is odd, so that a wrong `view(-1, n)` cannot pass."""
WHOLE_MODEL = 'a PretrainedTorchCodec may also return a whole model and its bottleneck\'s name: model, "fc"'


@contextmanager
def seeded(seed: int, where: Any) -> Iterator[None]:
    """Within the block PyTorch's random numbers follow from `seed`. The user's go on undisturbed after it."""
    on_gpu = where.type == "cuda"
    with torch.random.fork_rng([torch.cuda.current_device()] if on_gpu else [], device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        yield


def to_numpy(tensor: Tensor) -> Array:
    """A copy."""
    return np.array(tensor.numpy(force=True))


class Half(torch.nn.Module):  # type: ignore[misc]
    """An encoder or a decoder: a module, or a method of one. Of several outputs, the first counts."""

    def __init__(self, network: Any, role: str) -> None:
        super().__init__()
        self.role, self._method = role, "__call__"
        if not isinstance(network, torch.nn.Module):
            if not isinstance(getattr(network, "__self__", None), torch.nn.Module):
                raise InputError(
                    f"the {role} must be a torch.nn.Module or a method of one, not {type(network).__name__}; "
                    + WHOLE_MODEL
                )
            network, self._method = network.__self__, network.__name__
        self.module = network.module if isinstance(network, torch.nn.DataParallel) else network

    def forward(self, *inputs: Tensor) -> Tensor:
        output = getattr(self.module, self._method)(*inputs)
        output = output[0] if isinstance(output, tuple | list) else output
        if not isinstance(output, torch.Tensor):
            raise InputError(f"the {self.role} must return a tensor, not {type(output).__name__}")
        return output

    def probe(self, *inputs: Tensor) -> Tensor:
        """Like a call, with a failure put down to the input's shape."""
        try:
            with torch.no_grad():
                return self(*inputs)
        except (RuntimeError, AssertionError, IndexError) as error:
            shape = shape_text(inputs[0].shape[1:])
            raise InputError(
                f"the {self.role} fails on {PROBES} samples of shape {shape}: {error}; {CURE}"
            ) from error


class Modules(torch.nn.Module):  # type: ignore[misc]
    """Copies of what `networks()` returns, in float32 and in inference mode, with the same first weights.

    They are on the GPU if there is one and the user allows it.

    tensor_shape: of one image, [re/im, rows, columns]. values: in a codeword, unless the encoder decides.
    noise_aware: whether the decoder also takes the variance of each value's noise.
    """

    def __init__(
        self,
        networks: Callable[[], Any],
        tensor_shape: tuple[int, ...],
        values: int | None = None,
        noise_aware: bool = False,
    ) -> None:
        super().__init__()
        self.tensor_shape, self._noise_aware = tensor_shape, noise_aware
        self.device = torch.device("cuda" if device.gpu("torch") else "cpu")
        with seeded(0, self.device):
            given = networks()
            if not (isinstance(given, tuple | list) and len(given) == 2):
                raise InputError(
                    f"networks must return an encoder and a decoder, not {type(given).__name__}; "
                    + WHOLE_MODEL
                )
            self.encoder, self.decoder = _copied([Half(given[0], "encoder"), Half(given[1], "decoder")])
            self.to(self.device).float().eval()
            # This first call also makes the weights of lazy layers.
            codewords = self.encoder.probe(torch.rand(PROBES, *tensor_shape, device=self.device))
            check_codewords(codewords.shape, PROBES, values)
            self.codeword_shape = tuple(codewords.shape[1:])
            noise = torch.randn_like(codewords, dtype=torch.float32)
            self.sample_output = self.decoder.probe(*[noise, torch.ones_like(noise)][: 1 + noise_aware])
            """What the decoder, as it was built, makes of random codewords."""
            check_images(self.sample_output.shape, (PROBES, *tensor_shape))

    def encode(self, images: Tensor) -> Tensor:
        """[batch, *`tensor_shape`] to [batch, value]."""
        return self.encoder(images).reshape(len(images), -1)

    def decode(self, values: Tensor, noise_var: Tensor | None = None) -> Tensor:
        """[batch, value] to [batch, *`tensor_shape`]."""
        inputs = [values, noise_var][: 1 + self._noise_aware]
        images = self.decoder(*(x.reshape(-1, *self.codeword_shape) for x in inputs if x is not None))
        return images.reshape(-1, *self.tensor_shape)

    def run(self, function: Callable[..., Tensor], *inputs: Array) -> Array:
        """A function of tensors, on arrays of [batch, ...] and without gradients."""
        reals = GPU_BATCH_REALS if self.device.type == "cuda" else CPU_BATCH_REALS
        size = max(2, reals // math.prod(self.tensor_shape))
        count = len(inputs[0])
        # `squeeze()` in a module would take a batch of one for no batch, so a lone sample goes in twice.
        rows = np.arange(count + (count % size == 1)) % count
        parts = [
            torch.as_tensor(x[rows], dtype=torch.float32, device=self.device).split(size) for x in inputs
        ]
        with torch.no_grad():
            outputs = torch.cat([function(*batch) for batch in zip(*parts, strict=True)])
        result: Array = outputs[:count].numpy(force=True)
        return result

    def arrays(self) -> dict[str, Array]:
        return {name: to_numpy(tensor) for name, tensor in self.state_dict().items()}

    def assign(self, arrays: dict[str, Array]) -> None:
        state = self.state_dict()
        check_shapes(arrays, {name: tuple(tensor.shape) for name, tensor in state.items()})
        self.load_state_dict({name: torch.tensor(arrays[name]) for name in state})

    def size(self) -> tuple[int, int, int]:
        """The parameters, and each half's MACC in convolutions, dense layers and attention for one image."""
        images = torch.zeros(PROBES, *self.tensor_shape, device=self.device)
        values = torch.zeros(PROBES, *self.codeword_shape, device=self.device)
        parameters = sum(weight.numel() for weight in self.parameters())
        return parameters, _macc(self.encode, images), _macc(self.decode, values, values)


def _copied(halves: list[Half]) -> list[Half]:
    """Weights that the halves share stay shared. `weight_norm` leaves tensors that only `detach` can copy."""
    attributes = [value for half in halves for module in half.modules() for value in vars(module).values()]
    computed = {id(x): x.detach() for x in attributes if isinstance(x, torch.Tensor) and not x.is_leaf}
    return copy.deepcopy(halves, computed)


def _macc(function: Callable[..., Tensor], *inputs: Tensor) -> int:
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    # Fused attention, which PyTorch uses where it needs no gradients, would not be counted.
    with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        function(*inputs)
    return int(counter.get_total_flops()) // (2 * PROBES)
