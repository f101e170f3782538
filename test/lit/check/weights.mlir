// Rounded weights are judged by what they lose, once exact ones have passed.
// RUN: tilewright check %s --weights int8 | FileCheck %s --check-prefixes=CHECK,INT8
// RUN: tilewright check %s --weights int4 | FileCheck %s --check-prefixes=CHECK,INT4
// CHECK: result 0: error {{.*}}e-07
// INT8: result 0 with int8 weights: loss {{.*}}e-03, error
// INT4: result 0 with int4 weights: loss {{.*}}e-02, error
// CHECK: ok: with exact weights, the compiled program agrees with the interpreter

// RUN: tilewright check %s --weights int8 --tolerance 0.02
// RUN: not tilewright check %s --weights int4 --tolerance 0.02 2>&1 | FileCheck %s --check-prefix=LIMIT
// LIMIT: error: result 0 loses too much with int4 weights: element

func.func @main(%x: tensor<4x256xf32>) -> tensor<4x128xf32> {
  %steps = arith.constant dense<[1.0, 3.0]> : tensor<2xf32>
  %empty = tensor.empty() : tensor<256x128xf32>
  %w = linalg.generic {indexing_maps = [affine_map<(k, n) -> (n mod 2)>, affine_map<(k, n) -> (k, n)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%steps : tensor<2xf32>) outs(%empty : tensor<256x128xf32>) {
  ^bb0(%step: f32, %old: f32):
    %k = linalg.index 0 : index
    %n = linalg.index 1 : index
    %both = arith.muli %k, %n : index
    %whole = arith.index_cast %both : index to i32
    %real = arith.sitofp %whole : i32 to f32
    %angle = arith.mulf %real, %step : f32
    %weight = math.sin %angle : f32
    linalg.yield %weight : f32
  } -> tensor<256x128xf32>
  %zero = arith.constant dense<0.0> : tensor<4x128xf32>
  %y = linalg.matmul ins(%x, %w : tensor<4x256xf32>, tensor<256x128xf32>) outs(%zero : tensor<4x128xf32>) -> tensor<4x128xf32>
  return %y : tensor<4x128xf32>
}
