// What an op leaves unwritten keeps its value, though the destination has to be copied.
// RUN: for entry in $(sed -n 's/^func.func @\([a-z]*\).*/\1/p' %s); do \
// RUN:   tilewright check %s --entry $entry || exit 1; done

func.func @diagonal(%x: tensor<5xf32>, %rest: tensor<5x5xf32>) -> tensor<5x5xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<5xf32>) outs(%rest : tensor<5x5xf32>) {
  ^bb0(%a: f32, %old: f32):
    linalg.yield %a : f32
  } -> tensor<5x5xf32>
  return %y : tensor<5x5xf32>
}

func.func @row(%x: f32, %rest: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %c0 = arith.constant 0 : index
  %v = vector.broadcast %x : f32 to vector<4xf32>
  %y = vector.transfer_write %v, %rest[%c0, %c0] : vector<4xf32>, tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

func.func @masked(%x: f32, %rest: tensor<8xf32>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %v = vector.broadcast %x : f32 to vector<8xf32>
  %some = vector.constant_mask [3] : vector<8xi1>
  %y = vector.transfer_write %v, %rest[%c0], %some : vector<8xf32>, tensor<8xf32>
  return %y : tensor<8xf32>
}

func.func @transposed(%x: tensor<3x2x5xf32>, %rest: tensor<3x2x5xf32>) -> tensor<3x2x5xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %some = vector.constant_mask [2, 4] : vector<4x8xi1>
  %v = vector.transfer_read %x[%c0, %c1, %c0], %one, %some {permutation_map = affine_map<(i, j, k) -> (k, i)>}
    : tensor<3x2x5xf32>, vector<8x4xf32>
  %y = vector.transfer_write %v, %rest[%c0, %c0, %c0] {permutation_map = affine_map<(i, j, k) -> (k, i)>}
    : vector<8x4xf32>, tensor<3x2x5xf32>
  return %y : tensor<3x2x5xf32>
}
