// One rounding that goes the other way changes a row of the next layer, and so on.
// RUN: tilewright check %s | FileCheck %s
// RUN: sed 's/dense<6.53>/dense<6.53001>/' %s | tilewright check %s - | FileCheck %s
// CHECK: result 0: error {{.*}}, from close calls in rounding; each layer is right for its own inputs
// RUN: not tilewright check %s --tolerance 1e-4

// A fault is found in its layer, even one that is smaller than that spread.
// RUN: sed 's/%%p4, %%step/%%p4, %%other/' %s | not tilewright check %s - 2>&1 | FileCheck %s --check-prefix=SCALE
// SCALE: error: layer 4 is the first that differs: element
// RUN: sed 's/roundeven %%s2/floor %%s2/' %s | not tilewright check %s - 2>&1 | FileCheck %s --check-prefix=FLOOR
// FLOOR: error: layer 2 is the first that differs: element
// RUN: sed 's/%%q5, %%step/%%q5, %%other/' %s | not tilewright check %s - 2>&1 | FileCheck %s --check-prefix=LAST
// LAST: error: result 0 differs

!rows = tensor<256x128xf32>
!weights = tensor<128x128xf32>
func.func @main(%x: !rows, %w: !weights) -> !rows {
  %zero = arith.constant dense<0.0> : !rows
  %levels = arith.constant dense<250.0> : !rows
  %step = arith.constant dense<6.53> : !rows
  %other = arith.constant dense<6.535> : !rows
  %s0 = arith.mulf %x, %levels : !rows
  %q0 = math.roundeven %s0 : !rows
  %p1 = linalg.matmul ins(%q0, %w : !rows, !weights) outs(%zero : !rows) -> !rows
  %s1 = arith.divf %p1, %step : !rows
  %q1 = math.roundeven %s1 : !rows
  %p2 = linalg.matmul ins(%q1, %w : !rows, !weights) outs(%zero : !rows) -> !rows
  %s2 = arith.divf %p2, %step : !rows
  %q2 = math.roundeven %s2 : !rows
  %p3 = linalg.matmul ins(%q2, %w : !rows, !weights) outs(%zero : !rows) -> !rows
  %s3 = arith.divf %p3, %step : !rows
  %q3 = math.roundeven %s3 : !rows
  %p4 = linalg.matmul ins(%q3, %w : !rows, !weights) outs(%zero : !rows) -> !rows
  %s4 = arith.divf %p4, %step : !rows
  %q4 = math.roundeven %s4 : !rows
  %p5 = linalg.matmul ins(%q4, %w : !rows, !weights) outs(%zero : !rows) -> !rows
  %s5 = arith.divf %p5, %step : !rows
  %q5 = math.roundeven %s5 : !rows
  %y = arith.mulf %q5, %step : !rows
  return %y : !rows
}
