// RUN: tilewright-opt %s -transform-interpreter -split-input-file -verify-diagnostics | FileCheck %s
// RUN: %root/test/lit/fusion/Inputs/same-numbers.sh %s %t -transform-interpreter

// A consumer on buffers waits for the end of each sum, and its own buffer moves up with it.
// CHECK-LABEL: func @after_reduction
// CHECK: memref.alloc
// CHECK: scf.for
// CHECK: scf.for
// CHECK: linalg.matmul {{.*}}
// CHECK-NEXT: }
// CHECK: linalg.tanh {{.*}} outs({{.*}} : memref<?x6xf32
func.func @after_reduction(%a: memref<10x7xf32>, %b: memref<7x6xf32>, %c: memref<10x6xf32>, %d: memref<10x6xf32>) {
  linalg.matmul {root} ins(%a, %b : memref<10x7xf32>, memref<7x6xf32>) outs(%c : memref<10x6xf32>)
  %t = memref.alloc() : memref<10x6xf32>
  linalg.tanh {consumer} ins(%c : memref<10x6xf32>) outs(%t : memref<10x6xf32>)
  memref.copy %t, %d : memref<10x6xf32> to memref<10x6xf32>
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop:2 = transform.structured.tile_using_for %root tile_sizes [4, 0, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %consumer = transform.structured.match attributes {consumer} in %module : (!transform.any_op) -> !transform.any_op
    %fused, %new = transform.structured.fuse_into_containing_op %consumer into %loop#0
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// Only the last tile needs the padding.
// CHECK-LABEL: func @padding_pack
// CHECK: scf.forall
// CHECK: linalg.pack
// CHECK: scf.forall.in_parallel
func.func @padding_pack(%a: tensor<22x7xf32>, %to: tensor<4x8x3x2xf32>) -> tensor<4x8x3x2xf32> {
  %one = arith.constant 1.0 : f32
  %t = linalg.tanh {root} ins(%a : tensor<22x7xf32>) outs(%a : tensor<22x7xf32>) -> tensor<22x7xf32>
  %p = linalg.pack %t padding_value(%one : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1]
      inner_tiles = [3, 2] into %to {consumer} : tensor<22x7xf32> -> tensor<4x8x3x2xf32>
  return %p : tensor<4x8x3x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root tile_sizes [6, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %consumer = transform.structured.match attributes {consumer} in %module : (!transform.any_op) -> !transform.any_op
    %fused, %new = transform.structured.fuse_into_containing_op %consumer into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// The slices drop a dimension, on the way in and on the way out.
// CHECK-LABEL: func @rows
// CHECK: scf.forall
// CHECK: linalg.tanh
// CHECK: linalg.exp
// CHECK: linalg.negf
// CHECK: scf.forall.in_parallel
func.func @rows(%a: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %t = linalg.tanh {root} ins(%a : tensor<4x3xf32>) outs(%a : tensor<4x3xf32>) -> tensor<4x3xf32>
  %e = scf.forall (%j) in (3) shared_outs(%all = %t) -> tensor<4x3xf32> {
    %column = tensor.extract_slice %all[0, %j] [4, 1] [1, 1] : tensor<4x3xf32> to tensor<4xf32>
    %new = linalg.exp ins(%column : tensor<4xf32>) outs(%column : tensor<4xf32>) -> tensor<4xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %new into %all[0, %j] [4, 1] [1, 1] : tensor<4xf32> into tensor<4x3xf32>
    }
  }
  %n = linalg.negf {consumer} ins(%e : tensor<4x3xf32>) outs(%a : tensor<4x3xf32>) -> tensor<4x3xf32>
  return %n : tensor<4x3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %consumer = transform.structured.match attributes {consumer} in %module : (!transform.any_op) -> !transform.any_op
    %loop = transform.structured.match ops{["scf.forall"]} in %module : (!transform.any_op) -> !transform.any_op
    %both = transform.merge_handles %root, %consumer : !transform.any_op
    %fused, %new = transform.structured.fuse_into_containing_op %both into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// One inner tile is a constant value, and the other is known only at run time.
// CHECK-LABEL: func @dynamic_blocks
// CHECK: scf.for
// CHECK: linalg.pack
// CHECK: linalg.unpack
func.func @dynamic_blocks(%a: tensor<11x9xf32>, %n: index) -> tensor<11x9xf32> {
  %zero = arith.constant 0.0 : f32
  %three = arith.constant 3 : index
  %columns = affine.apply affine_map<()[n] -> (9 ceildiv n)>()[%n]
  %empty = tensor.empty(%columns, %three, %n) : tensor<4x?x?x?xf32>
  %p = linalg.pack %a padding_value(%zero : f32) inner_dims_pos = [0, 1] inner_tiles = [%three, %n]
      into %empty : tensor<11x9xf32> -> tensor<4x?x?x?xf32>
  %u = linalg.unpack %p inner_dims_pos = [0, 1] inner_tiles = [%three, %n] into %a {root}
      : tensor<4x?x?x?xf32> -> tensor<11x9xf32>
  return %u : tensor<11x9xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop:2 = transform.structured.fuse %root tile_sizes [4, 5]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// Threads do not share a sum.
// CHECK-LABEL: func @shared_sum
// CHECK: scf.forall ({{.*}}) in (2, 1)
func.func @shared_sum(%a: tensor<4x9xf32>, %c: tensor<4xf32>) -> tensor<4xf32> {
  // expected-warning @below {{tiling is not thread safe at axis #1, so it stays whole}}
  %s = linalg.reduce { arith.addf } ins(%a : tensor<4x9xf32>) outs(%c : tensor<4xf32>) dimensions = [1] {root}
  return %s : tensor<4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root num_threads [2, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// A script may call a pass by name.
// CHECK-LABEL: func @named_pass
// CHECK: linalg.generic
func.func @named_pass(%a: tensor<4xf32>) -> tensor<4xf32> {
  %e = linalg.exp ins(%a : tensor<4xf32>) outs(%a : tensor<4xf32>) -> tensor<4xf32>
  return %e : tensor<4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %module : (!transform.any_op) -> !transform.any_op
    %g = transform.apply_registered_pass "linalg-generalize-named-ops" to %f : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// Three of the four threads are idle, and their windows must not leave the image.
// CHECK-LABEL: func @idle_windows
// CHECK: scf.forall
// CHECK: linalg.conv_1d
func.func @idle_windows(%a: tensor<2xf32>, %w: tensor<2xf32>, %c: tensor<1xf32>) -> tensor<1xf32> {
  %s = linalg.conv_1d {input} ins(%a, %w : tensor<2xf32>, tensor<2xf32>) outs(%c : tensor<1xf32>) -> tensor<1xf32>
  %e = tensor.empty() : tensor<1xf32>
  %r = linalg.negf {root} ins(%s : tensor<1xf32>) outs(%e : tensor<1xf32>) -> tensor<1xf32>
  return %r : tensor<1xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root num_threads [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %input = transform.structured.match attributes {input} in %module : (!transform.any_op) -> !transform.any_op
    %fused, %new = transform.structured.fuse_into_containing_op %input into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// The last tile is short, but holds whole blocks.
// CHECK-LABEL: func @exact_pack
// CHECK: scf.forall
// CHECK: linalg.pack
// CHECK: scf.forall.in_parallel
func.func @exact_pack(%a: tensor<20x6xf32>, %to: tensor<5x3x4x2xf32>) -> tensor<5x3x4x2xf32> {
  %t = linalg.tanh {root} ins(%a : tensor<20x6xf32>) outs(%a : tensor<20x6xf32>) -> tensor<20x6xf32>
  %p = linalg.pack %t inner_dims_pos = [0, 1] inner_tiles = [4, 2] into %to {consumer}
    : tensor<20x6xf32> -> tensor<5x3x4x2xf32>
  return %p : tensor<5x3x4x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root tile_sizes [8, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %consumer = transform.structured.match attributes {consumer} in %module : (!transform.any_op) -> !transform.any_op
    %fused, %new = transform.structured.fuse_into_containing_op %consumer into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// The last block is cropped, and the last thread has none.
// CHECK-LABEL: func @cropping_unpack
// CHECK: scf.forall
// CHECK: linalg.unpack
// CHECK: scf.forall.in_parallel
func.func @cropping_unpack(%a: tensor<5x4xf32>, %to: tensor<18xf32>) -> tensor<18xf32> {
  %t = linalg.tanh {root} ins(%a : tensor<5x4xf32>) outs(%a : tensor<5x4xf32>) -> tensor<5x4xf32>
  %u = linalg.unpack %t inner_dims_pos = [0] inner_tiles = [4] into %to {consumer} : tensor<5x4xf32> -> tensor<18xf32>
  return %u : tensor<18xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root num_threads [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %consumer = transform.structured.match attributes {consumer} in %module : (!transform.any_op) -> !transform.any_op
    %fused, %new = transform.structured.fuse_into_containing_op %consumer into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
