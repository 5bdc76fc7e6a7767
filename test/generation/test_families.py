"""A tiny decoder of each family against ONNX Runtime. The soak has all in batches, and more at minimum limits."""

import pytest
from tiny_decoders import FAMILIES, TOKENS, check_decoder, error

import hekla
from zoo.seeded_decoder import reference_logits


@pytest.mark.parametrize("family", FAMILIES)
def test_logits(decoder, device, family):
    check_decoder(decoder(**FAMILIES[family]), 1e-2, device=device(), batched=family in ("llama", "optimum"))


@pytest.mark.parametrize("family", [*(name for name in FAMILIES if name != "optimum"), "large"])
def test_logits_of_a_wider_decoder_on_cooperative_matrices(decoder, device, family):
    if device().info.kind == "cpu" or not device().info.cooperative_matrices:
        pytest.skip("only a GPU with cooperative matrices decodes weights in spans by default")
    changes = FAMILIES.get(family, {"residual_size": 4e4}) | {"width": 320, "hidden": 2368, "head_size": 64}
    check_decoder(decoder(**changes), 1e-2, device=device(), batched=True)


def test_logits_at_minimum_limits(decoder, device):
    check_decoder(decoder(**FAMILIES["gemma3"], quantized=False), 2e-5, device=device("minimum"), precision="fp32")


def test_a_residual_stream_past_the_range_of_halves(decoder, device):
    check_decoder(decoder(residual_size=4e4), 1e-2, device=device(), batched=True)


def test_a_sequence_that_becomes_long_gets_the_other_angles_throughout(decoder, device):
    folder = decoder(long_after=12)
    generator = hekla.Generator(folder, device=device())
    sequence = generator.add_sequence()
    generator.start(sequence, TOKENS[:11], max_tokens=4, returns_logits=True, stops_at_end_tokens=False)
    for _ in range(4):
        (made,) = generator.step()
        assert error(made.logits, reference_logits(folder / "model.onnx", generator.tokens(sequence)[:-1])[-1]) < 1e-2
