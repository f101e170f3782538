// The interpreter's options, and sequences from a preloaded library, reach our engine.
// Upstream's does not fuse buffers.
// RUN: split-file %s %t
// RUN: tilewright-opt %t/program.mlir \
// RUN:   -transform-preload-library=transform-library-paths=%t/library.mlir \
// RUN:   '-transform-interpreter=entry-point=sized debug-bind-trailing-args=#3' | FileCheck %s
// RUN: tilewright check %t/program.mlir --schedule %t/library.mlir

// CHECK-NOT: linalg.
// CHECK: scf.for {{.*}} step %c3
// CHECK: linalg.exp
// CHECK: linalg.abs

//--- program.mlir
func.func @main(%a: memref<8xf32>, %b: memref<8xf32>, %c: memref<8xf32>) {
  linalg.exp ins(%a : memref<8xf32>) outs(%b : memref<8xf32>)
  linalg.abs ins(%b : memref<8xf32>) outs(%c : memref<8xf32>)
  return
}

//--- library.mlir
module attributes {transform.with_named_sequence} {
  transform.named_sequence @sized(%module: !transform.any_op {transform.readonly},
                                  %size: !transform.param<i64> {transform.readonly}) {
    %root = transform.structured.match ops{["linalg.abs"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.fuse %root tile_sizes [%size]
      : (!transform.any_op, !transform.param<i64>) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
  transform.named_sequence @__transform_main(%module: !transform.any_op {transform.readonly}) {
    %size = transform.param.constant 5 : i64 -> !transform.param<i64>
    transform.include @sized failures(propagate) (%module, %size)
      : (!transform.any_op, !transform.param<i64>) -> ()
    transform.yield
  }
}
