"""The programs that are timed, as PyTorch modules. Each contender gets them through its usual exporter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Array = NDArray[Any]


@dataclass(frozen=True)
class Workload:
    name: str
    build: Callable[[], nn.Module]
    shapes: list[tuple[int, ...]]

    def model(self) -> nn.Module:
        """With seeded weights that keep the activations near 1 at any depth."""
        torch.manual_seed(0)
        model = self.build().eval().requires_grad_(False)
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
            elif isinstance(layer, nn.BatchNorm2d | nn.LayerNorm):
                layer.weight.uniform_(0.7, 1.1)
                layer.bias.uniform_(-0.1, 0.1)
        return model

    def inputs(self) -> list[Array]:
        random = np.random.default_rng(0)
        return [random.standard_normal(shape, np.float32) for shape in self.shapes]


def _softmax(x: Array) -> Array:
    powers: Array = np.exp(x - x.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


class Product(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return a @ b

    in_numpy = staticmethod(np.matmul)


class Perceptron(nn.Sequential):
    def __init__(self, *widths: int) -> None:
        super().__init__(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())))

    def in_numpy(self, x: Array) -> Array:
        for layer in list(self)[::2]:
            x = np.maximum(x @ layer.weight.numpy().T + layer.bias.numpy(), 0)
        return x


class Softmax(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    in_numpy = staticmethod(_softmax)


class NormalisedSum(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return nn.functional.gelu(self.norm(x + y))


class Attention(nn.Module):
    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return (queries @ keys.transpose(-1, -2) * int(keys.shape[-1]) ** -0.5).softmax(-1) @ values

    def in_numpy(self, queries: Array, keys: Array, values: Array) -> Array:
        result: Array = _softmax(queries @ keys.swapaxes(-1, -2) * keys.shape[-1] ** -0.5) @ values
        return result


class EncoderLayer(nn.Module):
    """As in BERT."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.attention, self.merge = Attention(), nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        split = (1, -1, self.heads, self.width // self.heads)
        mixed = self.attention(*(project(x).reshape(split).transpose(1, 2) for project in self.projections))
        x = self.norms[0](x + self.merge(mixed.transpose(1, 2).reshape(1, -1, self.width)))
        return self.norms[1](x + self.feed(x))


def _product(rows: int, depth: int, columns: int, kind: str = "") -> Workload:
    return Workload(f"{kind} matmul {rows}x{depth}x{columns}".strip(), Product, [(rows, depth), (depth, columns)])


def _perceptron(rows: int, *widths: int) -> Workload:
    return Workload(f"MLP {rows} rows, {'-'.join(map(str, widths))}", lambda: Perceptron(*widths), [(rows, widths[0])])


def _convolutions(*layers: tuple[int, int, int, int]) -> nn.Module:
    """Each layer is channels, filters, window and stride, and ends in a ReLU."""
    return nn.Sequential(*(nn.Sequential(nn.Conv2d(*layer, padding=layer[2] // 2), nn.ReLU()) for layer in layers))


def _stack(channels: int, height: int, width: int = 0, window: int = 3, batch: int = 1) -> Workload:
    """Four equal layers, which share the cost of changing the layout at the ends."""
    shape = (batch, channels, height, width or height)
    name = f"{window}x{window} on {shape[2]}x{shape[3]}x{channels}" + (f", batch {batch}" if batch > 1 else "")
    return Workload(name, lambda: _convolutions(*[(channels, channels, window, 1)] * 4), [shape])


def _vision(name: str, model: str) -> Workload:
    def build() -> nn.Module:
        import torchvision

        if model == "vgg16":  # Its classifier's 500 MB of weights would only measure the memory.
            return torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
        return torchvision.models.get_model(model)

    return Workload(name, build, [(1, 3, 224, 224)])


RESNET_18 = _vision("ResNet-18", "resnet18")

SUITES = {
    "networks": [
        RESNET_18,
        _vision("ResNet-50", "resnet50"),
        _vision("VGG-16 features", "vgg16"),
        _vision("MobileNetV2", "mobilenet_v2"),
        Workload("Encoder 6x384", lambda: nn.Sequential(*(EncoderLayer(384, 12) for _ in range(6))), [(1, 128, 384)]),
    ],
    "matmul": [
        _product(256, 256, 256),
        _product(1024, 1024, 1024),
        _product(509, 1021, 763),
        _perceptron(128, 768, 3072, 768),
        _perceptron(1, 2048, 2048, 2048),
    ],
    "fusion": [
        Workload("softmax 1024x1024", Softmax, [(1024, 1024)]),
        Workload("add, layer norm, GELU 2048x768", lambda: NormalisedSum(768), [(2048, 768)] * 2),
        Workload("attention 12x512x64", Attention, [(12, 512, 64)] * 3),
        _perceptron(65536, 32, 64, 16),
    ],
    "winograd": [_stack(64, 56), _stack(128, 28), _stack(256, 14), _stack(128, 112), _stack(256, 56), _stack(512, 28)],
    "conv": [
        _stack(512, 7),
        _stack(256, 28, window=1),
        _stack(64, 28, window=5),
        Workload(
            "stride 2 from 224x224x3",
            lambda: _convolutions((3, 64, 7, 2), (64, 128, 3, 2), (128, 256, 3, 2)),
            [(1, 3, 224, 224)],
        ),
    ],
    "odd-matmul": [
        _product(211, 307, 401, "prime"),
        _product(4, 1024, 1024, "skinny"),
        _product(8192, 96, 12, "tall"),
        _product(48, 8192, 48, "deep"),
        _product(13, 17, 19, "tiny"),
    ],
    "odd-conv": [_stack(64, 37), _stack(96, 30, 70), _stack(32, 64), _stack(100, 27), _stack(128, 14, batch=4)],
}
