// Scales a matrix’s elements.
func.func @scale(%x: tensor<?x2xf32>, %factor: f32) -> tensor<?x2xf32> {
  %result = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} outs(%x : tensor<?x2xf32>) {
  ^bb0(%element: f32):
    %scaled = arith.mulf %element, %factor : f32
    linalg.yield %scaled : f32
  } -> tensor<?x2xf32>
  return %result : tensor<?x2xf32>
}
