"""A BERT with seeded weights, node for node as PyTorch exports one, so that the transformer optimizer knows it."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from residual_network import Builder

WORDS, POSITIONS, WIDTH, HEADS = 50, 16, 32, 2


class EncoderBuilder(Builder):
    def integers(self, values):
        self.weights.append(numpy_helper.from_array(np.int64(values), f"integers_{len(self.weights)}"))
        return self.weights[-1].name

    def number(self, value):
        return self.weight(np.array(value))

    def normal(self, *shape, mean=0.0, deviation=0.2):
        return self.weight(self.random.normal(mean, deviation, shape))

    def linear(self, x, inputs=WIDTH, outputs=WIDTH):
        return self.node("Add", self.normal(outputs), self.node("MatMul", x, self.normal(inputs, outputs)))

    def norm(self, x):
        return self.node("LayerNormalization", x, self.normal(WIDTH, mean=1), self.normal(WIDTH), epsilon=1e-12)

    def embeddings(self):
        length = self.node("Gather", self.node("Shape", "input_ids"), self.integers(1))
        end = self.node("Unsqueeze", length, self.integers([0]))
        all_positions, one = self.integers([range(POSITIONS)]), self.integers([1])
        positions = self.node("Slice", all_positions, self.integers([0]), end, one, one)
        words = self.node("Gather", self.normal(WORDS, WIDTH), "input_ids")
        x = self.node("Add", words, self.node("Gather", self.normal(2, WIDTH), "token_type_ids"))
        return self.norm(self.node("Add", x, self.node("Gather", self.normal(POSITIONS, WIDTH), positions)))

    def mask(self):
        rows = self.node("Unsqueeze", self.node("Unsqueeze", "attention_mask", self.integers([1])), self.integers([2]))
        hidden = self.node("Sub", self.number(1), self.node("Cast", rows, to=TensorProto.FLOAT))
        return self.node("Mul", hidden, self.number(-10000))

    def layer(self, x, mask):
        def heads(order):
            split = self.node("Reshape", self.linear(x), self.integers([0, 0, HEADS, WIDTH // HEADS]))
            return self.node("Transpose", split, perm=order)

        products = self.node("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1]))
        scores = self.node("Add", self.node("Div", products, self.number(np.sqrt(WIDTH // HEADS))), mask)
        y = self.node("MatMul", self.node("Softmax", scores, axis=-1), heads([0, 2, 1, 3]))
        y = self.node("Reshape", self.node("Transpose", y, perm=[0, 2, 1, 3]), self.integers([0, 0, WIDTH]))
        x = self.norm(self.node("Add", self.linear(y), x))
        y = self.linear(x, WIDTH, 2 * WIDTH)
        curve = self.node("Add", self.node("Erf", self.node("Div", y, self.number(np.sqrt(2)))), self.number(1))
        y = self.node("Mul", self.node("Mul", y, curve), self.number(0.5))
        return self.norm(self.node("Add", self.linear(y, 2 * WIDTH, WIDTH), x))


def tiny_encoder(layers=2):
    """The model, and inputs for it."""
    builder = EncoderBuilder()
    x, mask = builder.embeddings(), builder.mask()
    for _ in range(layers):
        x = builder.layer(x, mask)
    inputs = {
        "input_ids": builder.random.integers(0, WORDS, (2, 7)),
        "token_type_ids": builder.random.integers(0, 2, (2, 7)),
        "attention_mask": np.int64(np.arange(7) < [[7], [4]]),
    }
    declared = [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"]) for name in inputs]
    y = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch", "tokens", WIDTH])
    graph = helper.make_graph(builder.nodes, "tiny_encoder", declared, [y], builder.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), inputs
