// A group of unit dimensions has no stride of its own.
// RUN: tilewright check %s --shape 5
func.func @main(%x: memref<1x1x?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %row = memref.collapse_shape %x [[0, 1], [2]] : memref<1x1x?xf32> into memref<1x?xf32>
  linalg.exp ins(%row : memref<1x?xf32>) outs(%row : memref<1x?xf32>)
  %element = memref.load %row[%c0, %c3] : memref<1x?xf32>
  return %element : f32
}
