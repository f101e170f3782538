// Tensors that are built from parts.

// Convolutions that are fused into a join each make all their channels at once.
// RUN: tilewright explain %s --entry branches --cpu x86-64-v3 --threads 1 | FileCheck %s --check-prefix=BRANCHES
// RUN: tilewright check %s --entry branches
// BRANCHES-NOT: loops 1x14x14x93 in tiles of {{.*x[0-8]?[0-9]$}}
func.func @branches(%x: tensor<1x16x16x32xf32>, %a: tensor<3x3x32x64xf32>, %b: tensor<3x3x32x24xf32>,
                    %rest: tensor<1x14x14x5xf32>) -> tensor<1x14x14x93xf32> {
  %wide = arith.constant dense<0.0> : tensor<1x14x14x64xf32>
  %narrow = arith.constant dense<0.0> : tensor<1x14x14x24xf32>
  %first = linalg.conv_2d_nhwc_hwcf ins(%x, %a : tensor<1x16x16x32xf32>, tensor<3x3x32x64xf32>)
    outs(%wide : tensor<1x14x14x64xf32>) -> tensor<1x14x14x64xf32>
  %second = linalg.conv_2d_nhwc_hwcf ins(%x, %b : tensor<1x16x16x32xf32>, tensor<3x3x32x24xf32>)
    outs(%narrow : tensor<1x14x14x24xf32>) -> tensor<1x14x14x24xf32>
  %all = tensor.concat dim(3) %first, %rest, %second
    : (tensor<1x14x14x64xf32>, tensor<1x14x14x5xf32>, tensor<1x14x14x24xf32>) -> tensor<1x14x14x93xf32>
  return %all : tensor<1x14x14x93xf32>
}

// Where parts overlap, the later one wins.
// RUN: tilewright explain %s --entry inserted | FileCheck %s --check-prefix=INSERTED
// RUN: tilewright check %s --entry inserted
// INSERTED-COUNT-3: tensor.insert_slice at
func.func @inserted(%a: tensor<5x11xf32>, %row: tensor<7xf32>) -> tensor<5x30xf32> {
  %ones = arith.constant dense<1.0> : tensor<5x30xf32>
  %left = tensor.insert_slice %a into %ones[0, 1] [5, 11] [1, 1] : tensor<5x11xf32> into tensor<5x30xf32>
  %right = tensor.insert_slice %a into %left[0, 17] [5, 11] [1, 1] : tensor<5x11xf32> into tensor<5x30xf32>
  %all = tensor.insert_slice %row into %right[2, 9] [1, 7] [1, 1] : tensor<7xf32> into tensor<5x30xf32>
  return %all : tensor<5x30xf32>
}

// A transposed convolution multiplies none of the zeros between its image's elements.
// RUN: tilewright explain %s --entry transposed --winograd off | grep -Eo '[0-9.]+ executed' \
// RUN:   | awk '{ total += $1 } END { exit !(total > 0.5 && total < 0.7) }'
// RUN: tilewright check %s --entry transposed
func.func @transposed(%x: tensor<1x32x8x8xf32>, %w: tensor<16x32x3x3xf32>, %bias: tensor<1x16x16x15xf32>)
    -> tensor<1x16x16x15xf32> {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<1x32x18x17xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e : tensor<1x32x18x17xf32>) -> tensor<1x32x18x17xf32>
  %spread = tensor.insert_slice %x into %zeros[0, 0, 1, 1] [1, 32, 8, 8] [1, 1, 2, 2]
    : tensor<1x32x8x8xf32> into tensor<1x32x18x17xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%spread, %w : tensor<1x32x18x17xf32>, tensor<16x32x3x3xf32>)
    outs(%bias : tensor<1x16x16x15xf32>) -> tensor<1x16x16x15xf32>
  return %y : tensor<1x16x16x15xf32>
}

// Here a step with a zero still rounds the sum, so none can be skipped.
// RUN: tilewright check %s --entry rounding
func.func @rounding(%x: tensor<5x64xi32>, %w: tensor<1x64xi32>, %start: tensor<10xi32>) -> tensor<10xi32> {
  %zero = arith.constant 0 : i32
  %e = tensor.empty() : tensor<10x64xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%e : tensor<10x64xi32>) -> tensor<10x64xi32>
  %spread = tensor.insert_slice %x into %zeros[0, 0] [5, 64] [2, 1] : tensor<5x64xi32> into tensor<10x64xi32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, k, c) -> (i + k, c)>, affine_map<(i, k, c) -> (k, c)>, affine_map<(i, k, c) -> (i)>],
      iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%spread, %w : tensor<10x64xi32>, tensor<1x64xi32>) outs(%start : tensor<10xi32>) {
  ^bb0(%a: i32, %b: i32, %total: i32):
    %product = arith.muli %a, %b : i32
    %sum = arith.addi %total, %product : i32
    %narrow = arith.trunci %sum : i32 to i3
    %wide = arith.extsi %narrow : i3 to i32
    linalg.yield %wide : i32
  } -> tensor<10xi32>
  return %y : tensor<10xi32>
}
