"""ONNX files, read whole and run by ONNX Runtime on the CPU."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from feedback.arrays import Array
from feedback.extras import import_extra
from feedback.networks.shapes import CURE, check_batch, shape_text
from feedback.numerics.threads import map_chunks
from feedback.settings import InputError

CHUNK = 32
"""Samples in one call of a model that takes any number. More would leave a core's cache."""
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


def read_onnx(path: str) -> Array:
    """The model as bytes, uint8, with the weights of its external-data files, and set to inference."""
    onnx = import_extra("onnx", "onnx")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except import_extra("google.protobuf.message", "onnx").DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        raise InputError(f"{path} is damaged or not an ONNX model; make one with torch.onnx.export")
    try:
        onnx.load_external_data_for_model(model, str(Path(path).parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise InputError(
            f"{path} keeps its weights in another file, which must lie beside it under the name that it "
            f"was exported with: {error}"
        ) from None
    for graph in (model.graph, *model.functions):
        for node in graph.node:
            _leave_training_mode(node)
    return np.frombuffer(model.SerializeToString(), np.uint8)


def _leave_training_mode(node: Any) -> None:
    """What `eval()` would have done before the export."""
    if node.op_type == "Dropout":
        del node.input[2:]  # the third input is `training_mode`
    elif node.op_type == "BatchNormalization":
        del node.output[1:]  # the others are the running statistics
        for attribute in node.attribute:
            if attribute.name == "training_mode":
                attribute.i = 0


@lru_cache(maxsize=8)
def _session(model: bytes) -> Any:
    """Single-threaded, since each core runs its own chunk."""
    runtime = import_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # its errors are raised as well as logged
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxNetwork:
    """A model's first output as a function of its one input, for any batch size. `name` is for messages."""

    def __init__(self, model: Array, name: str) -> None:
        self._name = name
        import_extra("onnxruntime", "onnx")
        try:
            self._session = _session(model.tobytes())
        except Exception as error:  # ONNX Runtime's errors have no other common base
            raise InputError(f"ONNX Runtime cannot load {name}: {error}") from None
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in INPUT_TYPES:
            found = ", ".join(f"{each.name} as {each.type}" for each in inputs) or "nothing"
            raise InputError(f"{name} takes {found}; export it with one input of real numbers")
        self._input, self._output = inputs[0], self._session.get_outputs()[0].name
        declared: list[Any] = self._input.shape or [None]
        batch, self._shape = declared[0], declared[1:]
        self._fixed_batch = batch if isinstance(batch, int) and batch > 0 else None

    def __call__(self, inputs: Array) -> Array:
        inputs = np.ascontiguousarray(self._shaped(inputs), INPUT_TYPES[self._input.type])
        return map_chunks(self._run, self._fixed_batch or CHUNK, inputs)

    def output_shapes(self, input_shape: tuple[int, ...]) -> tuple[int, dict[str, tuple[int, ...]]]:
        """The smallest batch that the model takes, and the shape of each of its outputs for that batch."""
        inputs = self._shaped(np.ones((self._fixed_batch or 1, *input_shape), INPUT_TYPES[self._input.type]))
        outputs = zip(
            self._session.get_outputs(), self._session.run(None, {self._input.name: inputs}), strict=True
        )
        return len(inputs), {output.name: array.shape for output, array in outputs}

    def _shaped(self, inputs: Array) -> Array:
        """The inputs as they are, or flat if the model takes them so."""
        if not self._input.shape:  # the file does not say
            return inputs
        for shape in (inputs.shape[1:], (math.prod(inputs.shape[1:]),)):
            if len(shape) == len(self._shape) and all(map(_axis_fits, shape, self._shape)):
                return inputs.reshape(-1, *shape)
        raise InputError(
            f"{self._name} takes shape {shape_text(self._shape)}, but is given "
            f"{shape_text(inputs.shape[1:])}; {CURE}"
        )

    def _run(self, chunk: Array) -> Array:
        """A model of a fixed batch size gets the last sample repeated."""
        missing = (self._fixed_batch or len(chunk)) - len(chunk)
        padded = np.concatenate([chunk, chunk[-1:].repeat(missing, 0)]) if missing else chunk
        try:
            (output,) = self._session.run([self._output], {self._input.name: padded})
        except Exception as error:
            raise InputError(
                f"{self._name} fails on shape {list(padded.shape)}, which it declares that it takes; if its "
                f"code fixes the batch size, export it without dynamic axes ({error})"
            ) from None
        check_batch(self._name, output.shape, len(padded))
        return np.asarray(output[: len(chunk)], np.float32)


def _axis_fits(size: int, declared: int | str | None) -> bool:
    """An axis of any size has a name, or nothing, in place of a number."""
    return size == declared or not isinstance(declared, int)
