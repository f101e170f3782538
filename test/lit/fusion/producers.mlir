// RUN: tilewright-opt %s -transform-interpreter -split-input-file -verify-diagnostics | FileCheck %s
// RUN: %root/test/lit/fusion/Inputs/same-numbers.sh %s %t -transform-interpreter

// Each convolution computes the halo that the next one needs.
func.func @halos(%a: tensor<1x2x19xf32>, %w: tensor<3x2x3xf32>, %v: tensor<2x3x2xf32>) -> tensor<1x2x6xf32> {
  %z.value = arith.constant 1.5 : f32
  %z.empty = tensor.empty() : tensor<1x3x9xf32>
  %z = linalg.fill ins(%z.value : f32) outs(%z.empty : tensor<1x3x9xf32>) -> tensor<1x3x9xf32>
  %c = linalg.conv_1d_ncw_fcw {strides = dense<2> : tensor<1xi64>} ins(%a, %w : tensor<1x2x19xf32>, tensor<3x2x3xf32>)
      outs(%z : tensor<1x3x9xf32>) -> tensor<1x3x9xf32>
  %y.value = arith.constant 1.5 : f32
  %y.empty = tensor.empty() : tensor<1x2x6xf32>
  %y = linalg.fill ins(%y.value : f32) outs(%y.empty : tensor<1x2x6xf32>) -> tensor<1x2x6xf32>
  %r = linalg.conv_1d_ncw_fcw {dilations = dense<3> : tensor<1xi64>, root} ins(%c, %v : tensor<1x3x9xf32>, tensor<2x3x2xf32>)
      outs(%y : tensor<1x2x6xf32>) -> tensor<1x2x6xf32>
  return %r : tensor<1x2x6xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [0, 0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @halos(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.fill
// CHECK: linalg.conv_1d
// CHECK: linalg.fill
// CHECK: linalg.conv_1d
// CHECK-NOT: linalg.
// CHECK: return

// -----

// Some tiles lie wholly in the padding, where the producer does not run.
func.func @only_padding(%a: tensor<4x3xf32>) -> tensor<16x9xf32> {
  %p.empty = tensor.empty() : tensor<4x3xf32>
  %p = linalg.tanh ins(%a : tensor<4x3xf32>) outs(%p.empty : tensor<4x3xf32>) -> tensor<4x3xf32>
  %q.value = arith.constant 2.5 : f32
  %q = tensor.pad %p low[7, 0] high[5, 6] {
  ^bb0(%i: index, %j: index):
    tensor.yield %q.value : f32
  } : tensor<4x3xf32> to tensor<16x9xf32>
  %r.empty = tensor.empty() : tensor<16x9xf32>
  %r = linalg.abs {root} ins(%q : tensor<16x9xf32>)
      outs(%r.empty : tensor<16x9xf32>) -> tensor<16x9xf32>
  return %r : tensor<16x9xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [3, 2] {use_forall}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @only_padding(
// CHECK-NOT: linalg.
// CHECK: scf.forall
// CHECK: scf.if
// CHECK: tensor.generate
// CHECK: else
// CHECK: linalg.tanh
// CHECK: tensor.pad
// CHECK: linalg.abs
// CHECK: return

// -----

// The padding sees its position in the whole tensor.
func.func @padding_by_position(%a: tensor<5x2xf32>) -> tensor<8x7xf32> {
  %p.empty = tensor.empty() : tensor<5x2xf32>
  %p = linalg.tanh ins(%a : tensor<5x2xf32>) outs(%p.empty : tensor<5x2xf32>) -> tensor<5x2xf32>
  %r = tensor.pad %p low[1, 4] high[2, 1] {
  ^bb0(%i: index, %j: index):
    %at = arith.muli %i, %j : index
    %int = arith.index_cast %at : index to i32
    %real = arith.sitofp %int : i32 to f32
    tensor.yield %real : f32
  } {root} : tensor<5x2xf32> to tensor<8x7xf32>
  return %r : tensor<8x7xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [3, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @padding_by_position(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: tensor.pad
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A pack that pads, and swaps both its outer and its inner dimensions.
func.func @pack(%a: tensor<11x7xf32>) -> tensor<4x4x2x3xf32> {
  %p.empty = tensor.empty() : tensor<11x7xf32>
  %p = linalg.tanh ins(%a : tensor<11x7xf32>)
      outs(%p.empty : tensor<11x7xf32>) -> tensor<11x7xf32>
  %v = arith.constant 3.0 : f32
  %e = tensor.empty() : tensor<4x4x2x3xf32>
  %q = linalg.pack %p padding_value(%v : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0]
      inner_tiles = [2, 3] into %e : tensor<11x7xf32> -> tensor<4x4x2x3xf32>
  %r.empty = tensor.empty() : tensor<4x4x2x3xf32>
  %r = linalg.abs {root} ins(%q : tensor<4x4x2x3xf32>)
      outs(%r.empty : tensor<4x4x2x3xf32>) -> tensor<4x4x2x3xf32>
  return %r : tensor<4x4x2x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:3 = transform.structured.fuse %root tile_sizes [3, 1, 0, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @pack(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.pack
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// The windows are as wide as a block, but do not start at one.
func.func @unpack(%a: tensor<4x5xf32>, %w: tensor<3xf32>, %c: tensor<17xf32>) -> tensor<17xf32> {
  %p.empty = tensor.empty() : tensor<4x5xf32>
  %p = linalg.tanh ins(%a : tensor<4x5xf32>) outs(%p.empty : tensor<4x5xf32>) -> tensor<4x5xf32>
  %e = tensor.empty() : tensor<19xf32>
  %q = linalg.unpack %p inner_dims_pos = [0] inner_tiles = [5] into %e : tensor<4x5xf32> -> tensor<19xf32>
  %r = linalg.conv_1d {root} ins(%q, %w : tensor<19xf32>, tensor<3xf32>)
      outs(%c : tensor<17xf32>) -> tensor<17xf32>
  return %r : tensor<17xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @unpack(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.unpack
// CHECK: linalg.conv_1d
// CHECK-NOT: linalg.
// CHECK: return

// -----

// Tiles that cut across the rows of both reshapes.
func.func @reshapes(%a: tensor<4x3x5xf32>) -> tensor<10x6xf32> {
  %p.empty = tensor.empty() : tensor<4x3x5xf32>
  %p = linalg.tanh ins(%a : tensor<4x3x5xf32>)
      outs(%p.empty : tensor<4x3x5xf32>) -> tensor<4x3x5xf32>
  %flat = tensor.collapse_shape %p [[0, 1, 2]] : tensor<4x3x5xf32> into tensor<60xf32>
  %q = tensor.expand_shape %flat [[0, 1]] output_shape [10, 6] : tensor<60xf32> into tensor<10x6xf32>
  %r.empty = tensor.empty() : tensor<10x6xf32>
  %r = linalg.abs {root} ins(%q : tensor<10x6xf32>)
      outs(%r.empty : tensor<10x6xf32>) -> tensor<10x6xf32>
  return %r : tensor<10x6xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [3, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @reshapes(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: tensor.collapse_shape
// CHECK: tensor.expand_shape
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A strided slice that drops a dimension.
func.func @slice(%a: tensor<9x4x8xf32>) -> tensor<4x7xf32> {
  %p.empty = tensor.empty() : tensor<9x4x8xf32>
  %p = linalg.tanh ins(%a : tensor<9x4x8xf32>)
      outs(%p.empty : tensor<9x4x8xf32>) -> tensor<9x4x8xf32>
  %q = tensor.extract_slice %p[1, 2, 0] [4, 1, 7] [2, 1, 1] : tensor<9x4x8xf32> to tensor<4x7xf32>
  %r.empty = tensor.empty() : tensor<4x7xf32>
  %r = linalg.abs {root} ins(%q : tensor<4x7xf32>)
      outs(%r.empty : tensor<4x7xf32>) -> tensor<4x7xf32>
  return %r : tensor<4x7xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [3, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @slice(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// Each piece runs only for the tiles that meet it.
func.func @concat(%a: tensor<3x5xf32>, %b: tensor<3x6xf32>) -> tensor<3x11xf32> {
  %p.empty = tensor.empty() : tensor<3x5xf32>
  %p = linalg.tanh ins(%a : tensor<3x5xf32>) outs(%p.empty : tensor<3x5xf32>) -> tensor<3x5xf32>
  %n.empty = tensor.empty() : tensor<3x6xf32>
  %n = linalg.negf ins(%b : tensor<3x6xf32>) outs(%n.empty : tensor<3x6xf32>) -> tensor<3x6xf32>
  %q = tensor.concat dim(1) %p, %n : (tensor<3x5xf32>, tensor<3x6xf32>) -> tensor<3x11xf32>
  %r.empty = tensor.empty() : tensor<3x11xf32>
  %r = linalg.abs {root} ins(%q : tensor<3x11xf32>)
      outs(%r.empty : tensor<3x11xf32>) -> tensor<3x11xf32>
  return %r : tensor<3x11xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [2, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @concat(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: scf.if
// CHECK: linalg.tanh
// CHECK: scf.if
// CHECK: linalg.negf
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A tile of a softmax takes whole rows.
func.func @softmax(%a: tensor<7x9xf32>) -> tensor<7x9xf32> {
  %p.empty = tensor.empty() : tensor<7x9xf32>
  %p = linalg.tanh ins(%a : tensor<7x9xf32>) outs(%p.empty : tensor<7x9xf32>) -> tensor<7x9xf32>
  %q.empty = tensor.empty() : tensor<7x9xf32>
  %q = linalg.softmax dimension(0) ins(%p : tensor<7x9xf32>)
      outs(%q.empty : tensor<7x9xf32>) -> tensor<7x9xf32>
  %r.empty = tensor.empty() : tensor<7x9xf32>
  %r = linalg.abs {root} ins(%q : tensor<7x9xf32>)
      outs(%r.empty : tensor<7x9xf32>) -> tensor<7x9xf32>
  return %r : tensor<7x9xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [2, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @softmax(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.softmax dimension(0) ins({{.*}} : tensor<7x3xf32>)
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A running sum must not restart in each tile.
func.func @running_sum(%a: tensor<7x4xf32>) -> tensor<7x4xf32> {
  %z.value = arith.constant 1.5 : f32
  %z.empty = tensor.empty() : tensor<4xf32>
  %z = linalg.fill ins(%z.value : f32) outs(%z.empty : tensor<4xf32>) -> tensor<4xf32>
  %scan.empty = tensor.empty() : tensor<7x4xf32>
  %scan, %total = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>],
      iterator_types = ["reduction", "parallel"]}
      ins(%a : tensor<7x4xf32>) outs(%scan.empty, %z : tensor<7x4xf32>, tensor<4xf32>) {
  ^bb0(%x: f32, %old: f32, %other: f32):
    %sum = arith.addf %x, %other : f32
    linalg.yield %sum, %sum : f32, f32
  } -> (tensor<7x4xf32>, tensor<4xf32>)
  %r.empty = tensor.empty() : tensor<7x4xf32>
  %r = linalg.abs {root} ins(%scan : tensor<7x4xf32>)
      outs(%r.empty : tensor<7x4xf32>) -> tensor<7x4xf32>
  return %r : tensor<7x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [3, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @running_sum(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.fill
// CHECK: linalg.generic {{.*}}tensor<7x2xf32>
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A scatter leaves elements as they were, so it has no tile of its own.
func.func @scatter(%a: tensor<3xf32>, %b: tensor<10xf32>) -> tensor<10xf32> {
  // expected-remark @below {{stays outside the loops: it does not write each element}}
  %q = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (3 * i + 1)>],
      iterator_types = ["parallel"]}
      ins(%a : tensor<3xf32>) outs(%b : tensor<10xf32>) {
  ^bb0(%x: f32, %old: f32):
    %sum = arith.addf %x, %old : f32
    linalg.yield %sum : f32
  } -> tensor<10xf32>
  %r.empty = tensor.empty() : tensor<10xf32>
  %r = linalg.abs {root} ins(%q : tensor<10xf32>)
      outs(%r.empty : tensor<10xf32>) -> tensor<10xf32>
  return %r : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @scatter(
// CHECK: linalg.generic
// CHECK: scf.for
// CHECK-NOT: linalg.generic
// CHECK: linalg.abs
// CHECK: return

// -----

// Every use of the producer shares one tile.
func.func @diamond(%a: tensor<6x6xf32>) -> tensor<6x6xf32> {
  %p.empty = tensor.empty() : tensor<6x6xf32>
  %p = linalg.tanh ins(%a : tensor<6x6xf32>) outs(%p.empty : tensor<6x6xf32>) -> tensor<6x6xf32>
  %b.empty = tensor.empty() : tensor<6x6xf32>
  %b = linalg.negf ins(%p : tensor<6x6xf32>) outs(%b.empty : tensor<6x6xf32>) -> tensor<6x6xf32>
  %c.empty = tensor.empty() : tensor<6x6xf32>
  %c = linalg.exp ins(%p : tensor<6x6xf32>) outs(%c.empty : tensor<6x6xf32>) -> tensor<6x6xf32>
  %d.empty = tensor.empty() : tensor<6x6xf32>
  %d = linalg.mul ins(%b, %c : tensor<6x6xf32>, tensor<6x6xf32>)
      outs(%d.empty : tensor<6x6xf32>) -> tensor<6x6xf32>
  %r.empty = tensor.empty() : tensor<6x6xf32>
  %r = linalg.sub {root} ins(%d, %p : tensor<6x6xf32>, tensor<6x6xf32>)
      outs(%r.empty : tensor<6x6xf32>) -> tensor<6x6xf32>
  return %r : tensor<6x6xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @diamond(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK-NOT: linalg.tanh
// CHECK: linalg.sub
// CHECK-NOT: linalg.
// CHECK: return

// -----

// One value is both factors and the init.
func.func @three_roles(%a: tensor<5x5xf32>) -> tensor<5x5xf32> {
  %p.empty = tensor.empty() : tensor<5x5xf32>
  %p = linalg.tanh ins(%a : tensor<5x5xf32>) outs(%p.empty : tensor<5x5xf32>) -> tensor<5x5xf32>
  %r = linalg.matmul {root} ins(%p, %p : tensor<5x5xf32>, tensor<5x5xf32>)
      outs(%p : tensor<5x5xf32>) -> tensor<5x5xf32>
  return %r : tensor<5x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [2, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @three_roles(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.tanh
// CHECK: linalg.matmul
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A loop with no trips, and a whole dimension with no elements.
func.func @no_elements(%a: tensor<0x4x0xf32>) -> tensor<0x4x0xf32> {
  %p.empty = tensor.empty() : tensor<0x4x0xf32>
  %p = linalg.tanh ins(%a : tensor<0x4x0xf32>)
      outs(%p.empty : tensor<0x4x0xf32>) -> tensor<0x4x0xf32>
  %r.empty = tensor.empty() : tensor<0x4x0xf32>
  %r = linalg.abs {root} ins(%p : tensor<0x4x0xf32>)
      outs(%r.empty : tensor<0x4x0xf32>) -> tensor<0x4x0xf32>
  return %r : tensor<0x4x0xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [2, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @no_elements(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A producer that is needed afterwards comes out of the loops.
func.func @yielded(%a: tensor<7x5xf32>) -> (tensor<7x5xf32>, tensor<7x5xf32>) {
  %p.empty = tensor.empty() : tensor<7x5xf32>
  %p = linalg.tanh ins(%a : tensor<7x5xf32>) outs(%p.empty : tensor<7x5xf32>) -> tensor<7x5xf32>
  %r.empty = tensor.empty() : tensor<7x5xf32>
  %r = linalg.abs {root} ins(%p : tensor<7x5xf32>)
      outs(%r.empty : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %r, %p : tensor<7x5xf32>, tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [3, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @yielded(
// CHECK-NOT: linalg.
// CHECK: :2 = scf.for
// CHECK: linalg.tanh
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// The loops see only part of it, so the original has to stay.
func.func @partly_seen(%a: tensor<9xf32>) -> (tensor<6xf32>, tensor<9xf32>) {
  %p.empty = tensor.empty() : tensor<9xf32>
  %p = linalg.tanh ins(%a : tensor<9xf32>) outs(%p.empty : tensor<9xf32>) -> tensor<9xf32>
  %r.empty = tensor.empty() : tensor<6xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i + 2)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%p : tensor<9xf32>) outs(%r.empty : tensor<6xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  } -> tensor<6xf32>
  return %r, %p : tensor<6xf32>, tensor<9xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @partly_seen(
// CHECK: linalg.tanh
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.generic
// CHECK: return

// -----

// Nothing of the originals is left when extents are dynamic.
func.func private @dynamic(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %p = linalg.tanh ins(%a : tensor<?x?xf32>) outs(%a : tensor<?x?xf32>) -> tensor<?x?xf32>
  %q = linalg.matmul ins(%p, %b : tensor<?x?xf32>, tensor<?x?xf32>)
      outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  %r.value = arith.constant 2.5 : f32
  %r = tensor.pad %q low[2, 0] high[1, 3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %r.value : f32
  } {root} : tensor<?x?xf32> to tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}
func.func @main(%a: tensor<7x3xf32>, %b: tensor<3x5xf32>, %c: tensor<7x5xf32>) -> tensor<?x?xf32> {
  %a.any = tensor.cast %a : tensor<7x3xf32> to tensor<?x?xf32>
  %b.any = tensor.cast %b : tensor<3x5xf32> to tensor<?x?xf32>
  %c.any = tensor.cast %c : tensor<7x5xf32> to tensor<?x?xf32>
  %r = call @dynamic(%a.any, %b.any, %c.any)
    : (tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xf32>) -> (tensor<?x?xf32>)
  return %r : tensor<?x?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3] {apply_cleanup}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @dynamic(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.matmul
// CHECK: tensor.pad
// CHECK-NOT: linalg.
// CHECK: return
