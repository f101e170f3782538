// Where upstream is right, the text is its own: for a map with an offset, and a producer whose extent is asked for.
// RUN: mlir-opt %s -transform-interpreter > %t
// RUN: tilewright-opt %s -transform-interpreter --check 2>&1 | diff - %t

func.func @main(%x: tensor<12x?xf32>, %y: tensor<9x?xf32>) -> tensor<9x?xf32> {
  %e = linalg.exp ins(%x : tensor<12x?xf32>) outs(%x : tensor<12x?xf32>) -> tensor<12x?xf32>
  %n = linalg.negf {inner} ins(%e : tensor<12x?xf32>) outs(%x : tensor<12x?xf32>) -> tensor<12x?xf32>
  %r = linalg.generic {root, indexing_maps = [affine_map<(i, j) -> (i + 3, j)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%n : tensor<12x?xf32>) outs(%y : tensor<9x?xf32>) {
  ^bb0(%in: f32, %unused: f32):
    linalg.yield %in : f32
  } -> tensor<9x?xf32>
  return %r : tensor<9x?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %inner = transform.structured.match attributes {inner} in %module : (!transform.any_op) -> !transform.any_op
    %outer = transform.structured.match ops{["linalg.exp"]} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %inner_tile:2 = transform.structured.fuse_into_containing_op %inner into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    %outer_tile:2 = transform.structured.fuse_into_containing_op %outer into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
