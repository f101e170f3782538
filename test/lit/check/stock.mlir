// Stock MLIR 22 fuses the fill into the reduction's loop, where it clears the sum
// on every step. Our engine keeps it outside.
// RUN: mlir-opt -transform-interpreter %s -o %t
// RUN: not tilewright check %s %t 2>&1 | FileCheck %s
// RUN: tilewright-opt -transform-interpreter %s | tilewright check %s -
// RUN: tilewright check %s
// CHECK: error: result 0 differs from the first program's: element [{{[0-3]}}] is {{.*}}; 4 of 4 elements are off

func.func @product(%a: tensor<4x8xf32>, %x: tensor<8xf32>) -> tensor<4xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %y = linalg.matvec ins(%a, %x : tensor<4x8xf32>, tensor<8xf32>)
                     outs(%init : tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match ops{["linalg.matvec"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.fuse %root tile_sizes [0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
