// Partial results have their dimensions in the order that the script lists them.
// RUN: tilewright-opt %s -transform-interpreter --check 2>&1 | FileCheck %s --implicit-check-not=warning
// CHECK: tensor.empty() : tensor<5x4x3xf32>

func.func @main(%x: tensor<5x7x9xf32>, %y: tensor<5xf32>) -> tensor<5xf32> {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<5x7x9xf32>) outs(%y : tensor<5xf32>) dimensions = [1, 2] {root}
  return %r : tensor<5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %r:4 = transform.structured.tile_reduction_using_for %root reduction_dims = [2, 1] by tile_sizes = [0, 3, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
