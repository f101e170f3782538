// RUN: tilewright-opt %s -transform-interpreter -split-input-file -verify-diagnostics | FileCheck %s
// RUN: %root/test/lit/fusion/Inputs/same-numbers.sh %s %t -transform-interpreter

// A chain with dynamic extents runs wholly inside the loops.
func.func private @chain(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %mid: memref<?x?xf32>, %out: memref<?x?xf32>) {
  %z.value = arith.constant 1.5 : f32
  linalg.fill ins(%z.value : f32) outs(%mid : memref<?x?xf32>)
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%mid : memref<?x?xf32>)
  linalg.abs {root} ins(%mid : memref<?x?xf32>) outs(%out : memref<?x?xf32>)
  return
}
func.func @main(%a: memref<9x5xf32>, %b: memref<5x7xf32>, %mid: memref<9x7xf32>, %out: memref<9x7xf32>) {
  %a.any = memref.cast %a : memref<9x5xf32> to memref<?x?xf32>
  %b.any = memref.cast %b : memref<5x7xf32> to memref<?x?xf32>
  %mid.any = memref.cast %mid : memref<9x7xf32> to memref<?x?xf32>
  %out.any = memref.cast %out : memref<9x7xf32> to memref<?x?xf32>
  call @chain(%a.any, %b.any, %mid.any, %out.any)
    : (memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>) -> ()
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @chain(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.fill
// CHECK: linalg.matmul
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// An accumulating producer runs once, in the loop that it depends on.
func.func @hoisted(%a: memref<9x5xf32>, %b: memref<5x5xf32>, %mid: memref<9x5xf32>, %c: memref<5x7xf32>, %out: memref<9x7xf32>) {
  linalg.matmul ins(%a, %b : memref<9x5xf32>, memref<5x5xf32>) outs(%mid : memref<9x5xf32>)
  %z.value = arith.constant 1.5 : f32
  linalg.fill ins(%z.value : f32) outs(%out : memref<9x7xf32>)
  linalg.matmul {root} ins(%mid, %c : memref<9x5xf32>, memref<5x7xf32>)
      outs(%out : memref<9x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @hoisted(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.matmul
// CHECK: scf.for
// CHECK: linalg.fill
// CHECK: linalg.matmul
// CHECK-NOT: linalg.
// CHECK: return

// -----

// With the loops the other way round it would accumulate repeatedly.
func.func @repeated(%a: memref<9x5xf32>, %b: memref<5x5xf32>, %mid: memref<9x5xf32>, %c: memref<5x7xf32>, %out: memref<9x7xf32>) {
  // expected-remark @below {{stays outside the loops: it would update the same elements}}
  linalg.matmul ins(%a, %b : memref<9x5xf32>, memref<5x5xf32>) outs(%mid : memref<9x5xf32>)
  linalg.matmul {root} ins(%mid, %c : memref<9x5xf32>, memref<5x7xf32>)
      outs(%out : memref<9x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3] interchange [1, 0]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @repeated(
// CHECK: linalg.matmul
// CHECK: scf.for
// CHECK: scf.for
// CHECK: linalg.matmul {root}
// CHECK: return

// -----

// Halos overlap, but a fill resets them on each trip.
func.func @halos(%a: memref<14xf32>, %w: memref<3xf32>, %mid: memref<12xf32>, %out: memref<10xf32>) {
  %z.value = arith.constant 1.5 : f32
  linalg.fill ins(%z.value : f32) outs(%mid : memref<12xf32>)
  linalg.conv_1d ins(%a, %w : memref<14xf32>, memref<3xf32>) outs(%mid : memref<12xf32>)
  linalg.conv_1d {root} ins(%mid, %w : memref<12xf32>, memref<3xf32>) outs(%out : memref<10xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @halos(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.fill
// CHECK: linalg.conv_1d
// CHECK: linalg.conv_1d
// CHECK-NOT: linalg.
// CHECK: return

// -----

// In parallel, those halos would race.
func.func @parallel_halos(%a: memref<12xf32>, %w: memref<3xf32>, %mid: memref<12xf32>, %out: memref<10xf32>) {
  // expected-remark @below {{stays outside the loops: 'linalg.conv_1d' on line}}
  linalg.tanh ins(%a : memref<12xf32>) outs(%mid : memref<12xf32>)
  linalg.conv_1d {root} ins(%mid, %w : memref<12xf32>, memref<3xf32>) outs(%out : memref<10xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [4] {use_forall}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @parallel_halos(
// CHECK: linalg.tanh
// CHECK: scf.forall
// CHECK: linalg.conv_1d
// CHECK: return

// -----

// Write after write, through a view of a cast.
func.func @view_written(%a: memref<9x7xf32>, %mid: memref<9x7xf32>, %out: memref<9x7xf32>) {
  // expected-remark @below {{stays outside the loops: 'linalg.fill' on line}}
  linalg.tanh {input} ins(%a : memref<9x7xf32>) outs(%mid : memref<9x7xf32>)
  %any = memref.cast %mid : memref<9x7xf32> to memref<?x7xf32>
  %rows = memref.subview %any[3, 0] [2, 7] [1, 1] : memref<?x7xf32> to memref<2x7xf32, strided<[7, 1], offset: 21>>
  %v = arith.constant 1.5 : f32
  // expected-remark @below {{stays outside the loops: its output is read through a view}}
  linalg.fill ins(%v : f32) outs(%rows : memref<2x7xf32, strided<[7, 1], offset: 21>>)
  linalg.abs {root} ins(%mid : memref<9x7xf32>) outs(%out : memref<9x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @view_written(
// CHECK: linalg.tanh
// CHECK: scf.for
// CHECK-NOT: linalg.tanh
// CHECK: linalg.abs
// CHECK: return

// -----

// Write after read.
func.func @input_written(%a: memref<9x7xf32>, %mid: memref<9x7xf32>, %out: memref<9x7xf32>) {
  // expected-remark @below {{stays outside the loops: 'linalg.fill' on line}}
  linalg.tanh {input} ins(%a : memref<9x7xf32>) outs(%mid : memref<9x7xf32>)
  %z.value = arith.constant 1.5 : f32
  linalg.fill ins(%z.value : f32) outs(%a : memref<9x7xf32>)
  linalg.abs {root} ins(%mid : memref<9x7xf32>) outs(%out : memref<9x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @input_written(
// CHECK: linalg.tanh
// CHECK: scf.for
// CHECK-NOT: linalg.tanh
// CHECK: linalg.abs
// CHECK: return

// -----

// Read after write.
func.func @output_read(%a: memref<9x7xf32>, %mid: memref<9x7xf32>, %out: memref<9x7xf32>, %seen: memref<f32>) {
  // expected-remark @below {{stays outside the loops: 'memref.load' on line}}
  linalg.tanh {input} ins(%a : memref<9x7xf32>) outs(%mid : memref<9x7xf32>)
  %i = arith.constant 2 : index
  %x = memref.load %mid[%i, %i] : memref<9x7xf32>
  memref.store %x, %seen[] : memref<f32>
  linalg.abs {root} ins(%mid : memref<9x7xf32>) outs(%out : memref<9x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @output_read(
// CHECK: linalg.tanh
// CHECK: scf.for
// CHECK-NOT: linalg.tanh
// CHECK: linalg.abs
// CHECK: return

// -----

// A callee writes the output.
func.func private @touch(%m: memref<9x7xf32>) {
  linalg.negf ins(%m : memref<9x7xf32>) outs(%m : memref<9x7xf32>)
  return
}
func.func @call_writes(%a: memref<9x7xf32>, %mid: memref<9x7xf32>, %out: memref<9x7xf32>) {
  // expected-remark @below {{stays outside the loops: 'func.call' on line}}
  linalg.tanh {input} ins(%a : memref<9x7xf32>) outs(%mid : memref<9x7xf32>)
  call @touch(%mid) : (memref<9x7xf32>) -> ()
  linalg.abs {root} ins(%mid : memref<9x7xf32>) outs(%out : memref<9x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @call_writes(
// CHECK: linalg.tanh
// CHECK: scf.for
// CHECK-NOT: linalg.tanh
// CHECK: linalg.abs
// CHECK: return

// -----

// A call on another buffer is no obstacle.
func.func private @touch(%m: memref<9x7xf32>) {
  linalg.negf ins(%m : memref<9x7xf32>) outs(%m : memref<9x7xf32>)
  return
}
func.func @call_elsewhere(%a: memref<9x7xf32>, %mid: memref<9x7xf32>, %out: memref<9x7xf32>, %other: memref<9x7xf32>) {
  linalg.tanh {input} ins(%a : memref<9x7xf32>) outs(%mid : memref<9x7xf32>)
  call @touch(%other) : (memref<9x7xf32>) -> ()
  linalg.abs {root} ins(%mid : memref<9x7xf32>) outs(%out : memref<9x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @call_elsewhere(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// The caller passes one buffer for two arguments.
func.func private @aliased_arguments(%a: memref<6x6xf32>, %mid: memref<6x6xf32>, %out: memref<6x6xf32>) {
  // expected-remark @below {{stays outside the loops: 'linalg.abs' on line}}
  linalg.transpose ins(%a : memref<6x6xf32>) outs(%mid : memref<6x6xf32>) permutation = [1, 0]
  linalg.abs {root} ins(%mid : memref<6x6xf32>) outs(%out : memref<6x6xf32>)
  return
}
func.func @main(%x: memref<6x6xf32>, %y: memref<6x6xf32>) {
  call @aliased_arguments(%x, %y, %x) : (memref<6x6xf32>, memref<6x6xf32>, memref<6x6xf32>) -> ()
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [4, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @aliased_arguments(
// CHECK: linalg.transpose
// CHECK: scf.for
// CHECK-NOT: linalg.transpose
// CHECK: linalg.abs
// CHECK: return

// -----

// The root overwrites what later tiles of the producer read.
func.func @source_overwritten(%a: memref<8xf32>, %mid: memref<8xf32>) {
  // expected-remark @below {{stays outside the loops: 'linalg.abs' on line}}
  linalg.generic {
      indexing_maps = [affine_map<(i) -> (7 - i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%a : memref<8xf32>) outs(%mid : memref<8xf32>) {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  }
  linalg.abs {root} ins(%mid : memref<8xf32>) outs(%a : memref<8xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @source_overwritten(
// CHECK: linalg.generic
// CHECK: scf.for
// CHECK-NOT: linalg.generic
// CHECK: linalg.abs
// CHECK: return

// -----

// The caller sees rows that the root does not read.
func.func @partly_read(%a: memref<9x7xf32>, %mid: memref<9x7xf32>, %out: memref<4x7xf32>) {
  // expected-remark @below {{stays outside the loops: the loops may compute only part}}
  linalg.tanh ins(%a : memref<9x7xf32>) outs(%mid : memref<9x7xf32>)
  %rows = memref.subview %mid[2, 0] [4, 7] [1, 1] : memref<9x7xf32> to memref<4x7xf32, strided<[7, 1], offset: 14>>
  linalg.abs {root} ins(%rows : memref<4x7xf32, strided<[7, 1], offset: 14>>)
      outs(%out : memref<4x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [3, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @partly_read(
// CHECK: linalg.tanh
// CHECK: scf.for
// CHECK-NOT: linalg.tanh
// CHECK: linalg.abs
// CHECK: return

// -----

// Nobody sees the other rows of a temporary.
func.func @partly_read_temporary(%a: memref<9x7xf32>, %out: memref<4x7xf32>) {
  %mid = memref.alloc() : memref<9x7xf32>
  linalg.tanh ins(%a : memref<9x7xf32>) outs(%mid : memref<9x7xf32>)
  %rows = memref.subview %mid[2, 0] [4, 7] [1, 1] : memref<9x7xf32> to memref<4x7xf32, strided<[7, 1], offset: 14>>
  linalg.abs {root} ins(%rows : memref<4x7xf32, strided<[7, 1], offset: 14>>)
      outs(%out : memref<4x7xf32>)
  memref.dealloc %mid : memref<9x7xf32>
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops:2 = transform.structured.fuse %root tile_sizes [3, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @partly_read_temporary(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return

// -----

// A copy into a view of a larger buffer.
func.func @copy_into_view(%a: memref<4x7xf32>, %mid: memref<9x7xf32>, %out: memref<4x7xf32>) {
  %rows = memref.subview %mid[2, 0] [4, 7] [1, 1] : memref<9x7xf32> to memref<4x7xf32, strided<[7, 1], offset: 14>>
  memref.copy %a, %rows : memref<4x7xf32> to memref<4x7xf32, strided<[7, 1], offset: 14>>
  linalg.abs {root} ins(%rows : memref<4x7xf32, strided<[7, 1], offset: 14>>)
      outs(%out : memref<4x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.fuse %root tile_sizes [3, 3] {use_forall}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @copy_into_view(
// CHECK-NOT: memref.copy
// CHECK: scf.forall
// CHECK: memref.copy
// CHECK: linalg.abs
// CHECK: return

// -----

// A producer joins loops that exist already.
func.func @late(%a: memref<9x7xf32>, %mid: memref<9x7xf32>, %out: memref<9x7xf32>) {
  linalg.tanh {input} ins(%a : memref<9x7xf32>) outs(%mid : memref<9x7xf32>)
  linalg.abs {root} ins(%mid : memref<9x7xf32>) outs(%out : memref<9x7xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %root.tile, %root.loops = transform.structured.tile_using_forall %root tile_sizes [4, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %input = transform.structured.match attributes {input} in %module : (!transform.any_op) -> !transform.any_op
    %input.tile, %input.loop = transform.structured.fuse_into_containing_op %input into %root.loops#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
// CHECK-LABEL: @late(
// CHECK-NOT: linalg.
// CHECK: scf.for
// CHECK: linalg.tanh
// CHECK: linalg.abs
// CHECK-NOT: linalg.
// CHECK: return
