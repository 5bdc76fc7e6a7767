"""Real-ESRGAN's x4 generator: 23 residual-in-residual dense blocks, 16.7 million weights."""

import torch
from torch import nn
from torch.nn.functional import interpolate, leaky_relu

from zoo.inputs import images
from zoo.networks import IMAGE, Network

WIDTH = 64
GROWTH = 32
SLOPE = 0.2
BRANCH_SCALE = 0.2


def convolution(input_channels: int, output_channels: int) -> nn.Module:
    return nn.Conv2d(input_channels, output_channels, 3, padding=1)


class DenseBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(convolution(WIDTH + index * GROWTH, GROWTH) for index in range(4))
        self.merge = convolution(WIDTH + 4 * GROWTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        features = [x]
        for layer in self.layers:
            features.append(leaky_relu(layer(torch.cat(features, 1) if len(features) > 1 else x), SLOPE))
        return self.merge(torch.cat(features, 1)) * BRANCH_SCALE + x


class OuterBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(DenseBlock() for _ in range(3)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.blocks(x) * BRANCH_SCALE + x


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(3, WIDTH)
        self.trunk = nn.Sequential(*(OuterBlock() for _ in range(23)), convolution(WIDTH, WIDTH))
        self.doublings = nn.ModuleList(convolution(WIDTH, WIDTH) for _ in range(2))
        self.head = nn.Sequential(convolution(WIDTH, WIDTH), nn.LeakyReLU(SLOPE), convolution(WIDTH, 3))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = self.stem(images)
        x = x + self.trunk(x)
        for layer in self.doublings:
            x = leaky_relu(layer(interpolate(x, scale_factor=2, mode="nearest")), SLOPE)
        return self.head(x)


def esrgan() -> Network:
    torch.manual_seed(0)
    axes = {"images": IMAGE, "enlarged": {0: "batch", 2: "enlarged_height", 3: "enlarged_width"}}
    return Network(Generator().eval(), images(2, 8, 8), axes, ["enlarged"])
