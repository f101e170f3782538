// A sum that lands beside a half may round either way, but no other may.
// RUN: sed 's/dense<0.3>/dense<0.30002>/' %s > %t.close.mlir
// RUN: tilewright check %s %t.close.mlir --entry quantise | FileCheck %s --check-prefix=CLOSE
// CLOSE: result 0: some elements differ from f64's, from close calls in rounding

// RUN: sed 's/dense<0.3>/dense<0.301>/' %s > %t.scale.mlir
// RUN: not tilewright check %s %t.scale.mlir --entry quantise 2>&1 | FileCheck %s
// RUN: sed 's/math.roundeven/math.floor/' %s > %t.floor.mlir
// RUN: not tilewright check %s %t.floor.mlir --entry quantise 2>&1 | FileCheck %s
// RUN: not tilewright check %s %t.close.mlir --entry quantise --tolerance 1e-4 2>&1 | FileCheck %s
// RUN: sed 's/dense<0.3>/dense<0.0001>/; s/xi8/xi32/' %s > %t.large.mlir
// RUN: sed 's/math.roundeven/math.floor/' %t.large.mlir | not tilewright check %t.large.mlir - --entry quantise 2>&1 | FileCheck %s
// An exact half is no close call.
// RUN: sed 's/math.roundeven/math.round/' %s > %t.away.mlir
// RUN: not tilewright check %s %t.away.mlir --entry tie -i 2.5 2>&1 | FileCheck %s
// CHECK: result 0 differs

// RUN: tilewright check %s --entry assertion

func.func @quantise(%a: tensor<128x64xf32>, %b: tensor<64x128xf32>) -> tensor<128x128xi8> {
  %zero = arith.constant dense<0.0> : tensor<128x128xf32>
  %step = arith.constant dense<0.3> : tensor<128x128xf32>
  %sum = linalg.matmul ins(%a, %b : tensor<128x64xf32>, tensor<64x128xf32>) outs(%zero : tensor<128x128xf32>)
    -> tensor<128x128xf32>
  %steps = arith.divf %sum, %step : tensor<128x128xf32>
  %whole = math.roundeven %steps : tensor<128x128xf32>
  %q = arith.fptosi %whole : tensor<128x128xf32> to tensor<128x128xi8>
  return %q : tensor<128x128xi8>
}

func.func @tie(%x: f32) -> f32 {
  %whole = math.roundeven %x : f32
  return %whole : f32
}

// This holds in f32, and not in f64.
func.func @assertion() {
  %tenth = arith.constant 0.1 : f32
  %ten = arith.constant 10.0 : f32
  %one = arith.constant 1.0 : f32
  %product = arith.mulf %tenth, %ten : f32
  %holds = arith.cmpf oeq, %product, %one : f32
  cf.assert %holds, "ten tenths"
  return
}
