"""Speech recognizers with seeded weights, with the inputs and outputs of Optimum's exports."""

import torch
import transformers

from zoo.inputs import noise, tokens
from zoo.networks import BATCH, SEQUENCE, Call, Network, causal_mask
from zoo.networks.seeding import seed_vectors


def whisper_tiny() -> torch.nn.Module:
    torch.manual_seed(0)
    # The configuration's other defaults are the tiny model's.
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(init_std=0.05))
    seed_vectors(model)
    return model


def whisper_encoder() -> Network:
    example = {"input_features": noise(2, 80, 3000)}
    outputs = ["last_hidden_state"]
    module = Call(whisper_tiny().model.encoder, list(example), outputs).eval()
    return Network(module, example, dict.fromkeys([*example, *outputs], BATCH), outputs)


class WhisperDecoder(torch.nn.Module):
    """All positions in one pass, without a cache."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.decoder, self.head = model.model.decoder, model.proj_out

    def forward(self, input_ids: torch.Tensor, encoder_hidden_states: torch.Tensor) -> torch.Tensor:
        mask = causal_mask(input_ids, encoder_hidden_states.dtype)
        states = self.decoder(input_ids, mask, encoder_hidden_states=encoder_hidden_states, use_cache=False)
        return self.head(states.last_hidden_state)


def whisper_decoder() -> Network:
    example = {"input_ids": tokens(2, 5)["input_ids"], "encoder_hidden_states": noise(2, 1500, 384)}
    axes = {"input_ids": SEQUENCE, "encoder_hidden_states": BATCH, "logits": SEQUENCE}
    return Network(WhisperDecoder(whisper_tiny()).eval(), example, axes, ["logits"])


def wav2vec2() -> Network:
    torch.manual_seed(0)
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config())
    seed_vectors(model)
    example = {"input_values": noise(2, 4000)}
    axes = {"input_values": {0: "batch", 1: "samples"}, "logits": {0: "batch", 1: "frames"}}
    return Network(Call(model, list(example), ["logits"]).eval(), example, axes, ["logits"])
