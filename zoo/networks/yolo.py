"""A detector with YOLOv8n's layers and sizes, for where the publisher's package is not installed."""

from typing import Any

import torch
from torch import nn
from torch.nn.functional import interpolate, max_pool2d
from torchvision.ops import box_convert, nms

from zoo.inputs import images
from zoo.networks import IMAGE, Network
from zoo.networks.seeding import sample_images, seed_batch_norms

CLASSES = 80
BINS = 16
"""The distance to each side of a box is the mean of a distribution over this many cells."""
STRIDES = (8, 16, 32)
MIN_SCORE = 0.25
MAX_OVERLAP = 0.7
MAX_PER_CLASS = 100


def unit(input_channels: int, channels: int, size: int = 1, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(input_channels, channels, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.SiLU())


class Stage(nn.Module):
    """Half of the channels pass through a chain of bottlenecks, and the result of each is kept."""

    def __init__(self, input_channels: int, channels: int, depth: int = 1, *, residual: bool = False) -> None:
        super().__init__()
        self.half_width, self.residual = channels // 2, residual
        half = self.half_width
        self.enter = unit(input_channels, channels)
        self.chain = nn.ModuleList(nn.Sequential(unit(half, half, 3), unit(half, half, 3)) for _ in range(depth))
        self.leave = unit((2 + depth) * half, channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        bypass, x = self.enter(x).split([self.half_width] * 2, 1)
        parts = [bypass, x]
        for bottleneck in self.chain:
            x = x + bottleneck(x) if self.residual else bottleneck(x)
            parts.append(x)
        return self.leave(torch.cat(parts, 1))


class Pyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter, self.leave = unit(channels, channels // 2), unit(2 * channels, channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


def descent(channels: int, depth: int) -> nn.Module:
    return nn.Sequential(unit(channels // 2, channels, 3, 2), Stage(channels, channels, depth, residual=True))


def branch(input_channels: int, channels: int) -> nn.Module:
    return nn.Sequential(
        unit(input_channels, channels, 3), unit(channels, channels, 3), nn.Conv2d(channels, channels, 1)
    )


def cell_centres(level: torch.Tensor) -> torch.Tensor:
    """The x and y of each cell of a feature map, as 2 rows."""
    height, width = level.shape[2], level.shape[3]
    rows = torch.arange(height, device=level.device, dtype=level.dtype) + 0.5
    columns = torch.arange(width, device=level.device, dtype=level.dtype) + 0.5
    return torch.stack([columns[None, :].expand(height, width), rows[:, None].expand(height, width)]).flatten(1)


class Detector(nn.Module):
    """Gives [batch, 4 + classes, cells]: each cell's box as centre and size in pixels, then its scores."""

    def __init__(self) -> None:
        super().__init__()
        self.to_fine = nn.Sequential(unit(3, 16, 3, 2), descent(32, 1), descent(64, 2))
        self.to_middle = descent(128, 2)
        self.to_coarse = nn.Sequential(descent(256, 1), Pyramid(256))
        self.upward = nn.ModuleList([Stage(384, 128), Stage(192, 64)])
        self.halvings = nn.ModuleList([unit(64, 64, 3, 2), unit(128, 128, 3, 2)])
        self.downward = nn.ModuleList([Stage(192, 128), Stage(384, 256)])
        self.sides = nn.ModuleList(branch(channels, 4 * BINS) for channels in (64, 128, 256))
        self.classes = nn.ModuleList(branch(channels, CLASSES) for channels in (64, 128, 256))
        self.mean = nn.Conv2d(BINS, 1, 1, bias=False)
        self.mean.weight.data.copy_(torch.arange(BINS).view(1, BINS, 1, 1))

    def levels(self, images: torch.Tensor) -> list[torch.Tensor]:
        fine = self.to_fine(images)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        middle = self.upward[0](torch.cat([interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.upward[1](torch.cat([interpolate(middle, scale_factor=2), fine], 1))
        middle = self.downward[0](torch.cat([self.halvings[0](fine), middle], 1))
        coarse = self.downward[1](torch.cat([self.halvings[1](middle), coarse], 1))
        return [fine, middle, coarse]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        levels = self.levels(images)
        sides = torch.cat([head(level).flatten(2) for head, level in zip(self.sides, levels, strict=True)], 2)
        logits = torch.cat([head(level).flatten(2) for head, level in zip(self.classes, levels, strict=True)], 2)
        grids = [cell_centres(level) for level in levels]
        centres = torch.cat(grids, 1)
        strides = torch.cat([torch.full_like(grid[:1], size) for grid, size in zip(grids, STRIDES, strict=True)], 1)

        batch = images.shape[0]
        distances = self.mean(sides.view(batch, 4, BINS, -1).transpose(1, 2).softmax(1)).view(batch, 4, -1)
        low, high = centres - distances[:, :2], centres + distances[:, 2:]
        return torch.cat([torch.cat([(low + high) / 2, high - low], 1) * strides, logits.sigmoid()], 1)


class Suppression(torch.autograd.Function):
    """ONNX's NonMaxSuppression, which unlike torchvision's takes a batch. Each row is an image, a class and a cell."""

    @staticmethod
    def forward(_context: Any, boxes: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        rows = []
        for image in range(len(boxes)):
            corners = box_convert(boxes[image], "cxcywh", "xyxy")
            for label, row in enumerate(scores[image]):
                (cells,) = torch.nonzero(row > MIN_SCORE, as_tuple=True)
                kept = cells[nms(corners[cells], row[cells], MAX_OVERLAP)][:MAX_PER_CLASS]
                rows += [(image, label, cell) for cell in kept.tolist()]
        return torch.tensor(rows, dtype=torch.int64, device=boxes.device).view(-1, 3)

    @staticmethod
    def symbolic(graph: Any, boxes: Any, scores: Any) -> Any:
        limits = (graph.op("Constant", value_t=torch.tensor([x])) for x in (MAX_PER_CLASS, MAX_OVERLAP, MIN_SCORE))
        return graph.op("NonMaxSuppression", boxes, scores, *limits, center_point_box_i=1)


class SuppressingDetector(nn.Module):
    """Gives a row for each detection: image, left, top, right, bottom, score, class."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        predictions = self.detector(images)
        boxes, scores = predictions[:, :4].transpose(1, 2), predictions[:, 4:]
        kept = Suppression.apply(boxes, scores)
        image, label, cell = kept[:, 0], kept[:, 1], kept[:, 2]
        box = boxes[image, cell]
        corners = [box[:, :2] - box[:, 2:] / 2, box[:, :2] + box[:, 2:] / 2]
        return torch.cat(
            [image[:, None].float(), *corners, scores[image, label, cell, None], label[:, None].float()], 1
        )


def seed_scores(layers: list[nn.Module], module: nn.Module, sample: torch.Tensor) -> None:
    """Scales the last layers of the class branches so that, as after training, few cells find something."""

    def calibrate(layer: nn.Module, _inputs: Any, logits: torch.Tensor) -> None:
        scale = 1.5 / logits.std((0, 2, 3))
        layer.weight.mul_(scale.view(-1, 1, 1, 1))
        layer.bias.sub_(logits.mean((0, 2, 3))).mul_(scale)
        scaled = (logits - logits.mean((0, 2, 3), keepdim=True)) * scale.view(-1, 1, 1)
        layer.bias.add_(torch.tensor(MIN_SCORE).logit() - scaled.amax(1).quantile(0.95))

    hooks = [layer.register_forward_hook(calibrate) for layer in layers]
    with torch.no_grad():
        module(sample)
    for hook in hooks:
        hook.remove()


def yolo(*, suppression: bool) -> Network:
    torch.manual_seed(0)
    detector = Detector()
    sample = sample_images()
    seed_batch_norms(detector, sample)
    seed_scores([head[-1] for head in detector.classes], detector, sample)
    example = images(2, 64, 64)
    if not suppression:
        return Network(detector, example, {"images": IMAGE, "output0": {0: "batch", 2: "cells"}}, ["output0"])
    axes = {"images": IMAGE, "detections": {0: "count"}}
    return Network(SuppressingDetector(detector).eval(), example, axes, ["detections"])
