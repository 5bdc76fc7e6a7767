"""Popular networks that are not in the zoo, with seeded weights, each exported for the shape that is timed."""

import torch

from benchmark.workloads import WORKLOADS
from zoo.inputs import VOCABULARY_SIZE, noise, tokens
from zoo.networks import Call, Network, causal_mask
from zoo.networks.seeding import sample_images, seed_batch_norms, seed_vectors


class Causal(torch.nn.Module):
    """A transformer over one prompt. The export has its mask written out; SDPA needs none."""

    def __init__(self, model: torch.nn.Module, output: str, **options: object) -> None:
        super().__init__()
        self.model, self.output, self.options = model, output, options

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        mask = causal_mask(input_ids, self.model.dtype) if torch.jit.is_tracing() else None
        return self.model(input_ids=input_ids, attention_mask=mask, **self.options)[self.output]


class Tagger(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(VOCABULARY_SIZE, 256)
        self.layers = torch.nn.LSTM(256, 256, num_layers=2, batch_first=True, bidirectional=True)
        self.head = torch.nn.Linear(512, 32)

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(self.embedding(input_ids))[0])


def from_timm(name: str) -> torch.nn.Module:
    import timm

    return timm.create_model(name)


def deeplab() -> torch.nn.Module:
    from torchvision.models.segmentation import deeplabv3_resnet50

    return Call(deeplabv3_resnet50(weights_backbone=None), ["x"], ["out"])


def segformer() -> torch.nn.Module:
    from transformers import SegformerConfig, SegformerForSemanticSegmentation

    return Call(SegformerForSemanticSegmentation(SegformerConfig(num_labels=19)), ["pixel_values"], ["logits"])


def sam() -> torch.nn.Module:
    from transformers import SamVisionConfig, SamVisionModel

    model = SamVisionModel(SamVisionConfig(initializer_range=0.02))
    # These start as zeros, which would hide the attention's bias from the check.
    for name, parameter in model.named_parameters():
        if "pos" in name:
            torch.nn.init.normal_(parameter, std=0.1)
    return Call(model, ["pixel_values"], ["last_hidden_state"])


def clip_text() -> torch.nn.Module:
    from transformers import CLIPTextConfig, CLIPTextModel

    sizes = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
    return Causal(CLIPTextModel(CLIPTextConfig(**sizes)), "last_hidden_state")


def llama() -> torch.nn.Module:
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"vocab_size": 49152, "hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30}
    configuration = LlamaConfig(**sizes, num_attention_heads=9, num_key_value_heads=3, tie_word_embeddings=True)
    return Causal(LlamaForCausalLM(configuration), "logits", use_cache=False, logits_to_keep=1)


MODULES = {
    "densenet": lambda: from_timm("densenet121"),
    "resnext": lambda: from_timm("resnext50_32x4d"),
    "inception": lambda: from_timm("inception_v3"),
    "swin": lambda: from_timm("swin_tiny_patch4_window7_224"),
    "deeplab": deeplab,
    "segformer": segformer,
    "sam": sam,
    "clip-text": clip_text,
    "llama": llama,
    "lstm": Tagger,
}


def network(name: str) -> Network:
    torch.manual_seed(0)
    module, workload = MODULES[name](), WORKLOADS[name]
    seed_vectors(module)
    seed_batch_norms(module, sample_images())
    if workload.shape is None:
        example = {"input_ids": tokens(1, workload.tokens)["input_ids"]}
    else:
        example = {"images": noise(1, *workload.shape)}
    return Network(module, example, {}, ["output"])
