// RUN: tilewright check %s
// An error after a rewritten op that spans lines is still on its own line.
// RUN: sed 's/addf %%x, %%x/addf %%x, %%missing/' %s > %t.mlir
// RUN: not tilewright-opt %t.mlir 2>&1 | FileCheck %s
// RUN: not tilewright run %t.mlir 2>&1 | FileCheck %s

func @main(%out: memref<4xf32>) {
  %x = constant 1.0 : f32
  linalg.fill(%out,
              %x)
    : memref<4xf32>, f32
  // CHECK: .mlir:[[@LINE+1]]:{{[0-9]+}}: error: use of undeclared SSA value
  %y = addf %x, %x : f32
  return
}
