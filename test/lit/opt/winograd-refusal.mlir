// A layout that upstream refuses is transformed, unless a test expects the refusal on that very line.
// RUN: tilewright-opt %s -transform-interpreter -verify-diagnostics
// RUN: tilewright-opt %s -transform-interpreter | FileCheck %s
// RUN: sed '/expected-erro[r]/d' %s > %t.mlir
// RUN: tilewright-opt %t.mlir -transform-interpreter -verify-diagnostics | FileCheck %s

// CHECK: linalg.winograd_output_transform
func.func @main(%x: tensor<1x2x6x6xf32>, %w: tensor<2x2x3x3xf32>, %y: tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32> {
  %r = linalg.conv_2d_nchw_fchw {root} ins(%x, %w : tensor<1x2x6x6xf32>, tensor<2x2x3x3xf32>)
    outs(%y : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  return %r : tensor<1x2x4x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @+1 {{not supported}}
    %r = transform.structured.winograd_conv2d %root {fmr = 1 : i32} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
