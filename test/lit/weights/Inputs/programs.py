"""Prints the program named by the first argument. Each has 64x64 weights, which take 16 KiB in f32."""

import random
import struct
import sys

T = "tensor<8x64xf32>"
W = "tensor<64x64xf32>"
BOUNDS = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%c3 = arith.constant 3 : index\n"


def constant(name, kind=W, code="f", count=64 * 64):
    values = [random.randint(-99, 99) if code == "b" else random.uniform(-0.2, 0.2) for _ in range(count)]
    return f'%{name} = arith.constant dense<"0x{struct.pack(f"{count}{code}", *values).hex()}"> : {kind}\n'


def product(result, x, w, kind=W):
    return f"%{result} = linalg.matmul ins(%{x}, %{w} : {T}, {kind}) outs(%{x} : {T}) -> {T}\n"


def main(body):
    return f"func.func @main(%x: {T}) -> {T} {{\n{BOUNDS}{body}return %r : {T}\n}}\n"


def transposed():
    turn = f"%t = linalg.transpose ins(%w : {W}) outs(%e : {W}) permutation = [1, 0]\n"
    return constant("w") + f"%e = tensor.empty() : {W}\n" + turn


def loop():
    head = f"%r, %same = scf.for %i = %c0 to %c3 step %c1 iter_args(%v = %first, %kept = %t) -> ({T}, {W}) {{\n"
    body = product("next", "v", "kept") + f"scf.yield %next, %kept : {T}, {W}\n}}\n"
    return main(transposed() + product("first", "x", "t") + head + body)


def call():
    callee = f"func.func private @layer(%x: {T}, %w: {W}) -> {T} attributes {{no_inline}} {{\n"
    callee += product("r", "x", "w") + f"return %r : {T}\n}}\n"
    calls = "".join(f"%{b} = call @layer(%{a}, %t) : ({T}, {W}) -> {T}\n" for a, b in ("xy", "yr"))
    return callee + main(transposed() + calls)


def stack():
    kind = "tensor<3x64x64xf32>"
    body = f"%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%v = %x) -> {T} {{\n"
    body += f"%w = tensor.extract_slice %all[%i, 0, 0] [1, 64, 64] [1, 1, 1] : {kind} to {W}\n"
    body += product("next", "v", "w") + f"scf.yield %next : {T}\n}}\n"
    return main(constant("all", kind, count=3 * 64 * 64) + body)


def halves():
    kind = "tensor<64x64xf16>"
    return main(constant("w", kind, "e") + product("r", "x", "w", kind))


def scaled_bytes():
    body = constant("q", "tensor<64x64xi8>", "b") + constant("s", "tensor<64xf32>", count=64)
    body += f"%e = tensor.empty() : {W}\n"
    body += f"%wide = linalg.copy ins(%q : tensor<64x64xi8>) outs(%e : {W}) -> {W}\n"
    body += f"%b = linalg.broadcast ins(%s : tensor<64xf32>) outs(%e : {W}) dimensions = [0]\n"
    return main(body + f"%w = arith.mulf %wide, %b : {W}\n" + product("y", "x", "w") + product("r", "y", "w"))


random.seed(0)
print(globals()[sys.argv[1]]())
