"""A BERT model's weights as an ONNX graph with 8-bit matrix products.

Published 8-bit ONNX files scale each batch as a whole, so a text's vector depends on the other texts of its batch. This
graph scales each token by itself. It also serves models that are published without an ONNX file.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

_CONTRIB = "com.microsoft"
LARGEST_WEIGHT = 63
"""Seven bits: with eight, processors without VNNI overflow when they add two products."""


def bert_graph(config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> bytes:
    """The graph takes `ids`, the token ids of texts of one length, and gives `states`, a vector for each token."""
    graph = _Graph({name.removeprefix("bert."): values for name, values in weights.items()}, config["layer_norm_eps"])
    states = graph.embeddings()
    for number in range(config["num_hidden_layers"]):
        layer, rounded = f"encoder.layer.{number}", graph.quantised(states)
        heads = [graph.dense(rounded, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = graph.node("MultiHeadAttention", *heads, domain=_CONTRIB, num_heads=config["num_attention_heads"])
        states = graph.residual(attended, states, f"{layer}.attention.output")
        widened = graph.node("Gelu", graph.dense(graph.quantised(states), f"{layer}.intermediate.dense"))
        states = graph.residual(widened, states, f"{layer}.output")
    graph.nodes.append(helper.make_node("Identity", [states], ["states"]))
    whole = helper.make_graph(
        graph.nodes,
        "bert",
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, ["texts", "tokens", config["hidden_size"]])],
        graph.constants,
    )
    operators = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIB, 1)]
    return helper.make_model(whole, opset_imports=operators, ir_version=9).SerializeToString()


class _Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, weights: Mapping[str, np.ndarray], epsilon: float) -> None:
        self.weights, self.epsilon = weights, epsilon
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, operator: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [output := f"node{len(self.nodes)}"], **attributes))
        return output

    def embeddings(self) -> str:
        table = self.weights["embeddings.word_embeddings.weight"].astype(np.float16)
        words = self.node("Cast", self.node("Gather", table, "ids"), to=TensorProto.FLOAT)
        places = self._weight("embeddings.position_embeddings") + self._weight("embeddings.token_type_embeddings")[0]
        used = self.node("Slice", places, np.array([0]), self.node("Shape", "ids", start=1))
        return self._normalised(self.node("Add", words, used), "embeddings.LayerNorm")

    def quantised(self, states: str) -> tuple[str, str]:
        """The states as bytes around 128, and each token's scale."""
        largest = self.node("ReduceMax", self.node("Abs", states), np.array([-1]))
        scale = self.node("Mul", largest, np.float32(1 / 127))
        return self.node("QuantizeLinear", self.node("Div", states, scale), np.float32(1), np.uint8(128)), scale

    def dense(self, quantised: tuple[str, str], name: str) -> str:
        (states, token_scale), matrix = quantised, self._weight(name).T
        scale = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / LARGEST_WEIGHT
        operands = states, np.rint(matrix / scale).astype(np.int8), np.float32(1), scale, np.uint8(128)
        product = self.node("MatMulIntegerToFloat", *operands, domain=_CONTRIB)
        return self.node("Add", self.node("Mul", product, token_scale), self._weight(name, "bias"))

    def residual(self, change: str, states: str, name: str) -> str:
        summed = self.node("Add", self.dense(self.quantised(change), f"{name}.dense"), states)
        return self._normalised(summed, f"{name}.LayerNorm")

    def _normalised(self, states: str, name: str) -> str:
        gain, bias = self._weight(name), self._weight(name, "bias")
        return self.node("LayerNormalization", states, gain, bias, epsilon=self.epsilon)

    def _weight(self, name: str, kind: str = "weight") -> np.ndarray:
        return self.weights[f"{name}.{kind}"].astype(np.float32)

    def _constant(self, values: np.ndarray | np.generic) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), name := f"constant{len(self.constants)}"))
        return name
