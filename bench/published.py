"""Published ONNX models, each loaded once and then asked at several sizes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from huggingface_hub import hf_hub_download

from .engines import Feed


@dataclass
class Model:
    # Gives the ONNX file, and may keep it in the folder.
    fetch: Callable[[Path], Path]
    requests: dict[str, Feed]
    tolerance: float = 1e-4


def _resnet(folder: Path) -> Path:
    if not (path := folder / "resnet18.a1_in1k.onnx").exists():
        import timm

        folder.mkdir(parents=True, exist_ok=True)
        model, axes = timm.create_model(path.stem, pretrained=True).eval(), {"x": {0: "n", 2: "h", 3: "w"}}
        torch.onnx.export(model, torch.zeros(1, 3, 64, 64), path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    return path


def _published(repository: str, file: str) -> Callable[[Path], Path]:
    return lambda _: Path(hf_hub_download(repository, file))


def _tokens(*shape: int) -> Feed:
    tokens = np.random.default_rng(1).integers(2000, 25000, shape)
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def _picture(*shape: int) -> Feed:
    return {"x": np.random.default_rng(1).standard_normal((1, 3, *shape), np.float32)}


def _phonemes(count: int) -> Feed:
    """Without noise, so that every runtime makes the same sound."""
    symbols = np.random.default_rng(1).integers(14, 40, (1, count))
    return {"input": symbols, "input_lengths": np.array([count]), "scales": np.array([0, 1, 0], np.float32)}


MODELS = {
    "MiniLM": Model(
        _published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        {"8 tokens": _tokens(1, 8), "128 tokens": _tokens(1, 128), "8x40 tokens": _tokens(8, 40)},
    ),
    "ResNet-18": Model(_resnet, {"224x224": _picture(224, 224), "100x150": _picture(100, 150)}),
    "Piper": Model(
        _published("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        {"40 phonemes": _phonemes(40)},
        tolerance=5e-3,
    ),
}


@dataclass
class Quantised:
    """An int8 form of a model, which is asked the same."""

    fetch: Callable[[Path], Path]
    original: Model


def _quantised_resnet(folder: Path) -> Path:
    """By ONNX Runtime's static quantiser: per channel, with QuantizeLinear and DequantizeLinear pairs."""
    if not (path := folder / "resnet18.a1_in1k.int8.onnx").exists():
        from onnxruntime import quantization

        samples = SimpleNamespace(get_next=partial(next, iter(MODELS["ResNet-18"].requests.values()), None))
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(_resnet(folder), path, samples, per_channel=True, activation_type=unsigned)
    return path


QUANTISED = {
    "MiniLM int8": Quantised(_published("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), MODELS["MiniLM"]),
    "ResNet-18 int8": Quantised(_quantised_resnet, MODELS["ResNet-18"]),
}
