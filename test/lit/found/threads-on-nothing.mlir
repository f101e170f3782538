// Threads along a parallel loop are refused, also where that loop is empty.
// RUN: not tilewright-opt %s -transform-interpreter 2>&1 | FileCheck %s
// CHECK: error: cannot split the reduction of 'linalg.matvec': loop 0 is parallel

func.func @main(%a: tensor<0x4xf32>, %x: tensor<4xf32>, %y: tensor<0xf32>) -> tensor<0xf32> {
  %r = linalg.matvec ins(%a, %x : tensor<0x4xf32>, tensor<4xf32>) outs(%y : tensor<0xf32>) -> tensor<0xf32>
  return %r : tensor<0xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.matvec"]} in %module : (!transform.any_op) -> !transform.any_op
    %r:4 = transform.structured.tile_reduction_using_forall %op by num_threads = [2, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
