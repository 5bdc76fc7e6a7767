"""Tiny seeded decoders, each written both as a publisher's folder and as the GGUF file that a conversion would give."""

import json
import math
import re
from dataclasses import dataclass, field

import gguf
import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD, CONTEXT, TRAINED = 64, 96, 4, 2, 16, 512, 256
SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
MERGES = [("t", "h"), ("th", "e"), ("Ġ", "the")]
TOKENS = [*SPECIALS, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    r"self_attn.(q|k|v|qkv)_proj": r"attn_\1",
    r"self_attn.(q|k)_norm": r"attn_\1_norm",
    "self_attn.o_proj": "attn_output",
    "pre_feedforward_layernorm": "ffn_norm",
    "post_feedforward_layernorm": "post_ffw_norm",
    "mlp.gate_up_proj": "ffn_up",
    r"mlp.(gate|up|down)_proj": r"ffn_\1",
    r"mlp.experts.\d+.(gate|up|down)_proj": r"ffn_\1_exps",
    r"mlp.gate\.": "ffn_gate_inp.",
}


def as_gguf_tensors(architecture, published, head_size):
    gemma, stacks = architecture == "gemma3", {}
    names = GGUF_NAMES | {"post_attention_layernorm": "post_attention_norm" if gemma else "ffn_norm"}
    for name, tensor in published.items():
        for old, new in names.items():
            name = re.sub(old, new, name)
        if architecture == "llama" and re.search("attn_[qk]", name):
            tensor = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        stacks.setdefault(name, []).append(tensor + np.float32(gemma and "norm" in name))
    return {name: np.stack(stack) if "exps" in name else stack[0] for name, stack in stacks.items()}


def llama3_divisors():
    turns = TRAINED * 1e4 ** -np.arange(0, 1, 2 / HEAD) / (2 * np.pi)
    kept = np.clip((turns - 1) / 3, 0, 1)
    return 1 / ((1 - kept) / 8 + kept)


