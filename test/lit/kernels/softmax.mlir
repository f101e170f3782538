// Masked scores give zeros, far ones subnormal numbers, and a row with an
// infinity or a NaN gives NaN. The logarithm shows the small results.
// RUN: tilewright check %s --tolerance 1e-4
func.func @main(%row: tensor<9xf32>) -> tensor<4x9xf32> {
  %offsets = arith.constant dense<[
    [0.0, -1.0e9, 0xFF800000, -92.0, -80.0, -40.0, 1.0, -2000.0, 3.0],
    [3.0e38, -3.0e38, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0x7F800000, 0.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0x7FC00000]]> : tensor<4x9xf32>
  %empty = tensor.empty() : tensor<4x9xf32>
  %rows = linalg.broadcast ins(%row : tensor<9xf32>) outs(%empty : tensor<4x9xf32>) dimensions = [0]
  %scores = linalg.add ins(%rows, %offsets : tensor<4x9xf32>, tensor<4x9xf32>) outs(%empty : tensor<4x9xf32>) -> tensor<4x9xf32>
  %shares = linalg.softmax dimension(1) ins(%scores : tensor<4x9xf32>) outs(%empty : tensor<4x9xf32>) -> tensor<4x9xf32>
  %logs = linalg.log ins(%shares : tensor<4x9xf32>) outs(%empty : tensor<4x9xf32>) -> tensor<4x9xf32>
  return %logs : tensor<4x9xf32>
}
