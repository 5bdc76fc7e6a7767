"""Writes a decoder with onnxruntime-genai's builder: `build_decoder.py FAMILY-PRECISION FOLDER`. It needs PyTorch."""

import importlib.util
import runpy
import sys
import tempfile
from pathlib import Path

import torch
import transformers

BUILDER = Path(importlib.util.find_spec("onnxruntime_genai").origin).parent / "models"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = {
    "vocab_size": 320,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.08,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
LONG_ROPE = {
    "rope_type": "longrope",
    "type": "longrope",
    "rope_theta": 10000.0,
    "original_max_position_embeddings": 16,
    "short_factor": [1.0] * 16,
    "long_factor": [1.0 + index for index in range(16)],
}
FAMILIES = {
    "llama": {"model_type": "llama", "tie_word_embeddings": True},
    "qwen3": {"model_type": "qwen3", "head_dim": 64},
    "gemma3": {
        "model_type": "gemma3_text",
        "head_dim": 32,
        "sliding_window": 8,
        "num_hidden_layers": 6,
        "query_pre_attn_scalar": 32,
    },
    "phi2": {"model_type": "phi"},
    "phi3": {"model_type": "phi3", "original_max_position_embeddings": 256},
    "phi3long": {"model_type": "phi3", "original_max_position_embeddings": 16, "rope_parameters": LONG_ROPE},
    "granitemoe": {
        "model_type": "granitemoehybrid",
        "layer_types": ["attention"] * 2,
        "position_embedding_type": "rope",
        "shared_intermediate_size": 64,
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
        "mamba_n_heads": 8,
    },
}


def with_flat_rotary_parameters(load):
    """The builder reads Gemma 3's in the form that transformers had before version 5."""

    def loaded(*arguments, **options):
        config = load(*arguments, **options)
        if "builder" in Path(sys._getframe(1).f_code.co_filename).name and config.model_type == "gemma3_text":
            nested = config.rope_parameters
            config.rope_local_base_freq = nested["sliding_attention"]["rope_theta"]
            config.rope_theta = nested["full_attention"]["rope_theta"]
            config.rope_parameters = nested["full_attention"]
        return config

    return loaded


def seeded(family, folder):
    torch.manual_seed(1)
    config = transformers.AutoConfig.for_model(**SIZES | FAMILIES[family])
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim == 1:
                weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SMOLLM).save_pretrained(folder)
    return str(folder)


def main(name, folder):
    sys.path.insert(0, str(BUILDER))
    transformers.AutoConfig.from_pretrained = with_flat_rotary_parameters(transformers.AutoConfig.from_pretrained)
    family, precision = name.split("-")
    provider = "cuda" if precision == "fp16" else "cpu"
    with tempfile.TemporaryDirectory() as scratch:
        source = ["-m", SMOLLM] if family == "smollm" else ["-i", seeded(family, Path(scratch) / "source")]
        sys.argv = ["builder", *source, "-o", folder, "-p", precision, "-e", provider, "-c", scratch]
        sys.argv += ["--extra_options", "hf_token=false"]
        runpy.run_path(str(BUILDER / "builder.py"), run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