@dataclass(frozen=True)
class Tiny:
    architecture: str
    config: dict = field(default_factory=dict)
    metadata: dict = field(default_factory=dict)
    """GGUF's, after the architecture's name."""
    factors: dict = field(default_factory=dict)
    """Tensors that only GGUF has."""
    layers: int = 2

    def tensors(self):
        """By the publisher's names. Attention is sharp, so that a wrong position shows."""
        random, gemma = np.random.default_rng(0), self.architecture == "gemma3"
        shapes = {"model.embed_tokens.weight": (len(TOKENS), WIDTH), "model.norm.weight": (WIDTH,)}
        if not self.config.get("tie_word_embeddings", gemma):
            shapes["lm_head.weight"] = (len(TOKENS), WIDTH)
        rows = {"q": HEADS * HEAD, "k": KV_HEADS * HEAD, "v": KV_HEADS * HEAD}
        dense = {"gate_proj": (HIDDEN, WIDTH), "up_proj": (HIDDEN, WIDTH), "down_proj": (WIDTH, HIDDEN)}
        if self.architecture == "phi3":
            rows = {"qkv": sum(rows.values())}
            dense = {"gate_up_proj": (2 * HIDDEN, WIDTH), "down_proj": (WIDTH, HIDDEN)}
        if experts := self.config.get("num_experts"):
            dense = {f"experts.{index}.{name}": shape for index in range(experts) for name, shape in dense.items()}
            dense["gate"] = (experts, WIDTH)
        layer = {f"self_attn.{name}_proj.weight": (count, WIDTH) for name, count in rows.items()}
        layer |= {f"mlp.{name}.weight": shape for name, shape in dense.items()}
        layer["self_attn.o_proj.weight"] = (WIDTH, HEADS * HEAD)
        norms = ["input", "post_attention", *["pre_feedforward", "post_feedforward"] * gemma]
        layer |= {f"{name}_layernorm.weight": (WIDTH,) for name in norms}
        if self.architecture == "qwen2":
            layer |= {f"self_attn.{name}_proj.bias": (count,) for name, count in rows.items()}
        if self.architecture in ("qwen3", "qwen3moe", "gemma3"):
            layer |= {f"self_attn.{name}_norm.weight": (HEAD,) for name in "qk"}
        shapes |= {f"model.layers.{index}.{name}": x for index in range(self.layers) for name, x in layer.items()}

        def draw(name, shape):
            if len(shape) == 2:
                return random.normal(0, 1.5 / math.sqrt(shape[1]), shape)
            return random.normal("norm" in name and not gemma, 0.2, shape)

        return {name: draw(name, shape).astype(np.float32) for name, shape in shapes.items()}

    def write_folder(self, folder, dtype=np.float32, **changes):
        folder.mkdir(parents=True, exist_ok=True)
        config = {
            "model_type": {"qwen3moe": "qwen3_moe", "gemma3": "gemma3_text"}.get(self.architecture, self.architecture),
            "vocab_size": len(TOKENS),
            "hidden_size": WIDTH,
            "intermediate_size": HIDDEN,
            "num_hidden_layers": self.layers,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KV_HEADS,
            "head_dim": HEAD,
            "max_position_embeddings": CONTEXT,
            "rms_norm_eps": 1e-5,
            "rope_theta": 1e4,
            "eos_token_id": [0, 2],
            "pad_token_id": 0,
        }
        (folder / "config.json").write_text(json.dumps(config | self.config | changes))
        save_file({name: x.astype(dtype) for name, x in self.tensors().items()}, folder / "model.safetensors")
        tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(TOKENS)}, MERGES))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        tokenizer.add_special_tokens(SPECIALS)
        tokenizer.save(str(folder / "tokenizer.json"))
        (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
        return folder

    def gguf_tensors(self):
        tensors = as_gguf_tensors(self.architecture, self.tensors(), HEAD)
        return tensors | {f"{name}.weight": np.float32(factors) for name, factors in self.factors.items()}

    def write_gguf(self, path, tensors=None, formats=(), metadata=None, **options):
        """Matrices take the `formats` in turn. Among `tensors`, which add or replace, a pair is bytes and a format."""
        writer = gguf.GGUFWriter(path, self.architecture, **options)
        own = {
            "block_count": self.layers,
            "context_length": CONTEXT,
            "embedding_length": WIDTH,
            "feed_forward_length": HIDDEN,
            "attention.head_count": HEADS,
            "attention.head_count_kv": KV_HEADS,
            "attention.layer_norm_rms_epsilon": 1e-5,
            "rope.freq_base": 1e4,
        }
        vocabulary = {
            "model": "gpt2",
            "pre": "gpt-2",
            "tokens": TOKENS,
            "token_type": [3 if token in SPECIALS else 1 for token in TOKENS],
            "merges": list(map(" ".join, MERGES)),
            "bos_token_id": 0,
            "eos_token_id": 0,
        }
        values = {f"{self.architecture}.{key}": value for key, value in (own | self.metadata).items()}
        values |= {f"tokenizer.ggml.{key}": value for key, value in vocabulary.items()}
        for key, value in (values | {"tokenizer.chat_template": TEMPLATE} | (metadata or {})).items():
            kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
            writer.add_key_value(key, value, kind)
        for index, (name, tensor) in enumerate((self.gguf_tensors() | (tensors or {})).items()):
            if isinstance(tensor, tuple):
                writer.add_tensor(name, tensor[0], raw_dtype=tensor[1])
            elif formats and tensor.ndim > 1:
                kind = gguf.GGMLQuantizationType[formats[index % len(formats)]]
                writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
            else:
                writer.add_tensor(name, tensor)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path


SCALING = {"original_max_position_embeddings": TRAINED}
SHORT, LONG = [1, 1.1, 1.3, 1.4, 1.5, 2], [1, 1.5, 2, 3, 5, 8]
TINY = {
    "llama": Tiny("llama", {"tie_word_embeddings": True}),
    "llama3": Tiny(
        "llama",
        {"rope_scaling": {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4} | SCALING},
        factors={"rope_freqs": llama3_divisors()},
    ),
    "qwen2": Tiny(
        "qwen2",
        {"rope_scaling": {"type": "yarn", "factor": 2.0} | SCALING},
        {"rope.scaling.type": "yarn", "rope.scaling.factor": 2.0, "rope.scaling.original_context_length": TRAINED},
    ),
    "qwen3": Tiny("qwen3", {"rope_parameters": {"rope_type": "default", "rope_theta": 500}}, {"rope.freq_base": 500.0}),
    "qwen3moe": Tiny(
        "qwen3moe",
        {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": HIDDEN, "norm_topk_prob": True},
        {"expert_count": 4, "expert_used_count": 2, "expert_feed_forward_length": HIDDEN},
    ),
    "gemma3": Tiny(
        "gemma3",
        {"sliding_window": 8, "query_pre_attn_scalar": HEAD, "rope_theta": 1e3}
        | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        {"attention.sliding_window": 8, "rope.freq_base": 1e3}
        | {"rope.scaling.type": "linear", "rope.scaling.factor": 8.0},
        layers=6,
    ),
    "phi3": Tiny(
        "phi3",
        {
            "partial_rotary_factor": 0.75,
            "rope_scaling": {"type": "longrope", "short_factor": SHORT, "long_factor": LONG},
        }
        | SCALING,
        {"rope.dimension_count": 12, "rope.scaling.original_context_length": TRAINED, "attention.sliding_window": 0}
        | {"rope.scaling.attn_factor": math.sqrt(1 + math.log(CONTEXT / TRAINED) / math.log(TRAINED))},
        {"rope_factors_short": SHORT, "rope_factors_long": LONG},
    ),
}


def prompt_inputs(layers, tokens):
    """For one run of a decoder's graph, with empty caches."""
    empty = np.zeros((1, KV_HEADS, 0, HEAD), np.float32)
    caches = {f"past_key_values.{layer}.{part}": empty for layer in range(layers) for part in ("key", "value")}
    return {"input_ids": np.int64([tokens]), "attention_mask": np.ones((1, len(tokens)), np.int64)} | caches
