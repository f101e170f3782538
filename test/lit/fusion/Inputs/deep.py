"""Writes a deep program with a script that fuses it: deep.py KIND DEPTH."""

import sys

TENSOR, BUFFER = "tensor<24xf32>", "memref<24xf32>"


def unary(name, source, result):
    return f"%{result} = linalg.{name} ins(%{source} : {TENSOR}) outs(%e : {TENSOR}) -> {TENSOR}"


def add(left, right, result):
    operands = f"%{left}, %{right} : {TENSOR}, {TENSOR}"
    return f"%{result} = linalg.add ins({operands}) outs(%e : {TENSOR}) -> {TENSOR}"


def chain(n):
    return [unary("tanh", f"v{n}", f"v{n + 1}")]


def diamond(n):
    return [
        unary("tanh", f"v{n}", f"l{n}"),
        unary("abs", f"v{n}", f"r{n}"),
        add(f"l{n}", f"r{n}", f"v{n + 1}"),
    ]


def residual(n):
    """A padded convolution beside a shortcut: the two paths need different tiles."""
    return [
        f"%p{n} = tensor.pad %v{n} low[1] high[1] {{ ^bb0(%i: index): tensor.yield %x : f32 }}",
        f"  : {TENSOR} to tensor<26xf32>",
        f"%c{n} = linalg.conv_1d ins(%p{n}, %w : tensor<26xf32>, tensor<3xf32>)",
        f"  outs(%v0 : {TENSOR}) -> {TENSOR}",
        unary("tanh", f"c{n}", f"t{n}"),
        add(f"t{n}", f"v{n}", f"v{n + 1}"),
    ]


def buffers(n):
    return [
        f"%v{n + 1} = memref.alloc() : {BUFFER}",
        f"linalg.tanh ins(%v{n} : {BUFFER}) outs(%v{n + 1} : {BUFFER})",
    ]


kind, depth = sys.argv[1], int(sys.argv[2])
level = {f.__name__: f for f in (chain, diamond, residual, buffers)}[kind]
body = "\n".join(line for n in range(depth) for line in level(n))
if level is buffers:
    print(f"func.func @main(%v0: {BUFFER}, %out: {BUFFER}) {{\n{body}")
    print(f"linalg.negf ins(%v{depth} : {BUFFER}) outs(%out : {BUFFER})\nreturn\n}}")
else:
    print(f"func.func @main(%v0: {TENSOR}, %w: tensor<3xf32>, %x: f32) -> {TENSOR} {{")
    print(f"%e = tensor.empty() : {TENSOR}\n{body}\n{unary('negf', f'v{depth}', 'out')}")
    print(f"return %out : {TENSOR}\n}}")
print("""module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%m: !transform.any_op) {
    %root = transform.structured.match ops{["linalg.negf"]} in %m
      : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.fuse %root tile_sizes [5]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}""")
