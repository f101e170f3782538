// RUN: tilewright-opt %s -transform-interpreter | FileCheck %s
// RUN: tilewright-opt %s -transform-interpreter -verify-diagnostics

// CHECK: scf.for
// CHECK: linalg.exp ins(%{{.*}} : tensor<4xf32>)
func.func @main(%x: tensor<12xf32>) -> tensor<12xf32> {
  // expected-note @below {{}}
  %y = linalg.exp ins(%x : tensor<12xf32>) outs(%x : tensor<12xf32>) -> tensor<12xf32>
  return %y : tensor<12xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{too many tiles}}
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [4, 0]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
