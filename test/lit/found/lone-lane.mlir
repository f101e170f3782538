// A truncating store of one lane leaves the elements after it alone.
// RUN: tilewright check %s --entry masked
// RUN: tilewright check %s --entry transposed

func.func @masked(%from: memref<4xi32>, %to: memref<8xi8>) {
  %c0 = arith.constant 0 : index
  %first = vector.constant_mask [1] : vector<4xi1>
  %wide = vector.load %from[%c0] : memref<4xi32>, vector<4xi32>
  %narrow = arith.trunci %wide : vector<4xi32> to vector<4xi8>
  vector.maskedstore %to[%c0], %first, %narrow : memref<8xi8>, vector<4xi1>, vector<4xi8>
  return
}

func.func @transposed(%from: tensor<49x16xi32>) -> tensor<16x49xi8> {
  %empty = tensor.empty() : tensor<16x49xi8>
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%from : tensor<49x16xi32>) outs(%empty : tensor<16x49xi8>) {
  ^bb0(%wide: i32, %unused: i8):
    %narrow = arith.trunci %wide : i32 to i8
    linalg.yield %narrow : i8
  } -> tensor<16x49xi8>
  return %r : tensor<16x49xi8>
}
