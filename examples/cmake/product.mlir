// The product of any number of rows with a 3x2 matrix.
func.func @main(%a: tensor<?x3xf32>, %b: tensor<3x2xf32>) -> tensor<?x2xf32> {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %a, %c0 : tensor<?x3xf32>
  %empty = tensor.empty(%rows) : tensor<?x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x2xf32>) -> tensor<?x2xf32>
  %product = linalg.matmul ins(%a, %b : tensor<?x3xf32>, tensor<3x2xf32>)
      outs(%zeros : tensor<?x2xf32>) -> tensor<?x2xf32>
  return %product : tensor<?x2xf32>
}
