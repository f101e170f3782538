// RUN: tilewright-opt %s -transform-interpreter -cse -split-input-file -verify-diagnostics | FileCheck %s
// RUN: %root/test/lit/fusion/Inputs/same-numbers.sh %s %t -transform-interpreter

// An input and the init join an scf.forall.
func.func @into_forall(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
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
    %root.tile, %root.loops = transform.structured.tile_using_forall %root tile_sizes [4, 0]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %input = transform.structured.match attributes {input} in %module : (!transform.any_op) -> !transform.any_op
    %input.tile, %input.loop = transform.structured.fuse_into_containing_op %input into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    %init = transform.structured.match attributes {init} in %module : (!transform.any_op) -> !transform.any_op
    %init.tile, %init.loop = transform.structured.fuse_into_containing_op %init into %input.loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @into_forall(
// CHECK-NOT: linalg.
// CHECK: scf.forall (%{{.*}}) in (2)
// CHECK: linalg.tanh
// CHECK: linalg.fill
// CHECK: linalg.matmul
// CHECK-NOT: linalg.
// CHECK: return

// -----

// The init is followed through a nest of loops.
func.func @into_nest(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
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
    %root.tile, %root.loops:2 = transform.structured.tile_using_for %root tile_sizes [4, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %init = transform.structured.match attributes {init} in %module : (!transform.any_op) -> !transform.any_op
    %init.tile, %init.loop = transform.structured.fuse_into_containing_op %init into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @into_nest(
// CHECK-NOT: linalg.fill
// CHECK: scf.for
// CHECK: scf.for
// CHECK: linalg.fill
// CHECK: linalg.matmul
// CHECK: return

// -----

// A producer that is needed afterwards becomes a result of the loop.
func.func @into_and_out(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> (tensor<7x5xf32>, tensor<7x9xf32>) {
  %p = linalg.tanh {input} ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %v = arith.constant 1.5 : f32
  %z = linalg.fill {init} ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %m = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %m, %p : tensor<7x5xf32>, tensor<7x9xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.tile_using_forall %root tile_sizes [3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %input = transform.structured.match attributes {input} in %module : (!transform.any_op) -> !transform.any_op
    %input.tile, %input.loop = transform.structured.fuse_into_containing_op %input into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @into_and_out(
// CHECK-NOT: linalg.tanh
// CHECK: :2 = scf.forall
// CHECK: linalg.tanh
// CHECK: linalg.matmul
// CHECK: return

// -----

// There are more threads than tiles, and a stride wider than the filter.
func.func @idle_threads(%a: tensor<1x2x13xf32>, %w: tensor<3x2x1xf32>, %c: tensor<1x3x5xf32>) -> tensor<1x3x5xf32> {
  %p = linalg.tanh {input} ins(%a : tensor<1x2x13xf32>)
      outs(%a : tensor<1x2x13xf32>) -> tensor<1x2x13xf32>
  %r = linalg.conv_1d_ncw_fcw {strides = dense<3> : tensor<1xi64>, root} ins(%p, %w : tensor<1x2x13xf32>, tensor<3x2x1xf32>)
      outs(%c : tensor<1x3x5xf32>) -> tensor<1x3x5xf32>
  return %r : tensor<1x3x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.tile_using_forall %root num_threads [0, 0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %input = transform.structured.match attributes {input} in %module : (!transform.any_op) -> !transform.any_op
    %input.tile, %input.loop = transform.structured.fuse_into_containing_op %input into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @idle_threads(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.conv_1d
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A consumer runs on each tile once its reduction has ended.
func.func @consumer(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %p = linalg.tanh {input} ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %v = arith.constant 1.5 : f32
  %z = linalg.fill {init} ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %m = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  %r.empty = tensor.empty() : tensor<7x5xf32>
  %r = linalg.exp {after} ins(%m : tensor<7x5xf32>)
      outs(%r.empty : tensor<7x5xf32>) -> tensor<7x5xf32>
  return %r : tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:3 = transform.structured.tile_using_for %root tile_sizes [4, 2, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    %after = transform.structured.match attributes {after} in %module : (!transform.any_op) -> !transform.any_op
    %after.tile, %after.loop = transform.structured.fuse_into_containing_op %after into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @consumer(
// CHECK: scf.for
// CHECK: scf.for
// CHECK: scf.for
// CHECK: linalg.matmul
// CHECK: scf.yield
// CHECK: linalg.exp
// CHECK: scf.yield
// CHECK: scf.yield
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A pack is a consumer too, where the tiles hold whole blocks.
func.func @packing_consumer(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> (tensor<4x5x2xf32>, tensor<7x5xf32>) {
  %p = linalg.tanh {input} ins(%a : tensor<7x9xf32>) outs(%a : tensor<7x9xf32>) -> tensor<7x9xf32>
  %v = arith.constant 1.5 : f32
  %z = linalg.fill {init} ins(%v : f32) outs(%c : tensor<7x5xf32>) -> tensor<7x5xf32>
  %m = linalg.matmul {root} ins(%p, %b : tensor<7x9xf32>, tensor<9x5xf32>)
      outs(%z : tensor<7x5xf32>) -> tensor<7x5xf32>
  %e = tensor.empty() : tensor<4x5x2xf32>
  %r = linalg.pack %m padding_value(%v : f32) inner_dims_pos = [0] inner_tiles = [2] into %e {after}
      : tensor<7x5xf32> -> tensor<4x5x2xf32>
  return %r, %m : tensor<4x5x2xf32>, tensor<7x5xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.tile_using_forall %root tile_sizes [4, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %after = transform.structured.match attributes {after} in %module : (!transform.any_op) -> !transform.any_op
    %after.tile, %after.loop = transform.structured.fuse_into_containing_op %after into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @packing_consumer(
// CHECK: scf.forall
// CHECK: linalg.matmul
// CHECK: linalg.pack
// CHECK: scf.forall.in_parallel
// CHECK-NOT: linalg.
// CHECK: return

// -----

// Sizes come from a parameter and from a value of the program.
func.func @computed_sizes(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
  %one = arith.constant 1 : index
  %two = arith.addi %one, %one {size} : index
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
    %three = transform.param.constant 3 : i64 -> !transform.param<i64>
    %size = transform.structured.match attributes {size} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loops:2 = transform.structured.fuse %root tile_sizes [%three, %size] interchange [1, 0]
      : (!transform.any_op, !transform.param<i64>, !transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @computed_sizes(
// CHECK: scf.for {{.*}} to %c5
// CHECK: scf.for {{.*}} to %c7{{.*}} step %c3
// CHECK: linalg.tanh
// CHECK: linalg.fill
// CHECK: linalg.matmul
// CHECK: return

// -----

// With no loops to make, the loop handle is empty.
func.func @no_loops(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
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
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [0, 0] {use_forall}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.annotate %root.loops "seen" : !transform.any_op
    transform.yield
  }
}
// CHECK-LABEL: @no_loops(
// CHECK-NOT: scf.
// CHECK: linalg.matmul
// CHECK-NOT: seen
// CHECK: return

// -----

// A refusal leaves the program as it was.
func.func @refused(%a: tensor<7x9xf32>, %b: tensor<9x5xf32>, %c: tensor<7x5xf32>) -> tensor<7x5xf32> {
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
    transform.sequence %root : !transform.any_op failures(suppress) {
    ^bb0(%op: !transform.any_op):
      %tile, %loop = transform.structured.fuse %op tile_sizes [2, 0, 3] {use_forall}
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    }
    transform.yield
  }
}
// CHECK-LABEL: @refused(
// CHECK-NOT: scf.
// CHECK: linalg.tanh
// CHECK: linalg.fill
// CHECK: linalg.matmul {root} ins({{.*}}tensor<7x9xf32>
// CHECK-NOT: scf.
// CHECK: return
