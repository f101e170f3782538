// RUN: tilewright-opt %s -transform-interpreter -split-input-file -verify-diagnostics | FileCheck %s
// RUN: %root/test/lit/fusion/Inputs/same-numbers.sh %s %t -transform-interpreter

// An init runs once, however the reduction is split.
func.func @bias(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %bias: tensor<7xf32>) -> tensor<7x5xf32> {
  %z = tensor.empty() : tensor<7x5xf32>
  // expected-remark @below {{stays outside the loops: it initialises a reduction}}
  %i = linalg.broadcast ins(%bias : tensor<7xf32>) outs(%z : tensor<7x5xf32>) dimensions = [1]
  %p = linalg.tanh ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %r = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%i : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %r : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:3 = transform.structured.fuse %root tile_sizes [3, 2, 4] interchange [2, 0, 1]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @bias(
// CHECK: linalg.broadcast
// CHECK: scf.for
// CHECK-NOT: linalg.broadcast
// CHECK: linalg.tanh
// CHECK: linalg.matmul
// CHECK: return

// -----

// With nothing to add, the result is the init.
func.func @empty_reduction(%a: tensor<7x0xf32>, %b: tensor<0x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %v = arith.constant 4.0 : f32
  // expected-remark @below {{stays outside the loops: it initialises a reduction}}
  %z = linalg.fill ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %r = linalg.matmul {root} ins(%a, %b : tensor<7x0xf32>, tensor<0x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %r : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [0, 2, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @empty_reduction(
// CHECK: linalg.fill
// CHECK: scf.for
// CHECK: linalg.matmul
// CHECK: return

// -----

// Two levels put the init in the outer loops and the sum inside them.
func.func @two_levels(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %z.value = arith.constant 1.5 : f32
  %z = linalg.fill ins(%z.value : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %r = linalg.matmul {root} ins(%a, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %r : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %inner, %k = transform.structured.tile_using_for %root.tile tile_sizes [0, 0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @two_levels(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: scf.for
// CHECK: linalg.fill
// CHECK: scf.for
// CHECK: linalg.matmul
// CHECK-NOT: linalg.
// CHECK: return

// -----

// An argmax records positions in the whole row.
func.func @argmax(%a: tensor<5x11xf32>, %low: tensor<5xf32>, %none: tensor<5xi32>) -> (tensor<5xf32>, tensor<5xi32>) {
  %m, %r = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%a : tensor<5x11xf32>) outs(%low, %none : tensor<5xf32>, tensor<5xi32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32, %other: i32):
    %at = linalg.index 1 : index
    %int = arith.index_cast %at : index to i32
    %wins = arith.cmpf ogt, %x, %old : f32
    %best = arith.select %wins, %x, %old : f32
    %where = arith.select %wins, %int, %other : i32
    linalg.yield %best, %where : f32, i32
  } -> (tensor<5xf32>, tensor<5xi32>)
  return %m, %r : tensor<5xf32>, tensor<5xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.tile_using_for %root tile_sizes [2, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @argmax(
// CHECK: scf.for
// CHECK: scf.for
// CHECK: linalg.index 1
// CHECK: return

// -----

// A recurrence may be split where that keeps its order.
func.func @recurrence(%a: tensor<5x4xf32>, %b: tensor<1xf32>) -> tensor<1xf32> {
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (0)>],
      iterator_types = ["reduction", "reduction"]}
      ins(%a : tensor<5x4xf32>) outs(%b : tensor<1xf32>) attrs = {root} {
  ^bb0(%x: f32, %old: f32):
    %half = arith.constant 0.5 : f32
    %less = arith.mulf %old, %half : f32
    %sum = arith.addf %less, %x : f32
    linalg.yield %sum : f32
  } -> tensor<1xf32>
  return %r : tensor<1xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.tile_using_for %root tile_sizes [1, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @recurrence(
// CHECK: scf.for
// CHECK: scf.for
// CHECK: linalg.generic
// CHECK: return
