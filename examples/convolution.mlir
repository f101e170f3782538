// A padded 3x3 convolution with a bias and a ReLU, which becomes a fused Winograd kernel.
//
//   tilewright bench examples/convolution.mlir
//   tilewright bench examples/convolution.mlir --winograd=off

!image = tensor<1x56x56x64xf32>

func.func @main(%image: !image, %filter: tensor<3x3x64x64xf32>, %bias: tensor<64xf32>) -> !image {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %image low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %y: index, %x: index, %c: index):
    tensor.yield %zero : f32
  } : !image to tensor<1x58x58x64xf32>
  %empty = tensor.empty() : !image
  %biases = linalg.broadcast ins(%bias : tensor<64xf32>) outs(%empty : !image) dimensions = [0, 1, 2]
  %sums = linalg.conv_2d_nhwc_hwcf ins(%padded, %filter : tensor<1x58x58x64xf32>, tensor<3x3x64x64xf32>)
      outs(%biases : !image) -> !image
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !image) -> !image
  %result = linalg.max ins(%sums, %zeros : !image, !image) outs(%empty : !image) -> !image
  return %result : !image
}
