// TOSA goes through upstream's lowering.
// RUN: tilewright run %s --entry known | FileCheck %s
// RUN: tilewright check %s --entry layer
// RUN: tilewright check %s --entry branch

// CHECK: result 0: tensor<2x1xf32> = [5, 0]
func.func @known() -> tensor<2x1xf32> {
  %a = "tosa.const"() {values = dense<[[[1.0, 2.0], [3.0, -4.0]]]> : tensor<1x2x2xf32>} : () -> tensor<1x2x2xf32>
  %b = "tosa.const"() {values = dense<[[[1.0], [2.0]]]> : tensor<1x2x1xf32>} : () -> tensor<1x2x1xf32>
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %p = tosa.matmul %a, %b, %zero, %zero
      : (tensor<1x2x2xf32>, tensor<1x2x1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x1xf32>
  %shape = tosa.const_shape {values = dense<[2, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %flat = tosa.reshape %p, %shape : (tensor<1x2x1xf32>, !tosa.shape<2>) -> tensor<2x1xf32>
  %r = tosa.clamp %flat {min_val = 0.0 : f32, max_val = 6.0 : f32} : (tensor<2x1xf32>) -> tensor<2x1xf32>
  return %r : tensor<2x1xf32>
}

func.func @layer(%x: tensor<1x8x8x3xi8>, %w: tensor<4x3x3x3xi8>, %bias: tensor<4xi32>) -> tensor<1x4x4x4xi8> {
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %offset = "tosa.const"() {values = dense<3> : tensor<1xi8>} : () -> tensor<1xi8>
  %sums = tosa.conv2d %x, %w, %bias, %offset, %zero
      {acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<1x8x8x3xi8>, tensor<4x3x3x3xi8>, tensor<4xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x8x8x4xi32>
  %scale = "tosa.const"() {values = dense<1300000000> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<39> : tensor<1xi8>} : () -> tensor<1xi8>
  %none = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %narrow = tosa.rescale %sums, %scale, %shift, %none, %offset
      {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<1x8x8x4xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<1x8x8x4xi8>
  %r = tosa.max_pool2d %narrow {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<1x8x8x4xi8>) -> tensor<1x4x4x4xi8>
  return %r : tensor<1x4x4x4xi8>
}

func.func @branch(%which: tensor<i1>, %x: tensor<5xf32>) -> tensor<5xf32> {
  %r = tosa.cond_if %which : tensor<i1> -> tensor<5xf32> {
    %s = tosa.sigmoid %x : (tensor<5xf32>) -> tensor<5xf32>
    tosa.yield %s : tensor<5xf32>
  } else {
    %e = tosa.exp %x : (tensor<5xf32>) -> tensor<5xf32>
    tosa.yield %e : tensor<5xf32>
  }
  return %r : tensor<5xf32>
}
