// Winograd's scratch does not grow with a batch of unknown size.
// RUN: tilewright explain %s --cpu x86-64-v3 --threads 1 | FileCheck %s
// RUN: tilewright check %s --shape 5
// CHECK: winograd
// CHECK: loops ?x{{.*}} in tiles of {{[0-9]+}}x

func.func @main(%x: tensor<?x14x14x64xf32>, %w: tensor<3x3x64x64xf32>, %init: tensor<?x12x12x64xf32>)
    -> tensor<?x12x12x64xf32> {
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<?x14x14x64xf32>, tensor<3x3x64x64xf32>)
    outs(%init : tensor<?x12x12x64xf32>) -> tensor<?x12x12x64xf32>
  return %y : tensor<?x12x12x64xf32>
}
