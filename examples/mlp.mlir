// A two-layer perceptron: relu(x * w1 + b1) * w2 + b2.
//
//   tilewright run examples/mlp.mlir
//   tilewright explain examples/mlp.mlir

#matrix = affine_map<(row, column) -> (row, column)>
#per_column = affine_map<(row, column) -> (column)>

func.func @main(%x: tensor<256x512xf32>, %w1: tensor<512x1024xf32>, %b1: tensor<1024xf32>,
                %w2: tensor<1024x128xf32>, %b2: tensor<128xf32>) -> tensor<256x128xf32> {
  %zero = arith.constant 0.0 : f32
  %wide = tensor.empty() : tensor<256x1024xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%wide : tensor<256x1024xf32>) -> tensor<256x1024xf32>
  %product = linalg.matmul ins(%x, %w1 : tensor<256x512xf32>, tensor<512x1024xf32>)
      outs(%zeros : tensor<256x1024xf32>) -> tensor<256x1024xf32>
  %hidden = linalg.generic {indexing_maps = [#matrix, #per_column, #matrix],
                            iterator_types = ["parallel", "parallel"]}
      ins(%product, %b1 : tensor<256x1024xf32>, tensor<1024xf32>) outs(%wide : tensor<256x1024xf32>) {
  ^bb0(%value: f32, %bias: f32, %unused: f32):
    %sum = arith.addf %value, %bias : f32
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<256x1024xf32>

  %narrow = tensor.empty() : tensor<256x128xf32>
  %biases = linalg.broadcast ins(%b2 : tensor<128xf32>) outs(%narrow : tensor<256x128xf32>) dimensions = [0]
  %y = linalg.matmul ins(%hidden, %w2 : tensor<256x1024xf32>, tensor<1024x128xf32>)
      outs(%biases : tensor<256x128xf32>) -> tensor<256x128xf32>
  return %y : tensor<256x128xf32>
}
