"""Speech recognizers with seeded weights, with the inputs and outputs of Optimum's exports."""

import numpy as np
import torch
import transformers

from zoo.networks import BATCH, Call, Network
from zoo.networks.seeding import seed_vectors


def whisper_tiny() -> torch.nn.Module:
    torch.manual_seed(0)
    # The configuration's other defaults are the tiny model's.
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(init_std=0.05))
    seed_vectors(model)
    return model


def whisper_encoder() -> Network:
    example = {"input_features": np.random.default_rng(0).standard_normal((2, 80, 3000), np.float32)}
    outputs = ["last_hidden_state"]
    module = Call(whisper_tiny().model.encoder, list(example), outputs).eval()
    return Network(module, example, dict.fromkeys([*example, *outputs], BATCH), outputs)
