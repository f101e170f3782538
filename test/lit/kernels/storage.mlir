// What a buffer holds, and when.
// RUN: tilewright check %s --entry flags
// RUN: tilewright check %s --entry overwritten
// RUN: tilewright check %s --entry growing
// RUN: tilewright check %s --entry elsewhere

// Flags take a byte each in memory, and a bit each in a vector.
func.func @flags(%a: memref<3x9xi1>, %b: memref<3x9xi1>, %c: memref<9xi1>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %block = vector.transfer_read %a[%c0, %c1], %true : memref<3x9xi1>, vector<4x9xi1>
  vector.transfer_write %block, %b[%c0, %c0] : vector<4x9xi1>, memref<3x9xi1>
  %row = vector.load %a[%c1, %c0] : memref<3x9xi1>, vector<8xi1>
  %mask = vector.constant_mask [5] : vector<8xi1>
  vector.maskedstore %c[%c1], %mask, %row : memref<9xi1>, vector<8xi1>, vector<8xi1>
  return
}

func.func @overwritten(%a: tensor<4xf32>, %b: memref<4xf32>) -> tensor<4xf32> {
  %earlier = bufferization.to_tensor %b restrict : memref<4xf32> to tensor<4xf32>
  %sum = arith.addf %a, %earlier : tensor<4xf32>
  bufferization.materialize_in_destination %a in writable %b : (tensor<4xf32>, memref<4xf32>) -> ()
  return %sum : tensor<4xf32>
}

// Asking for the result's extent must not count as a call.
memref.global "private" @length : memref<index> = dense<2>
func.func @growing(%a: tensor<9xf32>) -> tensor<?xf32> {
  %one = arith.constant 1 : index
  %length = memref.get_global @length : memref<index>
  %old = memref.load %length[] : memref<index>
  %new = arith.addi %old, %one : index
  memref.store %new, %length[] : memref<index>
  %head = tensor.extract_slice %a[0] [%new] [1] : tensor<9xf32> to tensor<?xf32>
  return %head : tensor<?xf32>
}

func.func @elsewhere(%a: memref<4x5xf32, 1>, %b: memref<2x5xf32>) {
  %rows = memref.subview %a[1, 0] [2, 5] [1, 1] : memref<4x5xf32, 1> to memref<2x5xf32, strided<[5, 1], offset: 5>, 1>
  linalg.copy ins(%rows : memref<2x5xf32, strided<[5, 1], offset: 5>, 1>) outs(%b : memref<2x5xf32>)
  return
}
