"""A Llama with seeded weights in Q4_0, as a GGUF file without a tokenizer."""

from pathlib import Path

import numpy as np

from zoo.seeded_decoder import BLOCK, Architecture, Noise

Q4_0 = np.dtype([("scale", np.float16), ("codes", np.uint8, BLOCK // 2)])


def matrices(a: Architecture) -> dict[str, tuple[int, int]]:
    queries, keys = a.heads * a.head_size, a.kv_heads * a.head_size
    layer = {"attn_q": (queries, a.width), "attn_k": (keys, a.width), "attn_v": (keys, a.width)}
    layer |= {"attn_output": (a.width, queries), "ffn_gate": (a.hidden, a.width), "ffn_up": (a.hidden, a.width)}
    layer |= {"ffn_down": (a.width, a.hidden)}
    tables = dict.fromkeys(["token_embd"] if a.tied else ["token_embd", "output"], (a.vocabulary, a.width))
    return tables | {f"blk.{index}.{name}": shape for index in range(a.layers) for name, shape in layer.items()}


def write_gguf(a: Architecture, path: Path) -> Path:
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(a.layers)
    writer.add_context_length(a.context)
    writer.add_embedding_length(a.width)
    writer.add_feed_forward_length(a.hidden)
    writer.add_head_count(a.heads)
    writer.add_head_count_kv(a.kv_heads)
    writer.add_rope_dimension_count(a.head_size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(a.vocabulary)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_tokenizer_model("no_vocab")

    # Each matrix is another part of one array of blocks.
    shapes = matrices(a)
    spare = 64 * len(shapes)
    count = max(rows * columns for rows, columns in shapes.values()) // BLOCK + spare
    noise = Noise(count * BLOCK // 2)
    blocks = np.empty(count, Q4_0)
    blocks["scale"], blocks["codes"] = noise.scales(count, a.width), noise.codes(count * BLOCK // 2).reshape(count, -1)
    for index, (name, (rows, columns)) in enumerate(shapes.items()):
        part = blocks[64 * index :][: rows * columns // BLOCK].view(np.uint8).reshape(rows, -1)
        writer.add_tensor(f"{name}.weight", part, raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    norms = [f"blk.{index}.{kind}_norm" for index in range(a.layers) for kind in ("attn", "ffn")]
    for name in (*norms, "output_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(a.width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
