// A transposed convolution of a long stride multiplies none of its zeros.
// RUN: tilewright check %s --tolerance 1e-5
// RUN: tilewright explain %s --winograd off --cpu x86-64-v3 --threads 1 | FileCheck %s
// CHECK: generic_1: tile {{.*}}x3x5x4x3x2x8 at
// CHECK: 0.10 executed
func.func @main(%image: tensor<1x5x3x8xf32>, %filter: tensor<9x4x8x3xf32>, %init: tensor<1x27x9x3xf32>) -> tensor<1x27x9x3xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<1x35x12x8xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x35x12x8xf32>) -> tensor<1x35x12x8xf32>
  %spread = tensor.insert_slice %image into %zeros[0, 7, 1, 0] [1, 5, 3, 8] [1, 5, 4, 1]
      : tensor<1x5x3x8xf32> into tensor<1x35x12x8xf32>
  %result = linalg.conv_2d_nhwc_hwcf ins(%spread, %filter : tensor<1x35x12x8xf32>, tensor<9x4x8x3xf32>)
      outs(%init : tensor<1x27x9x3xf32>) -> tensor<1x27x9x3xf32>
  return %result : tensor<1x27x9x3xf32>
}
