// Upstream's vectoriser takes `i + i` for consecutive indices. The steps around it are right.
// RUN: rm -f %t
// RUN: not tilewright-opt %s --check -cse -transform-interpreter -canonicalize -o %t 2>&1 | FileCheck %s
// RUN: not test -e %t

// Right steps pass in silence, and leave what they leave without the flag.
// RUN: sed '/structured[.]vectorize/d' %s > %t.mlir
// DEFINE: %{right} = tilewright-opt %t.mlir -transform-interpreter -test-transform-dialect-erase-schedule \
// DEFINE:   -one-shot-bufferize=bufferize-function-boundaries -convert-linalg-to-loops -canonicalize
// RUN: %{right} > %t.plain
// RUN: %{right} --check 2>&1 | diff - %t.plain

// What cannot be judged is said, once.
// RUN: %{right} --check -test-lower-to-llvm -o /dev/null 2>&1 | FileCheck %s --check-prefix=LOWERED
// LOWERED: warning: cannot check @evens across the pass
// LOWERED-NOT: warning

func.func @evens(%table: tensor<16xf32>) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %evens = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%empty : tensor<8xf32>) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %twice = arith.addi %i, %i : index
    %x = tensor.extract %table[%twice] : tensor<16xf32>
    linalg.yield %x : f32
  } -> tensor<8xf32>
  return %evens : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.generic"]} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    // CHECK: check.mlir:[[@LINE+1]]:5: error: 'transform.structured.vectorize' changes the answer of @evens: result 0
    transform.structured.vectorize %tile {vectorize_nd_extract} : !transform.any_op
    transform.yield
  }
}
