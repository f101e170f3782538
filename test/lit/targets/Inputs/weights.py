"""Prints a program with two constants of 1 MiB: a product's factor, and a table that is added to it."""

import struct


def constant(name, divisor):
    values = struct.pack("262144f", *(n % 1009 / divisor for n in range(262144)))
    return f'%{name} = arith.constant dense<"0x{values.hex()}"> : !t'


print(f"""!t = tensor<512x512xf32>
func.func @main(%x: !t) -> !t {{
  {constant("w", 7)}
  {constant("table", 11)}
  %y = linalg.matmul ins(%x, %w : !t, !t) outs(%table : !t) -> !t
  return %y : !t
}}""")
