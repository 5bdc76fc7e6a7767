"""Decoders with seeded weights, in the form that onnxruntime-genai's builder writes.

Making one needs only NumPy and ONNX, and takes no longer than writing its file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32
DATA_FILE = "model.onnx.data"
MICROSOFT = {"GatherBlockQuantized", "GroupQueryAttention", "MatMulNBits", "MoE", "MultiHeadAttention", "QMoE"}
MICROSOFT |= {"RotaryEmbedding", "SkipSimplifiedLayerNormalization"}


@dataclass(frozen=True)
class Architecture:
    layers: int = 2
    width: int = 128
    hidden: int = 192
    heads: int = 4
    kv_heads: int = 2
    head_size: int = 32
    vocabulary: int = 320
    context: int = 1024
    quantized: bool = True
    dtype: Literal["float32", "float16"] = "float32"
    tied: bool = True
    attention: Literal["grouped", "multi_head", "written_out"] = "grouped"
    """The last is Optimum's form."""
    head_norms: bool = False
    post_norms: bool = False
    window: int = -1
    """Of every other layer."""
    rotated: float = 1.0
    long_after: int = 0
    experts: int = 0
    residual_size: float = 1.0
    """Scales the embeddings and all that is added to them."""


class Noise:
    """Parts of one random array, each from another place, since drawing gigabytes would take long."""

    def __init__(self, largest: int) -> None:
        self.random = np.random.default_rng(1)
        self._spare = max(largest // 8, 4096)
        self._bytes = np.frombuffer(self.random.bytes(largest + self._spare), np.uint8)

    def codes(self, count: int) -> NDArray[np.uint8]:
        start = int(self.random.integers(self._spare))
        return self._bytes[start : start + count]

    def scales(self, count: int, columns: int, size: float = 1.0) -> NDArray[np.float32]:
        """Of both signs, for 4-bit codes whose product with `columns` ordinary numbers then has this size."""
        levels = np.linspace(-1, 1, 256, dtype=np.float32) * np.float32(0.375 * size / np.sqrt(columns))
        return levels[self.codes(count)]


class Writer:
    def __init__(self, architecture: Architecture, data: BinaryIO) -> None:
        self.a, self.data = architecture, data
        self.noise = Noise(architecture.width * max(architecture.vocabulary, 8 * architecture.hidden) // 2)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.element = helper.np_dtype_to_tensor_dtype(np.dtype(architecture.dtype))

    def node(self, op: str, *inputs: str, outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        outputs = (f"{op}_{len(self.nodes)}", *outputs)
        domain = "com.microsoft" if op in MICROSOFT else ""
        self.nodes.append(helper.make_node(op, inputs, outputs, outputs[0], domain=domain, **attributes))
        return outputs[0]

    def integers(self, values: int | list[int]) -> str:
        self.weights.append(numpy_helper.from_array(np.array(values, np.int64), f"constant_{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, array: NDArray[Any]) -> str:
        array = np.ascontiguousarray(array, self.a.dtype if array.dtype.kind == "f" else None)
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=f"weight_{len(self.weights)}", data_type=element, dims=array.shape)
        tensor.data_location = TensorProto.EXTERNAL
        self.data.write(bytes(-self.data.tell() % 64))
        for key, value in {"location": DATA_FILE, "offset": self.data.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self.data.write(array.data)
        self.weights.append(tensor)
        return tensor.name

    def normal(self, *shape: int, size: float = 1.0) -> NDArray[np.float32]:
        return self.noise.random.standard_normal(shape, np.float32) * np.float32(size)

    def matrix(self, rows: int, columns: int, size: float = 1.0) -> list[str]:
        if not self.a.quantized:
            return [self.weight(self.normal(columns, rows, size=size / np.sqrt(columns)))]
        codes = self.noise.codes(rows * columns // 2).reshape(rows, -1, BLOCK // 2)
        scales = self.noise.scales(rows * columns // BLOCK, columns, size).reshape(rows, -1)
        return [self.weight(codes), self.weight(scales)]

    def linear(self, x: str, rows: int, columns: int, size: float = 1.0, matrix: list[str] | None = None) -> str:
        matrix = matrix or self.matrix(rows, columns, size)
        if not self.a.quantized:
            return self.node("MatMul", x, *matrix)
        return self.node("MatMulNBits", x, *matrix, K=columns, N=rows, bits=4, block_size=BLOCK)

    def gains(self, count: int) -> str:
        return self.weight(1 + self.normal(count, size=0.1))

    def norm(self, x: str, count: int) -> str:
        return self.node("SimplifiedLayerNormalization", x, self.gains(count), epsilon=1e-5)

    def add_and_norm(self, residual: str, x: str) -> tuple[str, str]:
        x = self.norm(x, self.a.width) if self.a.post_norms else x
        total = f"sum_{len(self.nodes)}"
        inputs = residual, x, self.gains(self.a.width)
        return total, self.node("SkipSimplifiedLayerNormalization", *inputs, outputs=("", "", total), epsilon=1e-5)

    def reshape(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.integers(list(shape)))

    def angles(self, total: str) -> list[str]:
        def tables(base: float) -> list[str]:
            pairs = int(self.a.head_size * self.a.rotated) // 2
            turns = np.outer(np.arange(self.a.context), base ** -(np.arange(pairs) / pairs))
            return [self.weight(np.cos(turns)), self.weight(np.sin(turns))]

        def branch(base: float) -> onnx.GraphProto:
            nodes = [helper.make_node("Identity", [name], [f"{name}_chosen"]) for name in tables(base)]
            outputs = [helper.make_tensor_value_info(node.output[0], self.element, None) for node in nodes]
            return helper.make_graph(nodes, "angles", [], outputs)

        if not self.a.long_after:
            return tables(5e5)
        is_long = self.node("Greater", total, self.integers(self.a.long_after))
        return [self.node("If", is_long, outputs=("sines",), then_branch=branch(9e4), else_branch=branch(30)), "sines"]

    def projections(self, x: str) -> list[str]:
        a = self.a
        widths = [heads * a.head_size for heads in (a.heads, a.kv_heads, a.kv_heads)]
        if a.attention == "grouped" and not a.head_norms:
            return [self.linear(x, sum(widths), a.width), "", ""]
        parts = [self.linear(x, width, a.width) for width in widths]
        for index in (0, 1) if a.head_norms else ():
            normal = self.norm(self.reshape(parts[index], 0, -1, a.head_size), a.head_size)
            parts[index] = self.reshape(normal, 0, -1, widths[index])
        return parts

    def attend(self, x: str, layer: int, lengths: list[str], angles: list[str]) -> str:
        a = self.a
        q, k, v = self.projections(x)
        past = [f"past_key_values.{layer}.{kind}" for kind in ("key", "value")]
        present = tuple(f"present.{layer}.{kind}" for kind in ("key", "value"))
        if a.attention == "grouped":
            sizes = {
                "num_heads": a.heads,
                "kv_num_heads": a.kv_heads,
                "local_window_size": -1 if layer % 2 else a.window,
            }
            return self.node(
                "GroupQueryAttention", q, k, v, *past, *lengths, *angles, outputs=present, do_rotary=1, **sizes
            )
        q, k = (self.node("RotaryEmbedding", part, "position_ids", *angles) for part in (q, k))
        if a.attention == "multi_head":
            inputs = q, k, v, "", "", "", *past
            return self.node("MultiHeadAttention", *inputs, outputs=present, num_heads=a.heads, unidirectional=1)
        q, k, v = (self.node("Transpose", self.reshape(y, 0, 0, -1, a.head_size), perm=[0, 2, 1, 3]) for y in (q, k, v))
        for before, fresh, after in zip(past, (k, v), present, strict=True):
            self.nodes.append(helper.make_node("Concat", [before, fresh], [after], axis=-2))
        scores = self.node("MatMul", q, self.node("Transpose", present[0], perm=[0, 1, 3, 2]))
        scores = self.node("Mul", scores, self.weight(np.array([a.head_size**-0.5])))
        keys = self.node("Range", self.integers(0), lengths[1], self.integers(1))
        seen = self.node("LessOrEqual", keys, self.reshape("position_ids", 0, 1, -1, 1))
        weights = self.node("Softmax", self.node("Where", seen, scores, self.weight(np.array([-np.inf]))))
        return self.reshape(
            self.node("Transpose", self.node("MatMul", weights, present[1]), perm=[0, 2, 1, 3]), 0, 0, -1
        )

    def feed_forward(self, x: str) -> str:
        a = self.a
        if a.experts:
            return self.mix_experts(x)
        gate, up = self.linear(x, a.hidden, a.width), self.linear(x, a.hidden, a.width)
        active = self.node("Mul", gate, self.node("Sigmoid", gate))
        active = self.node("Gelu", gate, approximate="tanh") if a.post_norms else active
        return self.linear(self.node("Mul", active, up), a.width, a.hidden, a.residual_size)

    def mix_experts(self, x: str) -> str:
        a = self.a

        def layer(rows: int, columns: int) -> list[str]:
            if not a.quantized:
                return [self.weight(self.normal(a.experts, rows, columns, size=columns**-0.5)), ""]
            count, shape = a.experts * rows * columns, (a.experts, rows, -1)
            arrays: list[NDArray[Any]] = [self.noise.codes(count // 2), self.noise.scales(count // BLOCK, columns)]
            return [*(self.weight(array.reshape(shape)) for array in arrays), ""]

        scores = self.reshape(self.linear(x, a.experts, a.width, 3), -1, a.experts)
        attributes: dict[str, Any] = {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1, "swiglu_limit": 7.0}
        attributes |= {"normalize_routing_weights": 1} | ({"block_size": BLOCK} if a.quantized else {})
        inputs = x, scores, *layer(2 * a.hidden, a.width), *layer(a.width, a.hidden)
        return self.node("QMoE" if a.quantized else "MoE", *inputs, **attributes)

    def embed(self, table: list[str]) -> str:
        a = self.a
        if a.quantized:
            codes = self.reshape(table[0], a.vocabulary, -1)
            rows = self.node("GatherBlockQuantized", codes, "input_ids", table[1], bits=4, block_size=BLOCK)
        else:
            rows = self.node("Gather", self.node("Transpose", table[0]), "input_ids")
        # Without factors of both signs, tied weights would only ever repeat the last token.
        return self.node("Mul", rows, self.weight(self.normal(a.width, size=a.residual_size * a.width**0.5 / 2)))

    def graph(self) -> onnx.GraphProto:
        a = self.a
        total = self.node("Gather", self.node("Shape", "attention_mask"), self.integers(1))
        filled = self.node("ReduceSum", "attention_mask", self.integers([1]), keepdims=0)
        lengths = [self.node("Sub", filled, self.integers(1)), total]
        if a.attention == "grouped":
            lengths = [self.node("Cast", length, to=TensorProto.INT32) for length in lengths]
        angles, table = self.angles(total), self.matrix(a.vocabulary, a.width, 2)
        residual = self.embed(table)
        x = self.norm(residual, a.width)
        for layer in range(a.layers):
            mixed = self.attend(x, layer, lengths, angles)
            residual, x = self.add_and_norm(
                residual, self.linear(mixed, a.width, a.heads * a.head_size, a.residual_size)
            )
            residual, x = self.add_and_norm(residual, self.feed_forward(x))
        self.linear(x, a.vocabulary, a.width, 2, table if a.tied else None)
        self.nodes[-1].output[0] = "logits"

        def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
            names = [f"{prefix}.{layer}.{kind}" for layer in range(a.layers) for kind in ("key", "value")]
            shape: list[str | int] = ["batch", a.kv_heads, length, a.head_size]
            return [helper.make_tensor_value_info(name, self.element, shape) for name in names]

        axes = {"input_ids": "tokens", "attention_mask": "total"}
        axes |= {} if a.attention == "grouped" else {"position_ids": "tokens"}
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", axis]) for name, axis in axes.items()
        ]
        logits = helper.make_tensor_value_info("logits", self.element, ["batch", "tokens", a.vocabulary])
        outputs = [logits, *caches("present", "total")]
        return helper.make_graph(
            self.nodes, "decoder", inputs + caches("past_key_values", "past"), outputs, self.weights
        )


def write_decoder(architecture: Architecture, folder: Path) -> Path:
    """Writes `model.onnx`, its data and `genai_config.json`, and returns the folder. The token 2 ends a text."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / DATA_FILE).open("wb") as data:
        graph = Writer(architecture, data).graph()
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), folder / "model.onnx")
    settings = {"context_length": architecture.context, "eos_token_id": 2, "decoder": {"filename": "model.onnx"}}
    (folder / "genai_config.json").write_text(json.dumps({"model": settings}))
    return folder


def reference_logits(model: Path, tokens: list[int]) -> NDArray[np.float32]:
    """What ONNX Runtime gives for any decoder's file, in one run with no past: [token, vocabulary]."""
    import onnxruntime

    loaded = onnx.load(model)
    head_size = 0
    if (settings := model.with_name("genai_config.json")).exists():
        head_size = json.loads(settings.read_text())["model"]["decoder"].get("head_size", 0)
    # At the level 4 it would round the activations to 8 bits. How a cache is held changes no logit.
    for node in loaded.graph.node:
        for attribute in [one for one in node.attribute if one.name in ("accuracy_level", "sliding_window_cache")]:
            node.attribute.remove(attribute)
    known = {"input_ids": [tokens], "attention_mask": [[1] * len(tokens)], "position_ids": [range(len(tokens))]}
    inputs = {}
    for declared in loaded.graph.input:
        form = declared.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(form.elem_type)
        sizes = [axis.dim_value or head_size for axis in form.shape.dim]
        given = known.get(declared.name) or np.zeros((1, sizes[1], 0, sizes[3]))
        inputs[declared.name] = np.array(given, dtype)
    session = onnxruntime.InferenceSession(loaded.SerializeToString(), providers=["CPUExecutionProvider"])
    return np.asarray(session.run(["logits"], inputs)[0][0], np.float32)
