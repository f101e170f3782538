// RUN: tilewright-opt %s -transform-interpreter -split-input-file -verify-diagnostics | FileCheck %s
// RUN: %root/test/lit/fusion/Inputs/same-numbers.sh %s %t -transform-interpreter

// No extent divides, and the init is kept.
func.func @ragged(%a: tensor<2x9x12x3xf32>, %w: tensor<2x3x3x3xf32>, %c: tensor<2x7x10x2xf32>) -> tensor<2x7x10x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<2x9x12x3xf32>, tensor<2x3x3x3xf32>)
      outs(%c : tensor<2x7x10x2xf32>) -> tensor<2x7x10x2xf32>
  return %r : tensor<2x7x10x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @ragged(
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// The transforms are tiled by sizes that do not divide.
func.func @ragged_tiles(%a: tensor<2x12x8x3xf32>, %w: tensor<3x3x3x3xf32>, %c: tensor<2x10x6x3xf32>) -> tensor<2x10x6x3xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<2x12x8x3xf32>, tensor<3x3x3x3xf32>)
      outs(%c : tensor<2x10x6x3xf32>) -> tensor<2x10x6x3xf32>
  return %r : tensor<2x10x6x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 0 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %input = transform.structured.match ops{["linalg.winograd_input_transform"]} in %module : (!transform.any_op) -> !transform.any_op
    %input.tile, %input.loops:4 = transform.structured.tile_using_for %input tile_sizes [0, 0, 2, 2, 1, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    %output = transform.structured.match ops{["linalg.winograd_output_transform"]} in %module : (!transform.any_op) -> !transform.any_op
    %output.tile, %output.loops:4 = transform.structured.tile_using_for %output tile_sizes [0, 0, 2, 2, 1, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    %filter = transform.structured.match ops{["linalg.winograd_filter_transform"]} in %module : (!transform.any_op) -> !transform.any_op
    %filter.tile, %filter.loops:2 = transform.structured.tile_using_for %filter tile_sizes [2, 0, 0, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @ragged_tiles(
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// F(2, 5), on an image that is larger than the windows need.
func.func @five_taps(%a: tensor<1x12x9x2xf32>, %w: tensor<2x5x5x2xf32>, %c: tensor<1x5x4x2xf32>) -> tensor<1x5x4x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x12x9x2xf32>, tensor<2x5x5x2xf32>)
      outs(%c : tensor<1x5x4x2xf32>) -> tensor<1x5x4x2xf32>
  return %r : tensor<1x5x4x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 2 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @five_taps(
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// A 1x3 filter, with ragged tiles of the rows that it does not transform.
func.func @one_row(%a: tensor<1x5x9x2xf32>, %w: tensor<2x1x3x2xf32>, %c: tensor<1x5x7x2xf32>) -> tensor<1x5x7x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x5x9x2xf32>, tensor<2x1x3x2xf32>)
      outs(%c : tensor<1x5x7x2xf32>) -> tensor<1x5x7x2xf32>
  return %r : tensor<1x5x7x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %input = transform.structured.match ops{["linalg.winograd_input_transform"]} in %module : (!transform.any_op) -> !transform.any_op
    %input.tile, %input.loops:2 = transform.structured.tile_using_for %input tile_sizes [0, 0, 2, 1]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %output = transform.structured.match ops{["linalg.winograd_output_transform"]} in %module : (!transform.any_op) -> !transform.any_op
    %output.tile, %output.loops:2 = transform.structured.tile_using_for %output tile_sizes [0, 0, 2, 1]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @one_row(
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// The same for 3x1.
func.func @one_column(%a: tensor<1x9x5x2xf32>, %w: tensor<2x3x1x2xf32>, %c: tensor<1x7x5x2xf32>) -> tensor<1x7x5x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x9x5x2xf32>, tensor<2x3x1x2xf32>)
      outs(%c : tensor<1x7x5x2xf32>) -> tensor<1x7x5x2xf32>
  return %r : tensor<1x7x5x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 0 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %input = transform.structured.match ops{["linalg.winograd_input_transform"]} in %module : (!transform.any_op) -> !transform.any_op
    %input.tile, %input.loops:2 = transform.structured.tile_using_for %input tile_sizes [0, 0, 3, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %output = transform.structured.match ops{["linalg.winograd_output_transform"]} in %module : (!transform.any_op) -> !transform.any_op
    %output.tile, %output.loops:2 = transform.structured.tile_using_for %output tile_sizes [0, 0, 3, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @one_column(
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// Channels first.
func.func @nchw(%a: tensor<2x3x7x8xf32>, %w: tensor<4x3x3x3xf32>, %c: tensor<2x4x5x6xf32>) -> tensor<2x4x5x6xf32> {
  %r = linalg.conv_2d_nchw_fchw {root} ins(%a, %w : tensor<2x3x7x8xf32>, tensor<4x3x3x3xf32>)
      outs(%c : tensor<2x4x5x6xf32>) -> tensor<2x4x5x6xf32>
  return %r : tensor<2x4x5x6xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @nchw(
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// Filters last.
func.func @hwcf(%a: tensor<1x7x8x3xf32>, %w: tensor<3x3x3x4xf32>, %c: tensor<1x5x6x4xf32>) -> tensor<1x5x6x4xf32> {
  %r = linalg.conv_2d_nhwc_hwcf {root} ins(%a, %w : tensor<1x7x8x3xf32>, tensor<3x3x3x4xf32>)
      outs(%c : tensor<1x5x6x4xf32>) -> tensor<1x5x6x4xf32>
  return %r : tensor<1x5x6x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 0 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @hwcf(
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// One spatial dimension.
func.func @nwc(%a: tensor<2x11x3xf32>, %w: tensor<3x3x4xf32>, %c: tensor<2x9x4xf32>) -> tensor<2x9x4xf32> {
  %r = linalg.conv_1d_nwc_wcf {root} ins(%a, %w : tensor<2x11x3xf32>, tensor<3x3x4xf32>)
      outs(%c : tensor<2x9x4xf32>) -> tensor<2x9x4xf32>
  return %r : tensor<2x9x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @nwc(
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// The matrices are rounded to f64, not by way of f32.
func.func @double(%a: tensor<1x7x7x4xf64>, %w: tensor<2x3x3x4xf64>, %c: tensor<1x5x5x2xf64>) -> tensor<1x5x5x2xf64> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x7x7x4xf64>, tensor<2x3x3x4xf64>)
      outs(%c : tensor<1x5x5x2xf64>) -> tensor<1x5x5x2xf64>
  return %r : tensor<1x5x5x2xf64>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @double(
// CHECK: -0.33333333333333331
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// Half-precision operands are transformed in f32.
func.func @half(%a: tensor<1x6x6x4xf16>, %w: tensor<2x3x3x4xf16>, %c: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x6x6x4xf16>, tensor<2x3x3x4xf16>)
      outs(%c : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %r : tensor<1x4x4x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @half(
// CHECK: winograd_filter_transform {{.*}}xf32>
// CHECK: winograd_input_transform {{.*}}xf32>
// CHECK: return

// -----

// The batch and the image are dynamic.
func.func private @dynamic(%a: tensor<?x?x?x3xf32>, %w: tensor<2x3x3x3xf32>, %c: tensor<?x?x?x2xf32>) -> tensor<?x?x?x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<?x?x?x3xf32>, tensor<2x3x3x3xf32>)
      outs(%c : tensor<?x?x?x2xf32>) -> tensor<?x?x?x2xf32>
  return %r : tensor<?x?x?x2xf32>
}
func.func @main(%a: tensor<2x8x11x3xf32>, %w: tensor<2x3x3x3xf32>, %c: tensor<2x6x9x2xf32>) -> tensor<?x?x?x2xf32> {
  %a.any = tensor.cast %a : tensor<2x8x11x3xf32> to tensor<?x?x?x3xf32>
  %c.any = tensor.cast %c : tensor<2x6x9x2xf32> to tensor<?x?x?x2xf32>
  %r = call @dynamic(%a.any, %w, %c.any)
    : (tensor<?x?x?x3xf32>, tensor<2x3x3x3xf32>, tensor<?x?x?x2xf32>) -> (tensor<?x?x?x2xf32>)
  return %r : tensor<?x?x?x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %transforms = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %nests = transform.structured.decompose_winograd_op %transforms
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @dynamic(
// CHECK-NOT: linalg.conv
// CHECK-NOT: linalg.winograd
// CHECK: linalg.batch_matmul
// CHECK-NOT: linalg.winograd
// CHECK: return

// -----

// The whole layer is fused over tiles, with its fill.
func.func @fused(%a: tensor<1x14x10x3xf32>, %w: tensor<2x3x3x3xf32>) -> tensor<1x12x8x2xf32> {
  %z.value = arith.constant 1.5 : f32
  %z.empty = tensor.empty() : tensor<1x12x8x2xf32>
  %z = linalg.fill ins(%z.value : f32)
      outs(%z.empty : tensor<1x12x8x2xf32>) -> tensor<1x12x8x2xf32>
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x14x10x3xf32>, tensor<2x3x3x3xf32>)
      outs(%z : tensor<1x12x8x2xf32>) -> tensor<1x12x8x2xf32>
  return %r : tensor<1x12x8x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %output = transform.structured.match ops{["linalg.winograd_output_transform"]} in %module : (!transform.any_op) -> !transform.any_op
    %output.tile, %output.loops:2 = transform.structured.fuse %output tile_sizes [0, 0, 2, 1]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @fused(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: winograd_input_transform
// CHECK: linalg.batch_matmul
// CHECK: linalg.fill
// CHECK: winograd_output_transform
// CHECK-NOT: linalg.
// CHECK: return
