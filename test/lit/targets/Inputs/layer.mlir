// A convolution, a product with each pixel's channels, and a softmax over them.
func.func @main(%image: tensor<1x15x15x24xf32>, %filter: tensor<3x3x24x40xf32>, %weights: tensor<40x19xf32>)
    -> tensor<169x19xf32> {
  %zero = arith.constant dense<0.0> : tensor<1x13x13x40xf32>
  %sums = linalg.conv_2d_nhwc_hwcf ins(%image, %filter : tensor<1x15x15x24xf32>, tensor<3x3x24x40xf32>)
      outs(%zero : tensor<1x13x13x40xf32>) -> tensor<1x13x13x40xf32>
  %pixels = tensor.collapse_shape %sums [[0, 1, 2], [3]] : tensor<1x13x13x40xf32> into tensor<169x40xf32>
  %none = arith.constant dense<0.0> : tensor<169x19xf32>
  %scores = linalg.matmul ins(%pixels, %weights : tensor<169x40xf32>, tensor<40x19xf32>)
      outs(%none : tensor<169x19xf32>) -> tensor<169x19xf32>
  %shares = linalg.softmax dimension(1) ins(%scores : tensor<169x19xf32>) outs(%none : tensor<169x19xf32>)
      -> tensor<169x19xf32>
  return %shares : tensor<169x19xf32>
}
