"""The zoo's architectures in PyTorch. timm and transformers each take seconds to import, so each waits for its use."""

from dataclasses import dataclass

import torch

from zoo.inputs import VOCABULARY_SIZE, Tensors, images, tokens


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module
    example: Tensors
    """No symbolic axis may have size 1 here: the exporter would take it for a constant."""
    symbolic_axes: dict[int, str]
    output: str


def seed_batch_norms(module: torch.nn.Module) -> None:
    """Gives each norm the statistics of its input, as training does, which keeps activations in fp16's range."""
    for norm in module.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            # timm zeroes the norm that ends a residual branch, which would hide the whole branch from a comparison.
            # At full strength, though, an untrained network is chaotic and magnifies rounding errors.
            low, high = (0.5, 1.5) if norm.weight.any() else (0.1, 0.3)
            torch.nn.init.uniform_(norm.weight, low, high)
            torch.nn.init.normal_(norm.bias, std=0.1)
            norm.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(2, 3, 224, 224))


def timm_classifier(name: str, *, seeded: bool) -> Network:
    import timm

    torch.manual_seed(0)
    module = timm.create_model(name, pretrained=not seeded)
    if seeded:
        seed_batch_norms(module)
    return Network(module.eval(), images(2, 224, 224), {0: "batch", 2: "height", 3: "width"}, "logits")


class Encoder(torch.nn.Module):
    """BERT with the inputs, the output and the additive mask of the published ONNX files."""

    def __init__(self, bert: torch.nn.Module) -> None:
        super().__init__()
        self.bert = bert

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> torch.Tensor:
        dtype = self.bert.dtype
        mask = (1.0 - attention_mask[:, None, None, :].to(dtype)) * torch.finfo(dtype).min
        return self.bert(input_ids=input_ids, attention_mask=mask, token_type_ids=token_type_ids).last_hidden_state


def seeded_bert(layers: int, width: int, heads: int) -> Network:
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    configuration = BertConfig(
        vocab_size=VOCABULARY_SIZE,
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=4 * width,
        num_attention_heads=heads,
        # With the usual 0.02, attention is nearly uniform and a fault in it would hardly show.
        initializer_range=0.05,
    )
    bert = BertModel(configuration, add_pooling_layer=False)
    # Biases start as zeros and the norms' scales as ones, which an engine could ignore unnoticed.
    with torch.no_grad():
        for parameter in bert.parameters():
            if parameter.ndim == 1:
                parameter.add_(0.1 * torch.randn_like(parameter))
    return Network(Encoder(bert).eval(), tokens(2, 16), {0: "batch", 1: "sequence"}, "last_hidden_state")
