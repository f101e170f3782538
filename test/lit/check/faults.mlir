// RUN: not tilewright check %s --entry unfilled 2>&1 | FileCheck %s --check-prefix=UNFILLED
// RUN: tilewright compile %s --entry unfilled --emit=mlir 2>&1 | FileCheck %s --check-prefix=WARNING
func.func @unfilled(%a: memref<4x4xf32>, %out: memref<4x4xf32>) {
  // UNFILLED: faults.mlir:[[@LINE+6]]:3: error: 'linalg.matmul' reads an uninitialised value that reaches argument 1 at [0, 0]
  // UNFILLED: faults.mlir:[[@LINE+4]]:10: note: {{.*}} linalg.fill
  // WARNING: faults.mlir:[[@LINE+4]]:3: warning: 'linalg.matmul' reads an uninitialised value
  // WARNING: faults.mlir:[[@LINE+2]]:10: note: {{.*}} linalg.fill

  %sum = memref.alloc() : memref<4x4xf32>
  linalg.matmul ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%sum : memref<4x4xf32>)
  memref.copy %sum, %out : memref<4x4xf32> to memref<4x4xf32>
  return
}

// A window gives only its shape, and an elementwise op does not read its output.
// RUN: tilewright run %s --entry harmless 2>&1 | not grep warning
// RUN: tilewright check %s --entry harmless
func.func @harmless(%x: tensor<1x4x1xf32>, %init: tensor<1x3x1xf32>) -> tensor<1x3x1xf32> {
  %window = tensor.empty() : tensor<2xf32>
  %most = linalg.pooling_nwc_max ins(%x, %window : tensor<1x4x1xf32>, tensor<2xf32>)
                                 outs(%init : tensor<1x3x1xf32>) -> tensor<1x3x1xf32>
  %empty = tensor.empty() : tensor<1x3x1xf32>
  %y = linalg.exp ins(%most : tensor<1x3x1xf32>) outs(%empty : tensor<1x3x1xf32>) -> tensor<1x3x1xf32>
  return %y : tensor<1x3x1xf32>
}

// Integers are exact, so with a tolerance that no f32 code meets, the softmax is
// the first kernel to differ.
// RUN: tilewright check %s --entry three | FileCheck %s --check-prefix=AGREES
// RUN: not tilewright check %s --entry three --tolerance 1e-12 --schedule %S/Inputs/unfused.mlir 2>&1 \
// RUN:   | FileCheck %s --check-prefix=KERNEL
// AGREES: result 0: error {{.*}}e-0
// AGREES: ok: the compiled program agrees with the interpreter (tolerance 1.0e-04)
func.func @three(%a: tensor<64x64xi8>, %zero: tensor<64x64xi32>) -> tensor<64x64xf32> {
  %product = linalg.matmul ins(%a, %a : tensor<64x64xi8>, tensor<64x64xi8>)
                           outs(%zero : tensor<64x64xi32>) -> tensor<64x64xi32>
  %seven = arith.constant dense<7> : tensor<64x64xi32>
  %small = arith.remsi %product, %seven : tensor<64x64xi32>
  %real = arith.sitofp %small : tensor<64x64xi32> to tensor<64x64xf32>
  // KERNEL: faults.mlir:[[@LINE+2]]:11: error: kernel {{.*}} is the first that differs: element [{{[0-9]+}}, {{[0-9]+}}] is
  // KERNEL: note: result 0 differs
  %soft = linalg.softmax dimension(0) ins(%real : tensor<64x64xf32>) outs(%real : tensor<64x64xf32>) -> tensor<64x64xf32>
  %last = linalg.matmul ins(%soft, %soft : tensor<64x64xf32>, tensor<64x64xf32>)
                        outs(%soft : tensor<64x64xf32>) -> tensor<64x64xf32>
  return %last : tensor<64x64xf32>
}

// f32 overflows where f64 does not, and that is the program's own doing.
// RUN: tilewright check %s --entry overflows -i 1e30 | grep 'float types explain'
func.func @overflows(%x: f32) -> f32 {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}
