// An op that stores each value of what it carries along one loop is a kernel.
// RUN: tilewright check %s --verify-each --threads 2
// RUN: tilewright check %s --lanes 16
// RUN: tilewright explain %s --print-after fuse-epilogues 2>&1 | FileCheck %s
// The transposition runs on the sum's registers.
// CHECK: [300, 70] along i0
// CHECK: [70, 300] along i1

#each = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func @main(%x: tensor<70x300xf32>, %start: tensor<70xf32>, %none: tensor<70xi32>)
    -> (tensor<300x70xf32>, tensor<70xf32>, tensor<70x300xi32>) {
  %empty = tensor.empty() : tensor<70x300xf32>
  %total, %sums = linalg.generic {indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<70x300xf32>) outs(%start, %empty : tensor<70xf32>, tensor<70x300xf32>) {
  ^bb0(%term: f32, %sum: f32, %old: f32):
    %next = arith.addf %sum, %term : f32
    linalg.yield %next, %next : f32, f32
  } -> (tensor<70xf32>, tensor<70x300xf32>)
  %other = tensor.empty() : tensor<300x70xf32>
  %turned = linalg.transpose ins(%sums : tensor<70x300xf32>) outs(%other : tensor<300x70xf32>) permutation = [1, 0]

  // Where the largest element so far lies. This carries a pair, so it runs in order.
  %places = tensor.empty() : tensor<70x300xi32>
  %found:3 = linalg.generic {indexing_maps = [#each, #row, #row, #each], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<70x300xf32>) outs(%start, %none, %places : tensor<70xf32>, tensor<70xi32>, tensor<70x300xi32>) {
  ^bb0(%value: f32, %peak: f32, %place: i32, %old: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %value, %peak : f32
    %higher = arith.select %wins, %value, %peak : f32
    %at = arith.select %wins, %here, %place : i32
    linalg.yield %higher, %at, %at : f32, i32, i32
  } -> (tensor<70xf32>, tensor<70xi32>, tensor<70x300xi32>)
  return %turned, %total, %found#2 : tensor<300x70xf32>, tensor<70xf32>, tensor<70x300xi32>
}
