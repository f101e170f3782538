// A lane that runs past a view's row goes on in the view's next row.
// RUN: tilewright check %s

func.func @main(%whole: memref<6x9xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %view = memref.subview %whole[1, 2] [4, 3] [1, 1] : memref<6x9xf32> to memref<4x3xf32, strided<[9, 1], offset: 11>>
  %lanes = arith.constant dense<[0, 2, 7, 4]> : vector<4xi32>
  %all = vector.constant_mask [4] : vector<4xi1>
  %zeros = arith.constant dense<0.0> : vector<4xf32>
  %v = vector.gather %view[%c0, %c1] [%lanes], %all, %zeros
    : memref<4x3xf32, strided<[9, 1], offset: 11>>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %view[%c1, %c0] [%lanes], %all, %v
    : memref<4x3xf32, strided<[9, 1], offset: 11>>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  return
}
