"""Ranks sentences by their closeness in meaning to a query, with MiniLM run by `hekla run`."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
QUERY = "Which mountain in Iceland erupts?"
SENTENCES = [
    "Knead the dough until it is smooth.",
    "Reykjavik is the northernmost capital of a country.",
    "A graphics card runs thousands of threads at once.",
    "Hekla is one of the island's most active volcanoes.",
    "Lava cools into basalt.",
]


def tokenize(texts: list[str]) -> dict[str, NDArray[np.int64]]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(texts)
    return {
        "input_ids": np.array([encoding.ids for encoding in encodings], np.int64),
        "attention_mask": np.array([encoding.attention_mask for encoding in encodings], np.int64),
        "token_type_ids": np.array([encoding.type_ids for encoding in encodings], np.int64),
    }


def run_model(model: str, inputs: dict[str, NDArray[np.int64]]) -> NDArray[np.float32]:
    """Returns a vector for each token. The program itself prints the device that it ran on."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["hekla", "run", model, "-o", folder]
        for name, tensor in inputs.items():
            np.save(Path(folder, f"{name}.npy"), tensor)
            command += ["-i", f"{name}={folder}/{name}.npy"]
        if status := subprocess.run(command, check=False).returncode:
            sys.exit(status)
        return np.asarray(np.load(Path(folder, "last_hidden_state.npy")), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("query", nargs="?", default=QUERY)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    arguments = parser.parse_args()

    model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    inputs = tokenize([arguments.query, *arguments.sentences])
    start = time.perf_counter()
    tokens = run_model(model, inputs)
    seconds = time.perf_counter() - start

    # A sentence's embedding is the direction of the mean of its tokens, without the padding.
    embeddings = (tokens * inputs["attention_mask"][..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    similarities = embeddings[1:] @ embeddings[0]

    print(f"\nQuery: {arguments.query}")
    for similarity, sentence in sorted(zip(similarities, arguments.sentences, strict=True), reverse=True):
        print(f"  {similarity:6.3f}  {sentence}")
    print(f"\nTime: {seconds:.2f} s for all of `hekla run`, with loading the model and compiling its shaders")


if __name__ == "__main__":
    main()
