// A tile of a running sum needs all that comes before it.
// RUN: tilewright-opt %s -transform-interpreter | tilewright check %s -

#all = affine_map<(i, j) -> (i, j)>
func.func @main(%x: tensor<2x6xf32>, %start: tensor<2xf32>) -> tensor<2x6xf32> {
  %empty = tensor.empty() : tensor<2x6xf32>
  %total, %running = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (i)>, #all],
                                     iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<2x6xf32>) outs(%start, %empty : tensor<2xf32>, tensor<2x6xf32>) {
  ^bb0(%in: f32, %before: f32, %unused: f32):
    %sum = arith.addf %before, %in : f32
    linalg.yield %sum, %sum : f32, f32
  } -> (tensor<2xf32>, tensor<2x6xf32>)
  %r = linalg.negf ins(%running : tensor<2x6xf32>) outs(%x : tensor<2x6xf32>) -> tensor<2x6xf32>
  return %r : tensor<2x6xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match ops{["linalg.negf"]} in %module : (!transform.any_op) -> !transform.any_op
    %scan = transform.structured.match ops{["linalg.generic"]} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root tile_sizes [0, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %fused:2 = transform.structured.fuse_into_containing_op %scan into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
