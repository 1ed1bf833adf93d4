"""The weights and the work of an ONNX model."""

import math
from typing import Any

import numpy as np

from feedback.arrays import Array
from feedback.extras import import_extra
from feedback.networks.runtimes.onnx_network import OnnxNetwork

COUNTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def size_of(model_bytes: Array, input_shape: tuple[int, ...]) -> tuple[int, int]:
    """The number of real weights, and the MACC per sample of the convolutions and matrix products."""
    onnx = import_extra("onnx", "onnx")
    model = onnx.load_model_from_string(model_bytes.tobytes())
    weights, nodes = model.graph.initializer, [node for node in model.graph.node if node.op_type in COUNTED]
    real_types = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE
    parameters = sum(math.prod(w.dims) for w in weights if w.dims and w.data_type in real_types)

    # A file need not state the shapes of its inner tensors, so they become outputs of one run.
    names = {name for node in nodes for name in _operands(node)} - {each.name for each in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(names))
    network = OnnxNetwork(np.frombuffer(model.SerializeToString(), np.uint8), "the model")
    batch, shapes = network.output_shapes(input_shape)
    macc = sum(_macc(node.op_type, *(shapes[name] for name in _operands(node))) for node in nodes)
    return parameters, macc // batch


def _operands(node: Any) -> tuple[str, str, str]:
    return node.input[0], node.input[1], node.output[0]


def _macc(kind: str, given: tuple[int, ...], weight: tuple[int, ...], output: tuple[int, ...]) -> int:
    if kind == "Conv":
        return math.prod(output) * math.prod(weight[1:])
    if kind == "ConvTranspose":
        return math.prod(given) * math.prod(weight[1:])
    if kind == "Gemm":  # its factors may be transposed
        return math.prod(given) * output[-1]
    return math.prod(output) * given[-1]
