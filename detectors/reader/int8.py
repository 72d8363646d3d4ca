"""A stack with 8-bit linear layers, and its fast path on a CPU.

Each linear layer holds integer `weight`, `weight_step` per output, `input_step` per input and
`bias`. The steps are fixed in training, never taken from a batch, so that no text's reading
depends on another's.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from detectors.reader.pieces import Ints, Pieces
from detectors.records.readings import Floats

WEIGHT_LIMIT = 63
"""Without VNNI, x86 adds two byte products in 16 bits, and 2 * 255 * 63 still fits."""
ZERO_POINTS = {"qkv": 128, "out": 128, "up": 128, "down": 16}
"""The byte that means zero in each layer's input. `down` follows GELU, which is never far below."""


def dequantised(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors of the `Stack` that the integers stand for."""
    plain = {name: tensor for name, tensor in tensors.items() if not name.endswith("_step")}
    for name, tensor in plain.items():
        if tensor.dtype == torch.int8:
            inputs = tensors[name.removesuffix("weight") + "input_step"]
            plain[name] = tensor * tensors[f"{name}_step"][:, None] / inputs
    return plain


class _Graph:
    """The stack in ONNX, for a rectangle of ids. It is built in memory and never written."""

    def __init__(self, tensors: dict[str, Tensor], heads: int, epsilon: float) -> None:
        import onnx

        self._onnx = onnx
        self._tensors = {name: tensor.numpy() for name, tensor in tensors.items()}
        self._heads, self._epsilon = heads, epsilon
        self._width = tensors["words"].shape[1]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def serialise(self) -> bytes:
        states = self._norm("norm", self._op("Gather", "words", "ids"), "positions")
        for number in range(sum(name.endswith(".up.bias") for name in self._tensors)):
            layer = f"layers.{number}"
            attended = self._linear(layer, "out", self._attend(self._linear(layer, "qkv", states)))
            states = self._norm(f"{layer}.attended_norm", states, attended)
            inner = self._op("Gelu", self._linear(layer, "up", states), domain="com.microsoft")
            states = self._norm(f"{layer}.norm", states, self._linear(layer, "down", inner))
        mean = self._op("ReduceMean", states, self._constant([1]), keepdims=0)
        first = self._op("Gather", states, self._constant(0), axis=1)
        features = self._op("Concat", mean, first, axis=1)

        make, types = self._onnx.helper, self._onnx.TensorProto
        # The word embeddings are an input so that ONNX Runtime uses them in place.
        inputs = [
            make.make_tensor_value_info("ids", types.INT64, ["pieces", "tokens"]),
            make.make_tensor_value_info("words", types.FLOAT, ["vocabulary", self._width]),
            make.make_tensor_value_info("positions", types.FLOAT, ["tokens", self._width]),
        ]
        outputs = [make.make_tensor_value_info(features, types.FLOAT, None)]
        graph = make.make_graph(self._nodes, "reader", inputs, outputs, self._constants)
        versions = [make.make_opsetid("", 18), make.make_opsetid("com.microsoft", 1)]
        model = make.make_model(graph, opset_imports=versions, ir_version=9)
        return bytes(model.SerializeToString())

    def _linear(self, layer: str, part: str, states: str) -> str:
        weight, weight_step, input_step, bias = (
            self._tensors[f"{layer}.{part}.{name}"]
            for name in ("weight", "weight_step", "input_step", "bias")
        )
        one, zero = self._constant(np.float32(1)), self._constant(np.uint8(ZERO_POINTS[part]))
        steps = self._op("Mul", states, self._constant(1 / input_step))
        return self._op(
            "MatMulIntegerToFloat",
            *(self._op("QuantizeLinear", steps, one, zero), self._constant(weight.T)),
            *(one, self._constant(weight_step), zero, "", self._constant(bias)),
            domain="com.microsoft",
        )

    def _attend(self, qkv: str) -> str:
        size = self._width // self._heads
        split = self._op("Reshape", qkv, self._constant([0, 0, 3, self._heads, size]))
        by_head = self._op("Transpose", split, perm=[2, 0, 3, 1, 4])
        query, key, value = (self._op("Gather", by_head, self._constant(at)) for at in range(3))
        scores = self._op(
            "FusedMatMul", query, key, transB=1, alpha=size**-0.5, domain="com.microsoft"
        )
        attended = self._op("MatMul", self._op("Softmax", scores), value)
        by_token = self._op("Transpose", attended, perm=[0, 2, 1, 3])
        return self._op("Reshape", by_token, self._constant([0, 0, self._width]))

    def _norm(self, name: str, states: str, added: str) -> str:
        weight, bias = (self._constant(self._tensors[f"{name}.{of}"]) for of in ("weight", "bias"))
        total = self._op("Add", states, added)
        return self._op("LayerNormalization", total, weight, bias, epsilon=self._epsilon)

    def _op(
        self, kind: str, *inputs: str, domain: str = "", **attributes: float | list[int]
    ) -> str:
        output = f"value{len(self._nodes)}"
        node = self._onnx.helper.make_node(kind, inputs, [output], None, None, domain)
        node.attribute.extend(self._onnx.helper.make_attribute(*one) for one in attributes.items())
        self._nodes.append(node)
        return output

    def _constant(self, value: ArrayLike) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name


class Int8Encoder:
    """Runs pieces of equal length together, a batch to a core, with as many cores as PyTorch."""

    def __init__(self, tensors: dict[str, Tensor], *, heads: int, epsilon: float) -> None:
        # Unless told before it loads, it reports to its maker and keeps a device id on disk.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Its own threads would spin between operators, on cores that the database needs.
        options.intra_op_num_threads = 1
        # Its fusions are slower here: SkipLayerNormalization takes ten times as long as its parts.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # one would be kept for every shape
        self._session = onnxruntime.InferenceSession(
            _Graph(tensors, heads, epsilon).serialise(), options, ["CPUExecutionProvider"]
        )
        self._words, self._positions = tensors["words"].numpy(), tensors["positions"].numpy()
        self._workers = ThreadPoolExecutor(torch.get_num_threads(), "reader")
        self.width: int = self._words.shape[1]

    def encode(self, pieces: Pieces, max_tokens: int) -> Tensor:
        features: Floats = np.empty((len(pieces.lengths), 2 * self.width), np.float32)

        def run(batch: tuple[Ints, Ints]) -> None:
            rows, ids = batch
            feed = {"ids": ids, "words": self._words, "positions": self._positions[: ids.shape[1]]}
            features[rows] = self._session.run(None, feed)[0]

        list(self._workers.map(run, pieces.by_length(max_tokens)))
        return torch.from_numpy(features)
