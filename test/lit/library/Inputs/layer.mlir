// Odd sizes everywhere, so that every edge ends at the end of a buffer.
#each = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
func.func @dense(%x: tensor<?x131xf32>, %w: tensor<131x83xf32>, %bias: tensor<?xf32>, %floor: f32) -> tensor<?x83xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x131xf32>
  %empty = tensor.empty(%rows) : tensor<?x83xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x83xf32>) -> tensor<?x83xf32>
  %product = linalg.matmul ins(%x, %w : tensor<?x131xf32>, tensor<131x83xf32>)
                           outs(%zeros : tensor<?x83xf32>) -> tensor<?x83xf32>
  %y = linalg.generic {indexing_maps = [#each, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : tensor<?x83xf32>, tensor<?xf32>) outs(%empty : tensor<?x83xf32>) {
  ^bb0(%sum: f32, %shift: f32, %old: f32):
    %shifted = arith.addf %sum, %shift : f32
    %isNumber = arith.cmpf ord, %shifted, %shifted : f32
    cf.assert %isNumber, "a sum is not a number"
    %clipped = arith.maximumf %shifted, %floor : f32
    linalg.yield %clipped : f32
  } -> tensor<?x83xf32>
  return %y : tensor<?x83xf32>
}
