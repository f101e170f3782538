"""Prints each program of a kind with each script that splits it, as `// -----` parts."""

import sys

OP = "!transform.any_op"
SUM = "%p = arith.mulf %x, %w : f32\n    %s = arith.addf %p, %o : f32"
PLAIN = "%w = arith.constant 3.0 : f32"
POSITION = """%k = linalg.index 1 : index
    %n = arith.index_cast %k : index to i32
    %w = arith.sitofp %n : i32 to f32"""


def program(index: str = "k", extent: int = 12, weight: str = PLAIN, fold: str = SUM, rows: str = "3") -> str:
    return f"""func.func @main(%fixed: tensor<3x{extent}xf32>, %loop: tensor<12xf32>,
                %init: tensor<3xf32>) -> tensor<3xf32> {{
  %a = tensor.cast %fixed : tensor<3x{extent}xf32> to tensor<{rows}x{extent}xf32>
  %r = linalg.generic {{
      indexing_maps = [affine_map<(i, k) -> (i, {index})>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}}
      ins(%a, %loop : tensor<{rows}x{extent}xf32>, tensor<12xf32>) outs(%init : tensor<3xf32>) {{
  ^bb0(%x: f32, %y: f32, %o: f32):
    {weight}
    {fold}
    linalg.yield %s : f32
  }} -> tensor<3xf32>
  return %r : tensor<3xf32>
}}"""


PROGRAMS = {
    "plain": [program(fold="%s = arith.maximumf %x, %o : f32")],
    "sums": [program(fold="%s = arith.subf %o, %x : f32"), program(fold="%s = math.fma %x, %y, %o : f32")],
    "hard": [
        program(weight=POSITION, rows="?"),
        program("k floordiv 4", 3),
        program("13 - k", 14),
    ],
}
FOUR = f": ({OP}) -> ({OP}, {OP}, {OP}, {OP})"
SCRIPTS = [
    f"%r:4 = transform.structured.tile_reduction_using_for %op by tile_sizes = [0, 5] {FOUR}",
    f"%r:4 = transform.structured.tile_reduction_using_forall %op by num_threads = [0, 5] {FOUR}",
    f"%r:4 = transform.structured.split_reduction %op {{split_factor = 3, inner_parallel}} {FOUR}",
    f"""%sizes:3 = transform.structured.multitile_sizes %op {{dimension = 1, target_size = 5}} : ({OP}) -> {OP}
    %parts = transform.structured.split %op after %sizes#2 {{dimension = 1}} : {OP}, {OP}""",
    f"""%sizes:2 = transform.structured.continuous_tile_sizes %op {{dimension = 1, target_size = 7}} : ({OP}) -> {OP}
    %parts = transform.structured.split %op after %sizes#1 {{dimension = 1, multiway}} : {OP}, {OP}""",
    f"%r:3 = transform.structured.tile_using_for %op tile_sizes [2, 5] : ({OP}) -> ({OP}, {OP}, {OP})",
]
# Upstream's code makes invalid IR of this one.
SCALING = (
    "%r:4 = transform.structured.split_reduction %op"
    f" {{split_factor = 3, insert_split_dimension = 1, use_scaling_algorithm, use_alloc}} {FOUR}"
)

parts = [
    f"""{text}
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%module: {OP}) {{
    %op = transform.structured.match ops{{["linalg.generic"]}} in %module : ({OP}) -> {OP}
    {script}
    transform.yield
  }}
}}"""
    for text in PROGRAMS[sys.argv[1]]
    for script in {"hard": [*SCRIPTS, SCALING], "sums": SCRIPTS[:3]}.get(sys.argv[1], SCRIPTS)
]
print("\n// -----\n".join(parts))
