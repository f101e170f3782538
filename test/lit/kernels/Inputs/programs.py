"""Writes the programs of these tests: `programs.py KIND [NUMBER...]`."""

import itertools
import math
import random
import sys


class Function:
    """Values are pairs of a name and a shape."""

    def __init__(self, element="f32"):
        self.element, self.arguments, self.lines, self.results = element, [], [], []
        self.random = random.Random(0)

    def type(self, shape):
        return "tensor<" + "".join(f"{n}x" for n in shape) + self.element + ">"

    def typed(self, *values):
        return ", ".join(v[0] for v in values) + " : " + ", ".join(self.type(v[1]) for v in values)

    def emit(self, shape, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}", shape

    def argument(self, *shape):
        self.arguments.append((f"%a{len(self.arguments)}", shape))
        return self.arguments[-1]

    def constant(self, *shape, low=-1.0):
        count = math.prod(shape)
        numbers = ", ".join(f"{self.random.uniform(low, 1):.3f}" for _ in range(count))
        flat = self.emit((count,), f"arith.constant dense<[{numbers}]> : {self.type((count,))}")
        if len(shape) == 1:
            return flat
        groups = f"[{list(range(len(shape)))}] output_shape {list(shape)}"
        return self.emit(
            shape, f"tensor.expand_shape {flat[0]} {groups} : {self.type(flat[1])} into {self.type(shape)}"
        )

    def scalar(self, number):
        return self.emit((), f"arith.constant {number} : {self.element}")[0]

    def empty(self, *shape):
        return self.emit(shape, f"tensor.empty() : {self.type(shape)}")

    def zeros(self, *shape):
        operands = f"ins({self.scalar('0.0')} : {self.element}) outs({self.typed(self.empty(*shape))})"
        return self.emit(shape, f"linalg.fill {operands} -> {self.type(shape)}")

    def op(self, name, inputs, init):
        operands = f"ins({self.typed(*inputs)}) outs({self.typed(init)})"
        return self.emit(init[1], f"linalg.{name} {operands} -> {self.type(init[1])}")

    def per_channel(self, name, x, channels):
        operands = f"ins({self.typed(channels)}) outs({self.typed(self.empty(*x[1]))})"
        spread = self.emit(x[1], f"linalg.broadcast {operands} dimensions = [0, 2, 3]")
        return self.op(name, [x, spread], self.empty(*x[1]))

    def padded(self, x):
        n, c, h, w = x[1]
        shape = n, c, h + 2, w + 2
        body = f"^bb0(%n: index, %c: index, %h: index, %w: index): tensor.yield {self.scalar('0.0')} : {self.element}"
        widths = "low[0, 0, 1, 1] high[0, 0, 1, 1]"
        return self.emit(shape, f"tensor.pad {x[0]} {widths} {{ {body} }} : {self.type(x[1])} to {self.type(shape)}")

    def convolve(self, x, weights):
        n, _, h, w = x[1]
        return self.op("conv_2d_nchw_fchw", [self.padded(x), weights], self.zeros(n, weights[1][0], h, w))

    def print(self):
        arguments = ", ".join(f"{name}: {self.type(shape)}" for name, shape in self.arguments)
        print(f"func.func @main({arguments}) -> ({', '.join(self.type(v[1]) for v in self.results)}) {{")
        print(*self.lines, f"return {self.typed(*self.results)}", "}", sep="\n")


def products(f):
    """Every remainder of rows and of columns, for the widest register tiles."""
    rows = itertools.cycle(range(1, 16))
    for columns in [*range(1, 18), 23, 31, 33, 47, 50, 63, 65, 79]:
        m, k = next(rows), 1 + columns * 5 % 11
        b = f.constant(k, columns) if columns % 2 else f.argument(k, columns)
        f.results.append(f.op("matmul", [f.argument(m, k), b], f.argument(m, columns)))
    for m, k, n in (1, 2500, 70), (67, 1300, 131), (40, 77, 1), (300, 9, 200):
        f.results.append(f.op("matmul", [f.argument(m, k), f.argument(k, n)], f.argument(m, n)))


def convolutions(f, rows, columns):
    """Every remainder of tiles, channels and filters, into inits that are not zero."""
    for i in range(17):
        n, h, w, c, filters = 1 + i % 2, 2 + i % 7, 2 + (i * 3 + 1) % 8, 1 + i, 1 + (i * 7 + 3) % 17
        weights = f.constant if i % 3 else f.argument
        height, width = h + rows - 1, w + columns - 1
        if i % 2:
            inputs = [f.argument(n, c, height, width), weights(filters, c, rows, columns)]
            f.results.append(f.op("conv_2d_nchw_fchw", inputs, f.argument(n, filters, h, w)))
        else:
            inputs = [f.argument(n, height, width, c), weights(rows, columns, c, filters)]
            f.results.append(f.op("conv_2d_nhwc_hwcf", inputs, f.argument(n, h, w, filters)))


def layer(f, height):
    f.results.append(f.convolve(f.argument(1, 32, height, 56), f.constant(32, 32, 3, 3)))


def residual_blocks(f, depth):
    x = f.argument(1, 16, 20, 20)
    for _ in range(depth):
        y = x
        for _ in range(2):
            y = f.per_channel("sub", f.convolve(y, f.constant(16, 16, 3, 3)), f.constant(16))
            y = f.per_channel("div", y, f.constant(16, low=0.9))
            y = f.op("max", [y, f.zeros(*y[1])], f.empty(*y[1]))
        x = f.op("add", [x, y], f.empty(*x[1]))
    f.results.append(x)


def infinite_scale(f):
    scale = f.op("div", [f.constant(4, low=0.5), f.zeros(4)], f.empty(4))
    f.results.append(f.per_channel("mul", f.convolve(f.argument(1, 3, 5, 5), f.constant(4, 3, 3, 3)), scale))


def attention(f, heads, tokens):
    q, k, v = f.argument(heads, tokens, 16), f.argument(heads, 16, tokens), f.argument(heads, tokens, 16)
    scores = f.op("batch_matmul", [q, k], f.zeros(heads, tokens, tokens))
    weights = f.op("softmax dimension(2)", [scores], f.empty(*scores[1]))
    f.results.append(f.op("batch_matmul", [weights, v], f.zeros(*q[1])))


if __name__ == "__main__":
    kind, _, element = sys.argv[1].partition(":")
    function = Function(element or "f32")
    globals()[kind](function, *map(int, sys.argv[2:]))
    function.print()
