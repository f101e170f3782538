// A script's Winograd ops become one kernel, as the automatic rewrite's stages do.
// RUN: tilewright check %s --verify-each
// RUN: tilewright explain %s | FileCheck %s
// CHECK: winograd F_4_3
// CHECK: winograd_input_transform_0: tile
// CHECK-NEXT: batch_matmul_0: tile
// CHECK: winograd_output_transform_0: tile

func.func @main(%x: tensor<2x17x14x20xf32>, %w: tensor<24x3x3x20xf32>, %z: tensor<2x15x12x24xf32>) -> tensor<2x15x12x24xf32> {
  %r = linalg.conv_2d_nhwc_fhwc ins(%x, %w : tensor<2x17x14x20xf32>, tensor<24x3x3x20xf32>) outs(%z : tensor<2x15x12x24xf32>) -> tensor<2x15x12x24xf32>
  return %r : tensor<2x15x12x24xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %conv = transform.structured.match ops{["linalg.conv_2d_nhwc_fhwc"]} in %root : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %conv {fmr = 1 : i32} : (!transform.any_op) -> !transform.any_op
    %input = transform.structured.match ops{["linalg.winograd_input_transform"]} in %root : (!transform.any_op) -> !transform.any_op
    %loops = transform.structured.decompose_winograd_op %input : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
