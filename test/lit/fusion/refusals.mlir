// RUN: tilewright-opt %s -transform-interpreter -split-input-file -verify-diagnostics=only-expected

// A loop with a negative step would never end.
func.func @negative(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %p = linalg.tanh {input} ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %v = arith.constant 1.5 : f32
  %z = linalg.fill {init} ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %m = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %m : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{the tile size, -3, is negative}}
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [2, -3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// There is no fourth loop.
func.func @extra_size(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %p = linalg.tanh {input} ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %v = arith.constant 1.5 : f32
  %z = linalg.fill {init} ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %m = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %m : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{it has only 3 loops}}
    %root.tile, %root.loops:4 = transform.structured.fuse %root tile_sizes [2, 2, 2, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// Threads would race on the sums.
func.func @parallel_reduction(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %p = linalg.tanh {input} ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %v = arith.constant 1.5 : f32
  %z = linalg.fill {init} ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %m = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %m : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{its tiles update the same output elements}}
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [0, 0, 2] {use_forall}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// The fill would wipe the partial sums.
func.func @init_into_reduction(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %p = linalg.tanh {input} ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %v = arith.constant 1.5 : f32
  %z = linalg.fill {init} ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %m = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %m : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.tile_using_for %root tile_sizes [0, 0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %init = transform.structured.match attributes {init} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{may update on more than one trip}}
    %init.tile, %init.loop = transform.structured.fuse_into_containing_op %init into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// The consumer would see partial sums.
func.func @consumer_into_reduction(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %p = linalg.tanh {input} ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %v = arith.constant 1.5 : f32
  %z = linalg.fill {init} ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %m = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  %r = linalg.exp {after} ins(%m : tensor<7x5xf32>) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %r : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.tile_using_for %root tile_sizes [0, 0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %after = transform.structured.match attributes {after} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{no tile of its operand is finished}}
    %after.tile, %after.loop = transform.structured.fuse_into_containing_op %after into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// A row spans several tiles.
func.func @consumer_of_rows(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %p = linalg.tanh {input} ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %v = arith.constant 1.5 : f32
  %z = linalg.fill {init} ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %m = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  %r = linalg.softmax {after} dimension(1) ins(%m : tensor<7x5xf32>)
      outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %r : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.tile_using_for %root tile_sizes [2, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %after = transform.structured.match attributes {after} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{needs more than one tile of the loop}}
    %after.tile, %after.loop = transform.structured.fuse_into_containing_op %after into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// Each piece would be normalised alone.
func.func @softmax_axis(%a: tensor<4x9xf32>) -> tensor<4x9xf32> {
  %r = linalg.softmax {root} dimension(1) ins(%a : tensor<4x9xf32>)
      outs(%a : tensor<4x9xf32>) -> tensor<4x9xf32>
  return %r : tensor<4x9xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{it is the one being normalised}}
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [2, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// Columns would be visited before the row is done.
func.func @recurrence(%a: tensor<5x4xf32>, %b: tensor<1xf32>) -> tensor<1xf32> {
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (0)>],
      iterator_types = ["reduction", "reduction"]}
      ins(%a : tensor<5x4xf32>) outs(%b : tensor<1xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    %next = arith.subf %x, %old : f32
    linalg.yield %next : f32
  } -> tensor<1xf32>
  return %r : tensor<1xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{depends on the order of its reduction loops}}
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [0, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// One tile would read what another has written.
func.func @transpose_in_place(%a: memref<6x6xf32>) {
  linalg.transpose ins(%a : memref<6x6xf32>)
      outs(%a : memref<6x6xf32>) permutation = [1, 0] {root}
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{operand 0 overlaps the output}}
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [2, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// The producer would move past a write to its input.
func.func @late_producer(%a: memref<6xf32>, %b: memref<6xf32>, %c: memref<6xf32>) {
  linalg.tanh {input} ins(%a : memref<6xf32>) outs(%b : memref<6xf32>)
  %z.value = arith.constant 1.5 : f32
  linalg.fill ins(%z.value : f32) outs(%a : memref<6xf32>)
  linalg.abs {root} ins(%b : memref<6xf32>) outs(%c : memref<6xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.tile_using_for %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %input = transform.structured.match attributes {input} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{may write its input before the loops start}}
    %input.tile, %input.loop = transform.structured.fuse_into_containing_op %input into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// Fractions cannot be held in integers.
func.func @integers(%a: tensor<1x6x6x2xi8>, %w: tensor<3x3x2x2xi8>, %c: tensor<1x4x4x2xi32>) -> tensor<1x4x4x2xi32> {
  %r = linalg.conv_2d_nhwc_hwcf {root} ins(%a, %w : tensor<1x6x6x2xi8>, tensor<3x3x2x2xi8>)
      outs(%c : tensor<1x4x4x2xi32>) -> tensor<1x4x4x2xi32>
  return %r : tensor<1x4x4x2xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{exact only on floats}}
    %result = transform.structured.winograd_conv2d %root {fmr = 0 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}

// -----

// Winograd needs neighbouring outputs to share inputs.
func.func @strided(%a: tensor<1x9x9x2xf32>, %w: tensor<2x3x3x2xf32>, %c: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {strides = dense<2> : tensor<2xi64>, root} ins(%a, %w : tensor<1x9x9x2xf32>, tensor<2x3x3x2xf32>)
      outs(%c : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %r : tensor<1x4x4x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{strides and dilations of 1}}
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}

// -----

// The filter does not fit the variant.
func.func @wrong_filter(%a: tensor<1x6x6x2xf32>, %w: tensor<2x3x3x2xf32>, %c: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x6x6x2xf32>, tensor<2x3x3x2xf32>)
      outs(%c : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %r : tensor<1x4x4x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{it needs a filter of 5x5}}
    %result = transform.structured.winograd_conv2d %root {fmr = 2 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    transform.yield
  }
}

// -----

// Every output needs all the points.
func.func @points(%a: tensor<1x6x6x2xf32>, %w: tensor<2x3x3x2xf32>, %c: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %r = linalg.conv_2d_nhwc_fhwc {root} ins(%a, %w : tensor<1x6x6x2xf32>, tensor<2x3x3x2xf32>)
      outs(%c : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %r : tensor<1x4x4x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %result = transform.structured.winograd_conv2d %root {fmr = 1 : i32}
      : (!transform.any_op) -> (!transform.any_op)
    %input = transform.structured.match ops{["linalg.winograd_input_transform"]} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{the transform mixes all of its elements}}
    %input.tile, %input.loops = transform.structured.tile_using_for %input tile_sizes [0, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// A later tile would read what this one overwrites.
func.func @transposing_consumer(%a: memref<6x6xf32>, %b: memref<6x6xf32>, %c: memref<6x6xf32>) {
  linalg.exp {root} ins(%a : memref<6x6xf32>) outs(%b : memref<6x6xf32>)
  linalg.transpose ins(%b : memref<6x6xf32>) outs(%a : memref<6x6xf32>) permutation = [1, 0] {consumer}
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %consumer = transform.structured.match attributes {consumer} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{in another tile}}
    %fused, %new = transform.structured.fuse_into_containing_op %consumer into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// The consumer would move above a write of its input.
func.func @written_between(%a: memref<6x6xf32>, %b: memref<6x6xf32>, %c: memref<6x6xf32>) {
  linalg.exp {root} ins(%a : memref<6x6xf32>) outs(%b : memref<6x6xf32>)
  linalg.negf ins(%a : memref<6x6xf32>) outs(%b : memref<6x6xf32>)
  linalg.tanh {consumer} ins(%b : memref<6x6xf32>) outs(%c : memref<6x6xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %consumer = transform.structured.match attributes {consumer} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{may write its input after the loop}}
    %fused, %new = transform.structured.fuse_into_containing_op %consumer into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// A block would be padded in the middle of the source.
func.func @short_blocks(%a: tensor<22xf32>, %to: tensor<8x3xf32>, %pad: f32) -> tensor<8x3xf32> {
  %t = linalg.tanh {root} ins(%a : tensor<22xf32>) outs(%a : tensor<22xf32>) -> tensor<22xf32>
  %p = linalg.pack %t padding_value(%pad : f32) inner_dims_pos = [0] inner_tiles = [3] into %to {consumer}
      : tensor<22xf32> -> tensor<8x3xf32>
  return %p : tensor<8x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %consumer = transform.structured.match attributes {consumer} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{not multiples of its inner tiles}}
    %fused, %new = transform.structured.fuse_into_containing_op %consumer into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// A recurrence has no partial results.
func.func @recurrence(%a: tensor<9xf32>, %c: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce ins(%a : tensor<9xf32>) outs(%c : tensor<f32>) dimensions = [0] {root} (%x: f32, %o: f32) {
    %p = arith.mulf %o, %x : f32
    %s = arith.addf %p, %x : f32
    linalg.yield %s : f32
  }
  return %r : tensor<f32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{output 0 is not a plain sum}}
    %r:4 = transform.structured.tile_reduction_using_for %root by tile_sizes = [3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// Nine elements do not make two equal parts.
func.func @uneven(%a: tensor<9xf32>, %c: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce ins(%a : tensor<9xf32>) outs(%c : tensor<f32>) dimensions = [0] {root} (%x: f32, %o: f32) {
    %s = arith.addf %o, %x : f32
    linalg.yield %s : f32
  }
  return %r : tensor<f32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{not known to be a positive multiple of 2}}
    %r:4 = transform.structured.split_reduction %root {split_factor = 2}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
