// RUN: tilewright-opt %s -test-linalg-fusion-transform-patterns -split-input-file | FileCheck %s --check-prefix=KEPT
// RUN: tilewright-opt %s -test-linalg-fusion-transform-patterns=erase-originals -split-input-file -verify-diagnostics | FileCheck %s
// RUN: %root/test/lit/fusion/Inputs/same-numbers.sh %s %t -test-linalg-fusion-transform-patterns=erase-originals

// The output is indexed by both parallel loops.
func.func @output(%a: memref<37x19xf32>, %source: memref<19x70xf32>, %b: memref<19x70xf32>, %c: memref<37x70xf32>) {
  linalg.copy ins(%source : memref<19x70xf32>) outs(%b : memref<19x70xf32>)
  %z.value = arith.constant 1.5 : f32
  linalg.fill ins(%z.value : f32) outs(%c : memref<37x70xf32>)
  linalg.matmul {__internal_linalg_transform__ = "out_fusion"} ins(%a, %b : memref<37x19xf32>, memref<19x70xf32>)
      outs(%c : memref<37x70xf32>)
  return
}
// CHECK-LABEL: @output(
// CHECK: linalg.copy
// CHECK-NOT: linalg.fill
// CHECK: scf.parallel (%{{.*}}, %{{.*}}) =
// CHECK: linalg.fill {{.*}}"after_out_fusion_producer"
// CHECK: scf.for
// CHECK: linalg.matmul {{.*}}"after_out_fusion"
// CHECK-NOT: linalg.
// CHECK: return
// KEPT-LABEL: @output(
// KEPT: linalg.fill {{.*}}"after_out_fusion_original"
// KEPT: scf.parallel
// KEPT: linalg.matmul {{.*}}"after_out_fusion_original"

// -----

// The right factor shares only the columns.
func.func @right(%a: memref<37x19xf32>, %source: memref<19x70xf32>, %b: memref<19x70xf32>, %c: memref<37x70xf32>) {
  linalg.copy ins(%source : memref<19x70xf32>) outs(%b : memref<19x70xf32>)
  %z.value = arith.constant 1.5 : f32
  linalg.fill ins(%z.value : f32) outs(%c : memref<37x70xf32>)
  linalg.matmul {__internal_linalg_transform__ = "rhs_fusion"} ins(%a, %b : memref<37x19xf32>, memref<19x70xf32>)
      outs(%c : memref<37x70xf32>)
  return
}
// CHECK-LABEL: @right(
// CHECK: linalg.fill
// CHECK: scf.parallel (%{{[^,]*}}) =
// CHECK: linalg.copy {{.*}}"after_rhs_fusion_producer"
// CHECK: scf.parallel
// CHECK: scf.for
// CHECK: linalg.matmul {{.*}}"after_rhs_fusion"
// CHECK-NOT: linalg.
// CHECK: return

// -----

// The marked operand has no producer.
func.func @untouched(%a: memref<37x19xf32>, %source: memref<19x70xf32>, %b: memref<19x70xf32>, %c: memref<37x70xf32>) {
  linalg.copy ins(%source : memref<19x70xf32>) outs(%b : memref<19x70xf32>)
  %z.value = arith.constant 1.5 : f32
  linalg.fill ins(%z.value : f32) outs(%c : memref<37x70xf32>)
  linalg.matmul {__internal_linalg_transform__ = "lhs_fusion"} ins(%a, %b : memref<37x19xf32>, memref<19x70xf32>)
      outs(%c : memref<37x70xf32>)
  return
}
// CHECK-LABEL: @untouched(
// CHECK-NOT: scf.
// CHECK: linalg.matmul {{.*}}"lhs_fusion"
// CHECK-NOT: scf.
// CHECK: return
