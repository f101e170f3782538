"""Prints a matmul of dynamic extents, with a script that fuses its init or a consumer into each kind of loop."""

import sys

OP = "!transform.any_op"
PRODUCT = "linalg.matmul {root} ins(%a, %b : MATRIX, MATRIX) outs(%c : MATRIX)"
BODIES = {
    "init": f"""%one = arith.constant 1.0 : f32
  %ones = linalg.fill {{other}} ins(%one : f32) outs(%c : MATRIX) -> MATRIX
  %r = {PRODUCT.replace("%c", "%ones")} -> MATRIX
  return %r : MATRIX""",
    "tensors": f"""%p = {PRODUCT} -> MATRIX
  %r = linalg.tanh {{other}} ins(%p : MATRIX) outs(%d : MATRIX) -> MATRIX
  return %r : MATRIX""",
    "buffers": f"""{PRODUCT}
  linalg.tanh {{other}} ins(%c : MATRIX) outs(%d : MATRIX)
  return %d : MATRIX""",
}
LOOPS = [
    "tile_using_for %root tile_sizes [4]",
    "tile_using_for %root tile_sizes [1]",
    "tile_using_forall %root tile_sizes [4, 3]",
    "tile_using_forall %root num_threads [3, 5]",
]

parts = [
    f"""func.func @main(%a: MATRIX, %b: MATRIX, %c: MATRIX, %d: MATRIX) -> MATRIX {{
  {BODIES[kind]}
}}
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%module: {OP}) {{
    %root = transform.structured.match attributes {{root}} in %module : ({OP}) -> {OP}
    %other = transform.structured.match attributes {{other}} in %module : ({OP}) -> {OP}
    %tile, %loop = transform.structured.{loop} : ({OP}) -> ({OP}, {OP})
    %fused:2 = transform.structured.fuse_into_containing_op %other into %loop : ({OP}, {OP}) -> ({OP}, {OP})
    transform.yield
  }}
}}""".replace("MATRIX", ("memref" if kind == "buffers" else "tensor") + "<?x?xf32>")
    for kind in sys.argv[1:]
    for loop in LOOPS
]
print("\n// -----\n".join(parts))
