"""Language models with seeded weights, with the inputs and outputs of Optimum's exports."""

import numpy as np
import torch
import transformers

from zoo.inputs import VOCABULARY_SIZE, noise, tokens
from zoo.networks import SEQUENCE, Network, additive_mask, causal_mask
from zoo.networks.seeding import seed_vectors

# With the usual 0.02, attention is nearly uniform and a fault in it would hardly show.
DEVIATION = 0.05


class Encoder(torch.nn.Module):
    def __init__(self, bert: torch.nn.Module) -> None:
        super().__init__()
        self.bert = bert

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> torch.Tensor:
        mask = additive_mask(attention_mask[:, None, None, :], self.bert.dtype)
        return self.bert(input_ids=input_ids, attention_mask=mask, token_type_ids=token_type_ids).last_hidden_state


def bert(layers: int, width: int, heads: int) -> Network:
    torch.manual_seed(0)
    configuration = transformers.BertConfig(
        vocab_size=VOCABULARY_SIZE,
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=4 * width,
        num_attention_heads=heads,
        # Scores of one spread at any width: sharper attention makes an untrained network chaotic.
        initializer_range=DEVIATION * (384 / width) ** 0.5,
    )
    model = transformers.BertModel(configuration, add_pooling_layer=False)
    seed_vectors(model)
    example = tokens(2, 16)
    axes = dict.fromkeys([*example, "last_hidden_state"], SEQUENCE)
    return Network(Encoder(model).eval(), example, axes, ["last_hidden_state"])


class CachedDecoder(torch.nn.Module):
    """GPT-2's layers around a cache of plain tensors. The library's own cache and masks change with each release."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.body, self.head = model.transformer, model.lm_head
        self.heads = model.config.n_head
        self.head_size = model.config.n_embd // self.heads

    def forward(self, input_ids: torch.Tensor, *others: torch.Tensor) -> tuple[torch.Tensor, ...]:
        *past, attention_mask, position_ids = others
        x = self.body.wte(input_ids) + self.body.wpe(position_ids)
        batch, length, start = x.shape[0], x.shape[1], past[0].shape[2]
        positions = torch.arange(start + length, device=x.device)
        allowed = (positions <= positions[start:, None]) & attention_mask[:, None, None, :].bool()
        mask = additive_mask(allowed, x.dtype)
        present = []
        for layer, past_key, past_value in zip(self.body.h, past[::2], past[1::2], strict=True):
            query, key, value = (
                part.view(batch, length, self.heads, self.head_size).transpose(1, 2)
                for part in layer.attn.c_attn(layer.ln_1(x)).split(self.heads * self.head_size, dim=2)
            )
            key, value = torch.cat([past_key, key], dim=2), torch.cat([past_value, value], dim=2)
            present += [key, value]
            weights = torch.softmax(query @ key.transpose(2, 3) / self.head_size**0.5 + mask, dim=-1)
            x = x + layer.attn.c_proj((weights @ value).transpose(1, 2).reshape(batch, length, -1))
            x = x + layer.mlp(layer.ln_2(x))
        return self.head(self.body.ln_f(x)), *present


def distilgpt2() -> Network:
    torch.manual_seed(0)
    configuration = transformers.GPT2Config(n_layer=6, initializer_range=0.04)
    model = transformers.GPT2LMHeadModel(configuration)
    seed_vectors(model)
    batch, start, length = 2, 5, 3
    cache = [f"{layer}.{part}" for layer in range(configuration.n_layer) for part in ("key", "value")]
    random = np.random.default_rng(0)
    example = {
        "input_ids": tokens(batch, length)["input_ids"],
        **{f"past_key_values.{name}": random.standard_normal((batch, 12, start, 64), np.float32) for name in cache},
        "attention_mask": np.ones((batch, start + length), np.int64),
        "position_ids": np.tile(np.arange(start, start + length), (batch, 1)),
    }
    axes = {
        **dict.fromkeys(["input_ids", "position_ids", "logits"], SEQUENCE),
        "attention_mask": {0: "batch", 1: "total"},
        **{f"past_key_values.{name}": {0: "batch", 2: "past"} for name in cache},
        **{f"present.{name}": {0: "batch", 2: "total"} for name in cache},
    }
    return Network(CachedDecoder(model).eval(), example, axes, ["logits", *(f"present.{name}" for name in cache)])


def t5_small() -> torch.nn.Module:
    torch.manual_seed(0)
    # The configuration's defaults are the small model's.
    model = transformers.T5ForConditionalGeneration(transformers.T5Config())
    seed_vectors(model)
    return model


class T5Encoder(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.encoder = model.encoder

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        mask = additive_mask(attention_mask[:, None, None, :], self.encoder.dtype)
        return self.encoder(input_ids=input_ids, attention_mask=mask).last_hidden_state


def t5_encoder() -> Network:
    example = {name: tokens(2, 16)[name] for name in ("input_ids", "attention_mask")}
    axes = dict.fromkeys([*example, "last_hidden_state"], SEQUENCE)
    return Network(T5Encoder(t5_small()).eval(), example, axes, ["last_hidden_state"])


class T5Decoder(torch.nn.Module):
    """All positions in one pass, without a cache."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.decoder, self.head = model.decoder, model.lm_head

    def forward(self, input_ids: torch.Tensor, states: torch.Tensor, states_mask: torch.Tensor) -> torch.Tensor:
        x = self.decoder(
            input_ids=input_ids,
            attention_mask=causal_mask(input_ids, states.dtype),
            encoder_hidden_states=states,
            encoder_attention_mask=additive_mask(states_mask[:, None, None, :], states.dtype),
            use_cache=False,
        ).last_hidden_state
        return self.head(x * self.head.in_features**-0.5)


def t5_decoder() -> Network:
    example = {
        "input_ids": tokens(2, 5)["input_ids"],
        "encoder_hidden_states": noise(2, 16, 512),
        "encoder_attention_mask": tokens(2, 16)["attention_mask"],
    }
    axes = {name: {0: "batch", 1: "source"} for name in example} | dict.fromkeys(["input_ids", "logits"], SEQUENCE)
    return Network(T5Decoder(t5_small()).eval(), example, axes, ["logits"])
