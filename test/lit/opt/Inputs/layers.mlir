// Extents that no tile or vector divides, some of them dynamic.
func.func @perceptron(%x: tensor<?x37xf32>, %w: tensor<45x37xf32>, %v: tensor<45x11xf32>,
                      %hidden: tensor<?x45xf32>, %y: tensor<?x11xf32>) -> tensor<?x11xf32> {
  %product = linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>,
                                            affine_map<(i, j, k) -> (i, j)>]
      ins(%x, %w : tensor<?x37xf32>, tensor<45x37xf32>) outs(%hidden : tensor<?x45xf32>) -> tensor<?x45xf32>
  %active = linalg.tanh ins(%product : tensor<?x45xf32>) outs(%hidden : tensor<?x45xf32>) -> tensor<?x45xf32>
  %r = linalg.matmul ins(%active, %v : tensor<?x45xf32>, tensor<45x11xf32>)
      outs(%y : tensor<?x11xf32>) -> tensor<?x11xf32>
  return %r : tensor<?x11xf32>
}

func.func @strided(%x: tensor<1x9x9x3xi8>, %w: tensor<3x3x3x19xi8>, %y: tensor<1x4x4x19xi32>) -> tensor<1x4x4x19xi32> {
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}
      ins(%x, %w : tensor<1x9x9x3xi8>, tensor<3x3x3x19xi8>) outs(%y : tensor<1x4x4x19xi32>) -> tensor<1x4x4x19xi32>
  return %r : tensor<1x4x4x19xi32>
}

func.func @buffers(%a: memref<70x33xf32>, %b: memref<33x50xf32>, %c: memref<70x50xf32>) {
  linalg.matmul ins(%a, %b : memref<70x33xf32>, memref<33x50xf32>) outs(%c : memref<70x50xf32>)
  linalg.abs ins(%c : memref<70x50xf32>) outs(%c : memref<70x50xf32>)
  return
}

func.func @wide(%x: tensor<1x32x15x17xf32>, %w: tensor<32x32x3x3xf32>, %y: tensor<1x32x13x15xf32>)
    -> tensor<1x32x13x15xf32> {
  %r = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x32x15x17xf32>, tensor<32x32x3x3xf32>)
      outs(%y : tensor<1x32x13x15xf32>) -> tensor<1x32x13x15xf32>
  return %r : tensor<1x32x13x15xf32>
}

func.func @thin(%x: tensor<1x6x6x1xf32>, %w: tensor<3x3x1x2xf32>, %y: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %r = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x6x6x1xf32>, tensor<3x3x1x2xf32>)
      outs(%y : tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %r : tensor<1x4x4x2xf32>
}
