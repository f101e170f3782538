// A sum in any spelling becomes one addition, which is chunked and vectorised.
// RUN: tilewright check %s --tolerance 2e-6 --print-after sums 2>&1 | FileCheck %s
// CHECK: then addf(a0, select({{.*}}, addf(negf({{.*}}), {{.*}}), -0))
func.func @main(%x: tensor<300000xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %total = linalg.reduce ins(%x : tensor<300000xf32>) outs(%zero : tensor<f32>) dimensions = [0]
    (%v: f32, %sum: f32) {
      %third = arith.constant 0.3 : f32
      %less = arith.subf %sum, %v : f32
      %more = arith.addf %third, %less : f32
      %counts = arith.cmpf olt, %v, %third : f32
      %next = arith.select %counts, %more, %sum : f32
      linalg.yield %next : f32
    }
  return %total : tensor<f32>
}
