// Each function against libm, element by element: within a relative 1e-6 over
// its whole range, and the same at zeros, infinities and NaN.

// RUN: sed 's/FUNCTION/math.exp %%x/; s/REFERENCE/math.exp %%wide/' %s | tilewright run -
// RUN: sed 's/FUNCTION/math.log %%x/; s/REFERENCE/math.log %%wide/' %s | tilewright run -
// RUN: sed 's/FUNCTION/math.tanh %%x/; s/REFERENCE/math.tanh %%wide/' %s | tilewright run -
// RUN: sed 's/FUNCTION/math.erf %%x/; s/REFERENCE/math.erf %%wide/' %s | tilewright run -
// RUN: sed 's/FUNCTION/math.rsqrt %%x/; s/REFERENCE/math.rsqrt %%wide/' %s | tilewright run -
// RUN: sed 's/FUNCTION/math.powf %%x, %%y/; s/REFERENCE/math.powf %%wide, %%power/' %s | tilewright run -
// The comparison can fail.
// RUN: sed 's/FUNCTION/math.erf %%x/; s/REFERENCE/math.tanh %%wide/' %s | not tilewright run -

#each = affine_map<(i, j) -> (i, j)>
func.func @main() {
  %exponents = arith.constant dense<[0.0, 1.0, -3.0, 2.0, 0.5, -7.3, 0x7F800000, 0xFF800000, 0x7FC00000]> : tensor<9xf32>
  %empty = tensor.empty() : tensor<9x65536xf32>
  // Every float whose low half is zero.
  %xs = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel", "parallel"]} outs(%empty : tensor<9x65536xf32>) {
  ^bb0(%old: f32):
    %j = linalg.index 1 : index
    %half = arith.index_cast %j : index to i32
    %c16 = arith.constant 16 : i32
    %bits = arith.shli %half, %c16 : i32
    %value = arith.bitcast %bits : i32 to f32
    linalg.yield %value : f32
  } -> tensor<9x65536xf32>
  %found = linalg.generic {indexing_maps = [#each, affine_map<(i, j) -> (i)>, #each], iterator_types = ["parallel", "parallel"]}
      ins(%xs, %exponents : tensor<9x65536xf32>, tensor<9xf32>) outs(%empty : tensor<9x65536xf32>) {
  ^bb0(%x: f32, %y: f32, %old: f32):
    %value = FUNCTION : f32
    linalg.yield %value : f32
  } -> tensor<9x65536xf32>

  // Scalar code outside any structured op calls libm.
  %relative = arith.constant 1.0e-6 : f32
  %subnormal = arith.constant 3.0e-45 : f32
  affine.for %i = 0 to 9 {
    affine.for %j = 0 to 65536 {
      %argument = tensor.extract %xs[%i, %j] : tensor<9x65536xf32>
      %exponent = tensor.extract %exponents[%i] : tensor<9xf32>
      %ours = tensor.extract %found[%i, %j] : tensor<9x65536xf32>
      %wide = arith.extf %argument : f32 to f64
      %power = arith.extf %exponent : f32 to f64
      %exact = REFERENCE : f64
      %wanted = arith.truncf %exact : f64 to f32
      %difference = arith.subf %ours, %wanted : f32
      %error = math.absf %difference : f32
      %size = math.absf %wanted : f32
      %allowed = math.fma %size, %relative, %subnormal : f32
      %close = arith.cmpf olt, %error, %allowed : f32
      %equal = arith.cmpf oeq, %ours, %wanted : f32
      %oursIsNan = math.isnan %ours : f32
      %wantedIsNan = math.isnan %wanted : f32
      %bothNan = arith.andi %oursIsNan, %wantedIsNan : i1
      %same = arith.ori %equal, %bothNan : i1
      %good = arith.ori %close, %same : i1
      cf.assert %good, "differs from libm"
    }
  }
  return
}
