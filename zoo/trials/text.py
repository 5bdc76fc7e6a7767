"""Trials of the language models: sentences for trained weights, seeded tokens for the others."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from zoo.accuracy import Run, expected_outputs
from zoo.inputs import Tensors, noise, tokens
from zoo.measures import SAME_TOKENS, SIMILAR_EMBEDDINGS
from zoo.trials import Case, Setting, Trial
from zoo.trials.decoding import decode, empty_cache, merged_decoder_start

PASSAGE = (
    "Hekla is a volcano in the south of Iceland. It has erupted more than twenty times since the island was settled, "
    "and travellers of the Middle Ages took it for the gateway to hell. Its ridge, five kilometres long, looks like an "
    "upturned boat. Farmers nearby watch their wells, because the water sinks shortly before an eruption."
)
SENTENCES = ["A man is baking bread in the kitchen.", "Where is the station?", "The match was called off due to rain."]
TRANSLATIONS = [
    ["translate English to German: The mountain is covered with snow."],
    ["translate English to French: The children are playing in the garden today.", "translate English to German: Hi."],
]
PROMPTS = ["The best way to see the north of Iceland is", "Once upon a time"]


def tokenize(tokenizer_file: Path, texts: list[str], side: str = "right") -> Tensors:
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.enable_padding(direction=side)
    rows = tokenizer.encode_batch(texts)
    return {
        "input_ids": np.array([row.ids for row in rows]),
        "attention_mask": np.array([row.attention_mask for row in rows]),
        "token_type_ids": np.array([row.type_ids for row in rows]),
    }


def without_types(inputs: Tensors) -> Tensors:
    return {name: inputs[name] for name in ("input_ids", "attention_mask")}


def encoder_inputs(setting: Setting, repository: str) -> list[Tensors]:
    if not setting.trained:
        return [tokens(1, 128), tokens(3, 37)]
    return [tokenize(setting.store.hub_file(repository, "tokenizer.json"), texts) for texts in ([PASSAGE], SENTENCES)]


def encoding(repository: str) -> Trial:
    return lambda setting: [Case(inputs) for inputs in encoder_inputs(setting, repository)]


def embed(run: Run, inputs: Tensors) -> Tensors:
    outputs = run(inputs)
    mask = inputs["attention_mask"][..., None].astype(np.float32)
    return outputs | {"embeddings": (outputs["last_hidden_state"] * mask).sum(1) / mask.sum(1)}


def quantized_embedding(repository: str) -> Trial:
    return lambda setting: [Case(inputs, embed, SIMILAR_EMBEDDINGS) for inputs in encoder_inputs(setting, repository)]


def t5_inputs(setting: Setting) -> list[Tensors]:
    if not setting.trained:
        return [without_types(tokens(1, 24)), without_types(tokens(2, 13))]
    return [without_types(tokenize(setting.file.with_name("tokenizer.json"), texts)) for texts in TRANSLATIONS]


def t5_encoding(setting: Setting) -> list[Case]:
    return [Case(inputs) for inputs in t5_inputs(setting)]


def t5_decoding(setting: Setting) -> list[Case]:
    cases = []
    for source, count in zip(t5_inputs(setting), (8, 3), strict=True):
        batch, length = source["input_ids"].shape
        mask = {"encoder_attention_mask": source["attention_mask"]}
        if setting.trained:
            states = expected_outputs(setting.file.with_name("encoder_model.onnx"), source)["last_hidden_state"]
            inputs = {"input_ids": np.zeros((batch, 1), np.int64), "encoder_hidden_states": states} | mask
            cases.append(Case(inputs | merged_decoder_start(batch, layers=6, heads=8), decode(count), SAME_TOKENS))
        else:
            ids = tokens(batch, count)["input_ids"]
            cases.append(Case({"input_ids": ids, "encoder_hidden_states": noise(batch, length, 512)} | mask))
    return cases


def generation(setting: Setting) -> list[Case]:
    """32 tokens after one prompt, then a few after two of unequal length."""
    if setting.trained:
        file = setting.file.with_name("tokenizer.json")
        prompts = [tokenize(file, PROMPTS[:batch], "left") for batch in (1, 2)]
    else:
        prompts = [{name: x[:, ::-1].copy() for name, x in tokens(batch, 9).items()} for batch in (1, 2)]
    cases = []
    for prompt, count in zip(prompts, (32, 3), strict=True):
        mask = prompt["attention_mask"]
        positions = {"position_ids": (mask.cumsum(1) - 1).clip(0)}
        inputs = without_types(prompt) | positions | empty_cache(len(mask), layers=6, heads=12)
        cases.append(Case(inputs, decode(count), SAME_TOKENS))
    return cases
