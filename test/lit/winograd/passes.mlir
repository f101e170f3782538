// RUN: tilewright-opt %s '-test-linalg-transform-patterns=test-winograd-conv2d test-decompose-winograd-ops' -split-input-file -verify-diagnostics | FileCheck %s
// RUN: %root/test/lit/fusion/Inputs/same-numbers.sh %s %t '-test-linalg-transform-patterns=test-winograd-conv2d test-decompose-winograd-ops'

// Every matmul accumulates into a fill.
func.func @three_taps(%a: tensor<1x7x7x2xf32>, %w: tensor<2x3x3x2xf32>, %c: tensor<1x5x5x2xf32>) -> tensor<1x5x5x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x7x7x2xf32>, tensor<2x3x3x2xf32>)
      outs(%c : tensor<1x5x5x2xf32>) -> tensor<1x5x5x2xf32>
  return %r : tensor<1x5x5x2xf32>
}
// CHECK-LABEL: @three_taps(
// CHECK-NOT: linalg.conv
// CHECK: %[[ZEROS:.*]] = linalg.fill
// CHECK: linalg.matmul {{.*}} outs(%[[ZEROS]] :
// CHECK: linalg.batch_matmul {{.*}}tensor<36x4x2xf32>
// CHECK: return

// -----

// Five taps take F(2, 5).
func.func @five_taps(%a: tensor<1x10x10x2xf32>, %w: tensor<2x5x5x2xf32>, %c: tensor<1x6x6x2xf32>) -> tensor<1x6x6x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x10x10x2xf32>, tensor<2x5x5x2xf32>)
      outs(%c : tensor<1x6x6x2xf32>) -> tensor<1x6x6x2xf32>
  return %r : tensor<1x6x6x2xf32>
}
// CHECK-LABEL: @five_taps(
// CHECK-NOT: linalg.conv
// CHECK: linalg.batch_matmul {{.*}}tensor<36x9x2xf32>
// CHECK: return

// -----

// Integers are left alone.
func.func @integers(%a: tensor<1x6x6x2xi32>, %w: tensor<2x3x3x2xi32>, %c: tensor<1x4x4x2xi32>) -> tensor<1x4x4x2xi32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x6x6x2xi32>, tensor<2x3x3x2xi32>)
      outs(%c : tensor<1x4x4x2xi32>) -> tensor<1x4x4x2xi32>
  return %r : tensor<1x4x4x2xi32>
}
// CHECK-LABEL: @integers(
// CHECK: linalg.conv_2d_nhwc_fhwc
// CHECK: return
