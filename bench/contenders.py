"""Gets each runtime ready to run a workload, with settings for speed in f32."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import io
import re
import shutil
import sys
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch

from . import commands, workloads
from .engines import onnx_runtime_session, openvino_request
from .measuring import Call


class Entrant:
    """A workload and its exported forms, which are kept on disk as exporting is slow."""

    def __init__(self, workload: workloads.Workload, folder: Path, threads: int) -> None:
        self.model, self.inputs, self.threads = workload.model(), workload.inputs(), threads
        self.tensors = tuple(map(torch.from_numpy, self.inputs))
        identity = Path(workloads.__file__).read_text() + metadata.version("torch") + metadata.version("torch-mlir")
        self.folder = folder / hashlib.sha256(identity.encode()).hexdigest()[:8] / re.sub(r"\W+", "_", workload.name)
        self.folder.mkdir(parents=True, exist_ok=True)

    def cached(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            partial = path.with_name(f"partial_{name}")
            write(partial)
            partial.rename(path)
        return path

    def reference(self) -> Any:
        def write(path: Path) -> None:
            np.save(path, copy.deepcopy(self.model).double()(*(x.double() for x in self.tensors)).numpy())

        return np.load(self.cached("reference.npy", write))

    def linalg(self) -> Path:
        """From torch-mlir, whose named ops IREE depends on."""

        def write(path: Path) -> None:
            from torch_mlir import fx

            path.write_text(str(fx.export_and_import(self.model, *self.tensors, output_type="linalg-on-tensors")))

        return self.cached("model.mlir", write)

    def onnx(self) -> Path:
        def write(path: Path) -> None:
            with contextlib.redirect_stdout(io.StringIO()):
                torch.onnx.export(self.model, self.tensors, path, external_data=False)

        return self.cached("model.onnx", write)


def onnx_runtime(entrant: Entrant) -> Call:
    session = onnx_runtime_session(entrant.onnx(), entrant.threads)
    feed = dict(zip((value.name for value in session.get_inputs()), entrant.inputs, strict=True))
    return lambda: session.run(None, feed)[0]


def pytorch(entrant: Entrant) -> Call:
    """Eager. Images are channels-last, as oneDNN prefers, and batch norms are folded."""
    from torch.fx.experimental.optimization import fuse

    model, tensors = entrant.model, list(entrant.tensors)
    if tensors[0].ndim == 4:
        model = fuse(model).to(memory_format=torch.channels_last)
        tensors = [tensor.to(memory_format=torch.channels_last) for tensor in tensors]
    return lambda: model(*tensors)


def numpy(entrant: Entrant) -> Call | None:
    function = getattr(entrant.model, "in_numpy", None)
    return (lambda: function(*entrant.inputs)) if function else None


def openvino(entrant: Entrant) -> Call:
    request = openvino_request(entrant.onnx(), entrant.threads)
    import openvino

    for index, array in enumerate(entrant.inputs):
        request.set_input_tensor(index, openvino.Tensor(array, shared_memory=True))
    return lambda: request.infer(share_outputs=True)[0]


def ncnn(entrant: Entrant) -> Call | None:
    """Takes one input with a batch of one."""
    if len(entrant.inputs) > 1 or entrant.inputs[0].ndim < 3 or len(entrant.inputs[0]) > 1:
        return None
    import ncnn
    import pnnx

    def convert(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        shutil.copy(entrant.onnx(), folder)
        shape = ",".join(map(str, entrant.inputs[0].shape))
        commands.run("env", "-C", folder, pnnx.EXEC_PATH, "model.onnx", f"inputshape=[{shape}]", "fp16=0")

    folder = entrant.cached("ncnn", convert)
    net = ncnn.Net()
    net.opt.num_threads = entrant.threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = False
    net.load_param(str(folder / "model.ncnn.param"))
    net.load_model(str(folder / "model.ncnn.bin"))
    image = ncnn.Mat(entrant.inputs[0][0]).clone()

    def call() -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", image)
            return np.array(extractor.extract("out0")[1])

    return call


@cache
def _iree_device(threads: int) -> Any:
    import iree.runtime

    iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    return iree.runtime.Config("local-sync" if threads == 1 else "local-task")


def iree(entrant: Entrant) -> Call:
    """Compiles the very file that Tilewright does."""
    import iree.runtime

    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    flags += ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3", "--iree-opt-data-tiling"]
    flags += ["--iree-global-opt-use-im2col-for-convs"]  # Ten times as fast as its direct convolution.
    compiler = Path(sys.executable).with_name("iree-compile")
    path = entrant.cached(
        f"iree-{metadata.version('iree-base-compiler')}.vmfb",
        lambda path: commands.run(compiler, entrant.linalg(), *flags, "-o", path),
    )
    config = _iree_device(entrant.threads)
    main = iree.runtime.load_vm_module(iree.runtime.VmModule.mmap(config.vm_instance, str(path)), config).main
    arrays = [iree.runtime.asdevicearray(config.device, array) for array in entrant.inputs]
    return lambda: main(*arrays)


# By the name in the tables: the package, and what prepares a call or says that the workload is not for it.
PEERS: dict[str, tuple[str, Callable[[Entrant], Call | None]]] = {
    "ONNX Runtime": ("onnxruntime", onnx_runtime),
    "PyTorch": ("torch", pytorch),
    "OpenVINO": ("openvino", openvino),
    "ncnn": ("ncnn", ncnn),
    "IREE": ("iree-base-runtime", iree),
    "NumPy": ("numpy", numpy),
}
