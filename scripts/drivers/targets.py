"""The chips that plans are compiled for."""

from dataclasses import dataclass
from typing import Any

from scripts.drivers.shims import Driver, mesa

Bits = list[int]


def layouts(
    left: tuple[Bits, Bits], right: tuple[Bits, Bits], sums: tuple[Bits, Bits], *, swapped: bool
) -> dict[str, Any]:
    """Each is a `FragmentLayout`: what the bits of a lane's number and of an element's add to `16 * row + column`."""
    return {"left": left, "right": right, "accumulator": sums, "swapped": swapped}


@dataclass(frozen=True)
class Target:
    driver: Driver
    layouts: dict[str, Any] | None = None
    """What the fragment probe would find if it could run, from the driver's source. Intel's plans use none."""
    cores: int | None = None
    """Where the shim does not give the chip's."""


# src/amd/vulkan/nir/radv_nir_lower_cooperative_matrix.c, for waves of 64.
RDNA3_OPERAND = ([16, 32, 64, 128, 0, 0], [1, 2, 4, 8])
RDNA3 = layouts(RDNA3_OPERAND, RDNA3_OPERAND, ([1, 2, 4, 8, 16, 32], [64, 128]), swapped=True)
RDNA4_OPERAND = ([16, 32, 64, 128, 8, 4], [1, 2])
RDNA4 = layouts(RDNA4_OPERAND, RDNA4_OPERAND, ([1, 2, 4, 8, 128, 64], [16, 32]), swapped=True)
# src/nouveau/compiler/nak_nir_lower_cmat.c
QUADS = [2, 4, 16, 32, 64]
AMPERE = layouts((QUADS, [1, 128, 8]), (QUADS, [1, 8, 128]), (QUADS, [1, 128, 8]), swapped=False)

TARGETS = {
    "rdna2": Target(mesa("radeon", "amdgpu", AMDGPU_GPU_ID="navi21")),
    "rdna3": Target(mesa("radeon", "amdgpu", AMDGPU_GPU_ID="navi31"), RDNA3),
    "rdna4": Target(mesa("radeon", "amdgpu", AMDGPU_GPU_ID="gfx1201"), RDNA4),
    "iris-xe": Target(mesa("intel", "intel", INTEL_STUB_GPU_DEVICE_ID="9a49")),
    "arc": Target(mesa("intel", "intel", INTEL_STUB_GPU_DEVICE_ID="56a0")),
    "battlemage": Target(mesa("intel", "intel", INTEL_STUB_GPU_DEVICE_ID="e20b")),
    "adreno-740": Target(mesa("freedreno", "freedreno", FD_GPU_ID="740")),
    # An RTX 3090.
    "nvk": Target(mesa("nouveau", "nouveau", NOUVEAU_CHIPSET="172"), AMPERE, cores=82),
}
