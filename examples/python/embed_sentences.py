"""Embeds sentences with sentence-transformers, with Hekla as ONNX Runtime's provider."""

import sys

import onnxruntime
from sentence_transformers import SentenceTransformer

import hekla

onnxruntime.register_execution_provider_library("hekla", hekla.onnxruntime.get_library_path())
model = SentenceTransformer(
    "sentence-transformers/all-MiniLM-L6-v2",
    backend="onnx",
    model_kwargs={"provider": "HeklaExecutionProvider"},
)
embeddings = model.encode(sys.argv[1:])
print(model.similarity(embeddings, embeddings))
