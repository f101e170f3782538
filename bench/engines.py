"""Loads an ONNX file into Tilewright, and into the peers that read such files."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tilewright

from .report import OURS

Feed = dict[str, Any]
# Gives a model's first result.
Answerer = Callable[[Feed], Any]


def onnx_runtime_session(path: Path, threads: int, *switches: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    for switch in ("force_spinning_stop", *switches):
        options.add_session_config_entry(f"session.{switch}", "1")
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def openvino_request(path: Path, threads: int) -> Any:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    settings |= {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    return openvino.Core().compile_model(path, "CPU", settings).create_infer_request()


def tilewright_for(path: Path, threads: int, sizes_of: Feed | None = None) -> Answerer:
    shapes = sizes_of and {name: array.shape for name, array in sizes_of.items()}
    session = tilewright.InferenceSession(path, tilewright.SessionOptions(threads), shapes=shapes)
    return lambda feed: session.run(None, feed)[0]


def onnx_runtime_for(path: Path, threads: int, *switches: str) -> Answerer:
    session = onnx_runtime_session(path, threads, *switches)
    return lambda feed: session.run(None, feed)[0]


def openvino_for(path: Path, threads: int) -> Answerer:
    request = openvino_request(path, threads)
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)[0]


LOADERS: dict[str, Callable[[Path, int], Answerer]] = {
    OURS: tilewright_for,
    "ONNX Runtime": onnx_runtime_for,
    "OpenVINO": openvino_for,
}
