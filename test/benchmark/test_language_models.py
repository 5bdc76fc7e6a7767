"""The verdicts on generation, from figures that are given."""

from benchmark.language_models import verdicts

OWN = {"decode": 400, "decode_deep": 290, "prompt": 10000, "decode_together": 3300, "dispatches": 227, "submits": 1}
OWN |= {"late_plans": 0, "weight_bytes": 11 << 29, "first_token_seconds": 3, "resident_bytes": 13 << 29}
VULKAN = {"backend": "Vulkan", "decode": 250, "decode_deep": 200, "prompt": 10000}


def test_each_target_is_judged_against_the_vulkan_peer_alone():
    peers = [VULKAN, VULKAN | {"backend": "CUDA", "decode": 999}]
    judged = list(verdicts("8b", {"hekla": OWN, "peers": peers, "layers": 32, "file_bytes": 10 << 29}))
    assert {verdict.subject: verdict.allowed for verdict in judged if not verdict.met} == {
        "8b, 128 tokens after a long prompt: over llama.cpp Vulkan": True,
        "8b, a prompt of 512: over llama.cpp Vulkan": False,
        "8b, weights on the device: over the file": False,
        "8b, GiB of host memory beyond the file": False,
    }
    assert len(judged) == 10
