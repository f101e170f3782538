// A pass that changes an answer is named, with the extents that show it.
// DEFINE: %{faulty} = -test-linalg-transform-patterns=test-bubble-up-extract-slice-op-pattern
// RUN: not tilewright-opt %s --check -cse %{faulty} 2>&1 | FileCheck %s -DEXTENT=13
// RUN: not tilewright-opt %s --check --check-shape 9 %{faulty} 2>&1 | FileCheck %s -DEXTENT=9
// CHECK: error: the pass 'test-linalg-transform-patterns' changes the answer of @thirds: {{.*}} (--check-shape [[EXTENT]])

func.func @thirds(%a: tensor<?xf32>) -> tensor<4xf32> {
  %spread = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 3)>, affine_map<(i) -> (i)>],
                            iterator_types = ["parallel"]} ins(%a : tensor<?xf32>) outs(%a : tensor<?xf32>) {
  ^bb0(%x: f32, %unused: f32):
    linalg.yield %x : f32
  } -> tensor<?xf32>
  %part = tensor.extract_slice %spread[2] [4] [1] : tensor<?xf32> to tensor<4xf32>
  %empty = tensor.empty() : tensor<4xf32>
  %r = linalg.negf ins(%part : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
