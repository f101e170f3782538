// Views of one buffer get a kernel where they cannot overlap, and keep the
// order of plain loops where they can.

// RUN: tilewright check %s --entry apart
// RUN: tilewright explain %s --entry apart | FileCheck %s
// CHECK: contraction
!left = memref<20x20xf32, strided<[40, 1]>>
!right = memref<20x20xf32, strided<[40, 1], offset: 20>>
func.func @apart(%all: memref<20x40xf32>) {
  %left = memref.subview %all[0, 0] [20, 20] [1, 1] : memref<20x40xf32> to !left
  %right = memref.subview %all[0, 20] [20, 20] [1, 1] : memref<20x40xf32> to !right
  linalg.matmul ins(%left, %left : !left, !left) outs(%right : !right)
  return
}

// RUN: tilewright check %s --entry overlapping
!shifted = memref<20x20xf32, strided<[40, 1], offset: 1>>
func.func @overlapping(%all: memref<20x40xf32>) {
  %left = memref.subview %all[0, 0] [20, 20] [1, 1] : memref<20x40xf32> to !left
  %shifted = memref.subview %all[0, 1] [20, 20] [1, 1] : memref<20x40xf32> to !shifted
  linalg.add ins(%left, %shifted : !left, !shifted) outs(%shifted : !shifted)
  return
}
