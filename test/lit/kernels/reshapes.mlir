// An export flattens the batch around a product. The activation after it still
// becomes its epilogue.

// RUN: tilewright check %s --shape 3
// RUN: tilewright explain %s | FileCheck %s --implicit-check-not=exp_0
// CHECK: linalg.exp
func.func @main(%x: tensor<?x9x16xf32>, %w: tensor<16x24xf32>) -> tensor<?x9x24xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %batch = tensor.dim %x, %c0 : tensor<?x9x16xf32>
  %flat = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x9x16xf32> into tensor<?x16xf32>
  %rows = tensor.dim %flat, %c0 : tensor<?x16xf32>
  %zeros = tensor.splat %zero[%rows] : tensor<?x24xf32>
  %product = linalg.matmul ins(%flat, %w : tensor<?x16xf32>, tensor<16x24xf32>)
                           outs(%zeros : tensor<?x24xf32>) -> tensor<?x24xf32>
  %split = tensor.expand_shape %product [[0, 1], [2]] output_shape [%batch, 9, 24]
      : tensor<?x24xf32> into tensor<?x9x24xf32>
  %y = linalg.exp ins(%split : tensor<?x9x24xf32>) outs(%split : tensor<?x9x24xf32>) -> tensor<?x9x24xf32>
  return %y : tensor<?x9x24xf32>
}
