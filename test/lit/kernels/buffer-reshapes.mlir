// A group of unit dimensions has no stride of its own.
// RUN: tilewright check %s --entry main --shape 5
func.func @main(%x: memref<1x1x?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %row = memref.collapse_shape %x [[0, 1], [2]] : memref<1x1x?xf32> into memref<1x?xf32>
  linalg.exp ins(%row : memref<1x?xf32>) outs(%row : memref<1x?xf32>)
  %element = memref.load %row[%c0, %c3] : memref<1x?xf32>
  return %element : f32
}

// A group may have several dynamic extents.
// RUN: tilewright check %s --entry grid --shape 12
func.func @grid(%x: memref<?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %length = memref.dim %x, %c0 : memref<?xf32>
  %rows = arith.divui %length, %c3 : index
  %columns = arith.divui %length, %rows : index
  %grid = memref.expand_shape %x [[0, 1]] output_shape [%rows, %columns] : memref<?xf32> into memref<?x?xf32>
  %element = memref.load %grid[%c3, %c2] : memref<?x?xf32>
  return %element : f32
}
