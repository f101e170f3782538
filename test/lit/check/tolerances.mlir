// A narrow type loosens only the outputs that depend on it, and the second
// program has no say in the tolerance.
// RUN: sed 's/2.0 : f32/2.02 : f32/' %s > %t.off.mlir
// RUN: not tilewright check %s %t.off.mlir --entry mixed 2>&1 | FileCheck %s
// RUN: sed 's/to f64/to bf16/; s/: f64/: bf16/; s/extf/TMP/; s/truncf/extf/; s/TMP/truncf/' %s > %t.narrow.mlir
// RUN: not tilewright check %s %t.narrow.mlir --entry detour -i 0.3 2>&1 | FileCheck %s
// CHECK: error: result 0 differs {{.*}} tolerance 1.0e-04

// RUN: tilewright check %s --entry root -i -1 | FileCheck %s --check-prefix=NAN
// NAN: every element is NaN

func.func @mixed(%x: f32, %y: bf16) -> (f32, bf16) {
  %two = arith.constant 2.0 : f32
  %doubled = arith.mulf %x, %two : f32
  %squared = arith.mulf %y, %y : bf16
  return %doubled, %squared : f32, bf16
}

func.func @detour(%x: f32) -> f32 {
  %there = arith.extf %x : f32 to f64
  %back = arith.truncf %there : f64 to f32
  return %back : f32
}

func.func @root(%x: f32) -> f32 {
  %root = math.sqrt %x : f32
  return %root : f32
}
