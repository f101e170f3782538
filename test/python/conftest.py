import warnings
from pathlib import Path

import numpy as np
import onnx_helpers
import pytest


@pytest.fixture(autouse=True)
def own_numbers(request):
    """A test gets the same data alone as among the others."""
    onnx_helpers.random.bit_generator.state = np.random.PCG64(list(request.node.name.encode())).state


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def examples():
    return Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def torch():
    """Fails a test in which anything is left to PyTorch unexpectedly."""
    import torch

    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Tilewright leaves")
        yield torch
