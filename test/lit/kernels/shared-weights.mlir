// Two products with the same weights pack them once: 4 KiB, not 8.
// RUN: python3 -c 'print(open("%s").read().replace("WEI" "GHTS", str([[(i * j) %% 7 / 8 for i in range(32)] for j in range(32)])))' > %t.mlir
// RUN: tilewright explain %t.mlir --cpu x86-64-v3 | FileCheck %s
// RUN: tilewright check %t.mlir
// CHECK: weights 4.0 KiB

func.func @main(%x: tensor<12x32xf32>) -> tensor<12x32xf32> {
  %w = arith.constant dense<WEIGHTS> : tensor<32x32xf32>
  %once = linalg.matmul ins(%x, %w : tensor<12x32xf32>, tensor<32x32xf32>) outs(%x : tensor<12x32xf32>) -> tensor<12x32xf32>
  %twice = linalg.matmul ins(%once, %w : tensor<12x32xf32>, tensor<32x32xf32>) outs(%x : tensor<12x32xf32>) -> tensor<12x32xf32>
  return %twice : tensor<12x32xf32>
}
