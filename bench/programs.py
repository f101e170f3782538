"""Programs that are written in MLIR, as no exporter gives them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch

Shape = tuple[int, ...]


@dataclass
class Program:
    """One Linalg op into zeros. Extents whose value is among `resizable` can be left dynamic."""

    op: str
    shapes: list[Shape]
    result: Shape
    reference: Callable[..., torch.Tensor]
    resizable: Shape

    def dynamic_extents(self, shape: Shape) -> list[int]:
        return [extent for extent in shape if extent in self.resizable]

    def text(self, is_dynamic: bool) -> str:
        def spell(shape: Shape) -> str:
            extents = ("?" if is_dynamic and extent in self.resizable else extent for extent in shape)
            return f"tensor<{'x'.join(map(str, extents))}xf32>"

        types, result = [spell(shape) for shape in self.shapes], spell(self.result)
        sizes = self.dynamic_extents(self.result) if is_dynamic else []
        lines = [f"func.func @main({', '.join(f'%in{n}: {type}' for n, type in enumerate(types))}) -> {result} {{"]
        for size in sizes:
            n, shape = next((n, shape) for n, shape in enumerate(self.shapes) if size in shape)
            lines += [f"%at{size} = arith.constant {shape.index(size)} : index"]
            lines += [f"%size{size} = tensor.dim %in{n}, %at{size} : {types[n]}"]
        operands = f"{', '.join(f'%in{n}' for n in range(len(types)))} : {', '.join(types)}"
        lines += [
            "%zero = arith.constant 0.0 : f32",
            f"%empty = tensor.empty({', '.join(f'%size{size}' for size in sizes)}) : {result}",
            f"%zeros = linalg.fill ins(%zero : f32) outs(%empty : {result}) -> {result}",
            f"%result = {self.op} ins({operands}) outs(%zeros : {result}) -> {result}",
            f"return %result : {result}\n}}",
        ]
        return "\n".join(lines)


def product(rows: int, depth: int, columns: int, resizable: Shape) -> Program:
    return Program("linalg.matmul", [(rows, depth), (depth, columns)], (rows, columns), torch.matmul, resizable)


def convolution(batch: int, side: int, channels: int, window: int) -> Program:
    def reference(image: torch.Tensor, filters: torch.Tensor) -> torch.Tensor:
        return torch.conv2d(image.permute(0, 3, 1, 2), filters.permute(3, 2, 0, 1)).permute(0, 2, 3, 1)

    shapes: list[Shape] = [
        (batch, side + window - 1, side + window - 1, channels),
        (window, window, channels, channels),
    ]
    return Program("linalg.conv_2d_nhwc_hwcf", shapes, (batch, side, side, channels), reference, (batch,))


RESIZABLE = {
    "matmul 384x512x640, dynamic rows": product(384, 512, 640, (384,)),
    "matmul 384x512x640, all dynamic": product(384, 512, 640, (384, 512, 640)),
    "matmul 509x1021x763, all dynamic": product(509, 1021, 763, (509, 1021, 763)),
    "softmax 1000x768, dynamic rows": Program(
        "linalg.softmax dimension(1)", [(1000, 768)], (1000, 768), lambda x: x.softmax(1), (1000,)
    ),
    "3x3 on 28x28x128, dynamic batch of 4": convolution(4, 28, 128, 3),
}


def _with_fusion_script(sums: list[tuple[int, int]]) -> str:
    """Value 0 is the argument, and each pair adds two values to make the next. The last is the root."""
    lines = [
        f"%v{number} = linalg.add {'{root}' if number == len(sums) else ''} "
        f"ins(%v{left}, %v{right} : !t, !t) outs(%empty : !t) -> !t"
        for number, (left, right) in enumerate(sums, 1)
    ]
    body = "\n".join(lines)
    return f"""
!t = tensor<64x64xf32>
!op = !transform.any_op
func.func @main(%v0: !t) -> !t {{
  %empty = tensor.empty() : !t
  {body}
  return %v{len(sums)} : !t
}}
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%program: !op {{transform.readonly}}) {{
    %root = transform.structured.match attributes {{root}} in %program : (!op) -> !op
    %tile, %loops:2 = transform.structured.fuse %root tile_sizes [8, 16] : (!op) -> (!op, !op, !op)
    transform.yield
  }}
}}"""


def chain(length: int) -> str:
    return _with_fusion_script([(last, 0) for last in range(length)])


def diamonds(depth: int) -> str:
    return _with_fusion_script(
        [pair for top in range(0, 3 * depth, 3) for pair in ((top, 0), (top, top), (top + 1, top + 2))]
    )
