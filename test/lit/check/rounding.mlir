// Each rounding mode, on ties, overflows and the smallest numbers too. The bits are compared.
// RUN: for mode in to_nearest_even downward upward toward_zero to_nearest_away; do \
// RUN:   sed "s/MODE/$mode/" %s | tilewright check - || exit 1; done

func.func @main(%x: tensor<37xf32>, %y: f64) -> (tensor<49xi16>, tensor<49xi16>, i32, i16) {
  %edges = arith.constant dense<[2049., -2049., 2051., 257., -259., 65519., -1.0e9, 1.0e-20, -0.0,
                                 0x33000000, 0x7F800000, 0x7F7FFFFF]> : tensor<12xf32>
  %all = tensor.concat dim(0) %x, %edges : (tensor<37xf32>, tensor<12xf32>) -> tensor<49xf32>
  %half = arith.truncf %all MODE : tensor<49xf32> to tensor<49xf16>
  %brain = arith.truncf %all MODE : tensor<49xf32> to tensor<49xbf16>
  %single = arith.truncf %y MODE : f64 to f32
  %direct = arith.truncf %y MODE : f64 to f16
  %a = arith.bitcast %half : tensor<49xf16> to tensor<49xi16>
  %b = arith.bitcast %brain : tensor<49xbf16> to tensor<49xi16>
  %c = arith.bitcast %single : f32 to i32
  %d = arith.bitcast %direct : f16 to i16
  return %a, %b, %c, %d : tensor<49xi16>, tensor<49xi16>, i32, i16
}
