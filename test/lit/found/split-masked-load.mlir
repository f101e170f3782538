// With vectors wider than the CPU's, half of a padded row's mask is all zeros.
// RUN: tilewright check %s --lanes 16 --threads 1 --winograd auto
func.func @main(%arg0: tensor<2x2x2x7xf32>, %arg1: tensor<13x2x3x3xf32>) -> (tensor<2x13x2x7xf32>) {
  %0 = arith.constant 0.0 : f32
  %1 = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%i0: index, %i1: index, %i2: index, %i3: index):
  tensor.yield %0 : f32
  } : tensor<2x2x2x7xf32> to tensor<2x2x4x9xf32>
  %2 = tensor.empty() : tensor<2x13x2x7xf32>
  %3 = arith.constant 0.0 : f32
  %4 = linalg.fill ins(%3 : f32) outs(%2 : tensor<2x13x2x7xf32>) -> tensor<2x13x2x7xf32>
  %5 = linalg.conv_2d_nchw_fchw {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>, op0} ins(%1, %arg1 : tensor<2x2x4x9xf32>, tensor<13x2x3x3xf32>) outs(%4 : tensor<2x13x2x7xf32>)  -> tensor<2x13x2x7xf32>
  return %5 : tensor<2x13x2x7xf32>
}
