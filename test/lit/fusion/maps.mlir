// RUN: tilewright-opt %s -transform-interpreter -split-input-file -verify-diagnostics | FileCheck %s
// RUN: %root/test/lit/fusion/Inputs/same-numbers.sh %s %t -transform-interpreter

// A shift counts once.
func.func @shifted(%a: tensor<12xf32>) -> tensor<9xf32> {
  %p.empty = tensor.empty() : tensor<12xf32>
  %p = linalg.tanh ins(%a : tensor<12xf32>) outs(%p.empty : tensor<12xf32>) -> tensor<12xf32>
  %r.empty = tensor.empty() : tensor<9xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i + 3)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%p : tensor<12xf32>) outs(%r.empty : tensor<9xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    %at = linalg.index 0 : index
    %int = arith.index_cast %at : index to i32
    %real = arith.sitofp %int : i32 to f32
    %sum = arith.addf %x, %real : f32
    linalg.yield %sum : f32
  } -> tensor<9xf32>
  return %r : tensor<9xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @shifted(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.generic {{.*}}tensor<3xf32>
// CHECK: linalg.yield
// CHECK-NOT: linalg.
// CHECK: return

// -----

// Full tiles keep a reversed map.
func.func @reversed(%a: tensor<12xf32>) -> tensor<12xf32> {
  %p.empty = tensor.empty() : tensor<12xf32>
  %p = linalg.tanh ins(%a : tensor<12xf32>) outs(%p.empty : tensor<12xf32>) -> tensor<12xf32>
  %r.empty = tensor.empty() : tensor<12xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (11 - i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%p : tensor<12xf32>) outs(%r.empty : tensor<12xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    %at = linalg.index 0 : index
    %int = arith.index_cast %at : index to i32
    %real = arith.sitofp %int : i32 to f32
    %sum = arith.addf %x, %real : f32
    linalg.yield %sum : f32
  } -> tensor<12xf32>
  return %r : tensor<12xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @reversed(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.generic {{.*}}tensor<4xf32>
// CHECK-NOT: tensor.extract 
// CHECK: linalg.yield
// CHECK-NOT: linalg.
// CHECK: return

// -----

// In a ragged tile the index depends on the size, so the body reads.
func.func @reversed_ragged(%a: tensor<11xf32>) -> tensor<11xf32> {
  %p.empty = tensor.empty() : tensor<11xf32>
  %p = linalg.tanh ins(%a : tensor<11xf32>) outs(%p.empty : tensor<11xf32>) -> tensor<11xf32>
  %r.empty = tensor.empty() : tensor<11xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (10 - i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%p : tensor<11xf32>) outs(%r.empty : tensor<11xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    %at = linalg.index 0 : index
    %int = arith.index_cast %at : index to i32
    %real = arith.sitofp %int : i32 to f32
    %sum = arith.addf %x, %real : f32
    linalg.yield %sum : f32
  } -> tensor<11xf32>
  return %r : tensor<11xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @reversed_ragged(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.generic
// CHECK: tensor.extract %
// CHECK: linalg.yield
// CHECK-NOT: linalg.
// CHECK: return

// -----

// One loop runs up and the other down.
func.func @diagonals(%a: tensor<17xf32>) -> tensor<7x5xf32> {
  %p.empty = tensor.empty() : tensor<17xf32>
  %p = linalg.tanh ins(%a : tensor<17xf32>) outs(%p.empty : tensor<17xf32>) -> tensor<17xf32>
  %r.empty = tensor.empty() : tensor<7x5xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (2 * i - j + 4)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%p : tensor<17xf32>) outs(%r.empty : tensor<7x5xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    %at = linalg.index 0 : index
    %int = arith.index_cast %at : index to i32
    %real = arith.sitofp %int : i32 to f32
    %sum = arith.addf %x, %real : f32
    linalg.yield %sum : f32
  } -> tensor<7x5xf32>
  return %r : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [3, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @diagonals(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.generic
// CHECK: linalg.yield
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A tile may start inside a run of equal indices.
func.func @divided(%a: tensor<4xf32>) -> tensor<12xf32> {
  %p.empty = tensor.empty() : tensor<4xf32>
  %p = linalg.tanh ins(%a : tensor<4xf32>) outs(%p.empty : tensor<4xf32>) -> tensor<4xf32>
  %r.empty = tensor.empty() : tensor<12xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i floordiv 3)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%p : tensor<4xf32>) outs(%r.empty : tensor<12xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    %at = linalg.index 0 : index
    %int = arith.index_cast %at : index to i32
    %real = arith.sitofp %int : i32 to f32
    %sum = arith.addf %x, %real : f32
    linalg.yield %sum : f32
  } -> tensor<12xf32>
  return %r : tensor<12xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [5]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @divided(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.generic
// CHECK: tensor.extract %
// CHECK: linalg.yield
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A tile may wrap around.
func.func @wrapped(%a: tensor<5xf32>) -> tensor<13xf32> {
  %p.empty = tensor.empty() : tensor<5xf32>
  %p = linalg.tanh ins(%a : tensor<5xf32>) outs(%p.empty : tensor<5xf32>) -> tensor<5xf32>
  %r.empty = tensor.empty() : tensor<13xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> ((i + 1) mod 5)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%p : tensor<5xf32>) outs(%r.empty : tensor<13xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    %at = linalg.index 0 : index
    %int = arith.index_cast %at : index to i32
    %real = arith.sitofp %int : i32 to f32
    %sum = arith.addf %x, %real : f32
    linalg.yield %sum : f32
  } -> tensor<13xf32>
  return %r : tensor<13xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @wrapped(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.generic
// CHECK: tensor.extract %
// CHECK: linalg.yield
// CHECK-NOT: linalg.
// CHECK: return

// -----

// Tiles that are multiples of the divisor keep their maps.
func.func @aligned(%a: tensor<4x3xf32>) -> tensor<12xf32> {
  %p.empty = tensor.empty() : tensor<4x3xf32>
  %p = linalg.tanh ins(%a : tensor<4x3xf32>) outs(%p.empty : tensor<4x3xf32>) -> tensor<4x3xf32>
  %r.empty = tensor.empty() : tensor<12xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i floordiv 3, i mod 3)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%p : tensor<4x3xf32>) outs(%r.empty : tensor<12xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    %at = linalg.index 0 : index
    %int = arith.index_cast %at : index to i32
    %real = arith.sitofp %int : i32 to f32
    %sum = arith.addf %x, %real : f32
    linalg.yield %sum : f32
  } -> tensor<12xf32>
  return %r : tensor<12xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [6]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @aligned(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.generic {{.*}}tensor<2x3xf32>
// CHECK-NOT: tensor.extract 
// CHECK: linalg.yield
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A producer that writes backwards, in ragged tiles.
func.func @reversed_output(%a: tensor<10xf32>) -> tensor<10xf32> {
  %q.empty = tensor.empty() : tensor<10xf32>
  %q = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (9 - i)>],
      iterator_types = ["parallel"]}
      ins(%a : tensor<10xf32>) outs(%q.empty : tensor<10xf32>) {
  ^bb0(%x: f32, %old: f32):
    %at = linalg.index 0 : index
    %int = arith.index_cast %at : index to i32
    %real = arith.sitofp %int : i32 to f32
    %sum = arith.addf %x, %real : f32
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
// CHECK-LABEL: @reversed_output(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.generic
// CHECK: linalg.yield
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// The body of this named op counts its loops.
func.func @random(%a: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %low = arith.constant 0.0 : f64
  %high = arith.constant 1.0 : f64
  %seed = arith.constant 7 : i32
  %q = linalg.fill_rng_2d ins(%low, %high, %seed : f64, f64, i32)
      outs(%a : tensor<5x6xf32>) -> tensor<5x6xf32>
  %r.empty = tensor.empty() : tensor<5x6xf32>
  %r = linalg.abs {root} ins(%q : tensor<5x6xf32>)
      outs(%r.empty : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [2, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @random(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.generic
// CHECK: linalg.yield
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// The init holds the elements that a strided root skips.
func.func @strided_output(%a: tensor<5xf32>) -> tensor<11xf32> {
  %z.value = arith.constant 1.5 : f32
  %z.empty = tensor.empty() : tensor<11xf32>
  %z = linalg.fill ins(%z.value : f32) outs(%z.empty : tensor<11xf32>) -> tensor<11xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (2 * i + 1)>],
      iterator_types = ["parallel"]}
      ins(%a : tensor<5xf32>) outs(%z : tensor<11xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  } -> tensor<11xf32>
  return %r : tensor<11xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [2] {use_forall}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @strided_output(
// CHECK: linalg.fill
// CHECK: scf.forall
// CHECK: linalg.generic
// CHECK: return
