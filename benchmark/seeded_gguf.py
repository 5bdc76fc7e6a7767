"""A Llama with seeded weights as a GGUF file, and its logits from NumPy."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoo.seeded_decoder import Architecture, Noise

EPSILON, ROTARY_BASE = 1e-5, 5e5
# Where a block has its halves, and how large each must be for random codes to give weights around 0 of the usual size.
HALVES = {"Q4_0": {0: 1.0}, "Q4_K": {0: 0.018, 2: 0.018 * 7.5}, "Q6_K": {208: 0.0034}}


def matrices(a: Architecture) -> dict[str, tuple[int, int]]:
    queries, keys = a.heads * a.head_size, a.kv_heads * a.head_size
    layer = {"attn_q": (queries, a.width), "attn_k": (keys, a.width), "attn_v": (keys, a.width)}
    layer |= {"attn_output": (a.width, queries), "ffn_gate": (a.hidden, a.width), "ffn_up": (a.hidden, a.width)}
    layer |= {"ffn_down": (a.width, a.hidden)}
    tables = dict.fromkeys(["token_embd"] if a.tied else ["token_embd", "output"], (a.vocabulary, a.width))
    return tables | {f"blk.{index}.{name}": shape for index in range(a.layers) for name, shape in layer.items()}


def format_of(a: Architecture, matrix: str, mixture: str) -> str:
    """Q4_K_M has six bits for the last matmul, and for two matrices of the outer layers and of every third one."""
    if mixture == "Q4_0":
        return mixture
    if not matrix.startswith("blk."):
        return "Q6_K" if a.tied or matrix == "output" else "Q4_K"
    _, number, name = matrix.split(".")
    layer, eighth = int(number), a.layers // 8
    is_favoured = layer < eighth or layer >= 7 * a.layers // 8 or (layer - eighth) % 3 == 2
    return "Q6_K" if is_favoured and name in ("attn_v", "ffn_down") else "Q4_K"


def write_gguf(a: Architecture, path: Path, mixture: str) -> Path:
    """`mixture` is Q4_0 or Q4_K_M. The vocabulary is made of words in ASCII, so that a server has something to say."""
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(a.layers)
    writer.add_context_length(a.context)
    writer.add_embedding_length(a.width)
    writer.add_feed_forward_length(a.hidden)
    writer.add_head_count(a.heads)
    writer.add_head_count_kv(a.kv_heads)
    writer.add_rope_dimension_count(a.head_size)
    writer.add_rope_freq_base(ROTARY_BASE)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{mixture}"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    letters = ["<|endoftext|>", *map(chr, range(33, 127)), "Ġ", "Ċ", "Ġa"]
    writer.add_token_list([*letters, *(f"Ġword{index}" for index in range(len(letters), a.vocabulary))])
    writer.add_token_types([gguf.TokenType.CONTROL] + [gguf.TokenType.NORMAL] * (a.vocabulary - 1))
    writer.add_token_merges(["Ġ a"])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(0)

    # Each matrix is another part of its format's one array of blocks.
    shapes = matrices(a)
    formats = {name: format_of(a, name, mixture) for name in shapes}
    stocks = {}
    for kind in sorted(set(formats.values())):
        size, width = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
        count = max(rows * columns for rows, columns in shapes.values()) // size + 64 * len(shapes)
        noise = Noise(count * width)
        blocks, scales = noise.codes(count * width).reshape(count, width).copy(), noise.scales(count, a.width)
        for offset, factor in HALVES[kind].items():
            blocks.view(np.float16)[:, offset // 2] = scales * factor
        stocks[kind] = size, blocks
    for index, (name, (rows, columns)) in enumerate(shapes.items()):
        size, blocks = stocks[formats[name]]
        part = blocks[64 * index :][: rows * columns // size].reshape(rows, -1)
        writer.add_tensor(f"{name}.weight", part, raw_dtype=gguf.GGMLQuantizationType[formats[name]])
    norms = [f"blk.{index}.{kind}_norm" for index in range(a.layers) for kind in ("attn", "ffn")]
    for name in (*norms, "output_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(a.width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def gguf_logits(a: Architecture, path: Path, tokens: list[int]) -> NDArray[np.float32]:
    """For a file from `write_gguf`, with the weights as the `gguf` package decodes them: [token, vocabulary]."""
    import gguf

    tensors = {tensor.name.removesuffix(".weight"): tensor for tensor in gguf.GGUFReader(path).tensors}

    def rows(name: str, chosen: slice | list[int]) -> NDArray[Any]:
        return np.asarray(gguf.dequantize(tensors[name].data[chosen], tensors[name].tensor_type))

    def linear(x: NDArray[Any], name: str) -> NDArray[Any]:
        parts = range(0, len(tensors[name].data), 4096)
        return np.hstack([np.float32(x) @ rows(name, slice(first, first + parts.step)).T for first in parts])

    def normalized(x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(x / np.sqrt(np.mean(x * x, -1, keepdims=True) + EPSILON))

    def by_head(x: NDArray[Any]) -> NDArray[Any]:
        heads = x.reshape(len(tokens), -1, a.head_size).swapaxes(0, 1)
        return heads.repeat(a.heads // len(heads), 0)

    def rotated(x: NDArray[Any]) -> NDArray[Any]:
        angles = np.outer(range(len(tokens)), ROTARY_BASE ** -np.arange(0, 1, 2 / a.head_size))
        return np.asarray((by_head(x).view(np.complex64) * np.exp(1j * angles)).view(np.float64))

    x = rows("token_embd", tokens)
    for prefix in (f"blk.{layer}." for layer in range(a.layers)):
        q, k, v = (linear(normalized(x), f"{prefix}attn_{part}") for part in "qkv")
        weights = np.tril(np.exp(rotated(q) @ rotated(k).swapaxes(1, 2) / np.sqrt(a.head_size)))
        attended = weights / weights.sum(-1, keepdims=True) @ by_head(v)
        x = x + linear(attended.swapaxes(0, 1).reshape(len(tokens), -1), prefix + "attn_output")
        gate, up = (linear(normalized(x), f"{prefix}ffn_{part}") for part in ("gate", "up"))
        x = x + linear(gate / (1 + np.exp(-gate)) * up, prefix + "ffn_down")
    return linear(normalized(x), "token_embd" if a.tied else "output")
