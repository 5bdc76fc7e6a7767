"""Stock onnxruntime-genai on Hekla's provider: `run_in_genai.py LIBRARY FOLDER`. Prints the tokens as JSON."""

import json
import sys

import numpy as np
import onnxruntime_genai as genai

PROVIDER = "HeklaExecutionProvider"
PROMPT, LENGTH = [1, 5, 42], 12


def tokens_of(config):
    model = genai.Model(config)
    parameters = genai.GeneratorParams(model)
    parameters.set_search_options(max_length=LENGTH, do_sample=False)
    generator = genai.Generator(model, parameters)
    generator.append_tokens(np.int32(PROMPT))
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0).tolist()


library, folder = sys.argv[1:]
genai.register_execution_provider_library(PROVIDER, library)
config = genai.Config(folder)
config.clear_providers()
config.append_provider(PROVIDER)
config.overlay(json.dumps({"model": {"decoder": {"session_options": {"session.disable_cpu_ep_fallback": "1"}}}}))
print(json.dumps(tokens_of(config)))
