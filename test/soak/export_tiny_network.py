"""Exports a tiny seeded network into FOLDER/plain: `export_tiny_network.py FAMILY FOLDER`.

A transformer is exported by Optimum, which also writes its levels of optimization into FOLDER/O2 and so on.
"""

import sys
from pathlib import Path

import torch
import transformers

from zoo.export import export
from zoo.inputs import noise
from zoo.networks import Call, Network
from zoo.networks.seeding import seed_vectors

LAYERS = {"hidden_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2, "intermediate_size": 128}
WORDS = {"vocab_size": 100}
WHISPER = {
    f"{part}_{name}": size
    for part in ("encoder", "decoder")
    for name, size in {"layers": 2, "attention_heads": 4, "ffn_dim": 128}.items()
} | {f"{token}_token_id": 1 for token in ("pad", "bos", "eos", "decoder_start")}
TRANSFORMERS = {
    "bert": ("AutoModel", "feature-extraction", LAYERS | WORDS),
    "roberta": ("AutoModel", "feature-extraction", LAYERS | WORDS),
    "distilbert": ("AutoModel", "feature-extraction", {"dim": 64, "n_heads": 4, "n_layers": 2} | WORDS),
    "vit": ("AutoModel", "feature-extraction", LAYERS | {"image_size": 32, "patch_size": 8}),
    "t5": (
        "AutoModelForSeq2SeqLM",
        "text2text-generation",
        {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0} | WORDS,
    ),
    "whisper": (
        "AutoModelForSpeechSeq2Seq",
        "automatic-speech-recognition-with-past",
        {"d_model": 64} | WHISPER | WORDS,
    ),
}


def transformer(family, folder):
    from optimum.exporters.onnx import onnx_export_from_model
    from optimum.onnxruntime import AutoOptimizationConfig, ORTOptimizer

    kind, task, settings = TRANSFORMERS[family]
    config = transformers.AutoConfig.for_model(family, initializer_range=0.1, init_std=0.1, **settings)
    # The optimizer finds attention only where it is written out.
    model = getattr(transformers, kind).from_config(config, attn_implementation="eager").eval()
    seed_vectors(model)
    onnx_export_from_model(model, folder / "plain", task=task, do_validation=False, no_post_process=True)
    optimizer = ORTOptimizer(sorted((folder / "plain").glob("*.onnx")), config)
    for level in ("O2", "O3", "O4"):
        optimizer.optimize(getattr(AutoOptimizationConfig, level)(), folder / level, file_suffix="")


def unet(folder):
    import diffusers

    model = diffusers.UNet2DConditionModel(
        block_out_channels=(64, 128),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=48,
    )
    model.set_default_attn_processor()
    seed_vectors(model)
    example = {"sample": noise(2, 4, 8, 8), "timestep": noise(2), "encoder_hidden_states": noise(2, 7, 48)}
    (folder / "plain").mkdir(parents=True)
    network = Network(Call(model, list(example), ["sample"]).eval(), example, {}, ["out_sample"])
    export(network, folder / "plain" / "model.onnx")


if __name__ == "__main__":
    torch.manual_seed(0)
    if sys.argv[1] == "unet":
        unet(Path(sys.argv[2]))
    else:
        transformer(sys.argv[1], Path(sys.argv[2]))
