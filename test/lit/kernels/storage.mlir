// What a buffer holds, and when.
// RUN: tilewright check %s --entry flags
// RUN: tilewright check %s --entry overwritten
// RUN: tilewright check %s --entry growing
// RUN: tilewright check %s --entry growingInCalls
// RUN: tilewright check %s --entry elsewhere
// RUN: tilewright check %s --entry interleaved
// RUN: tilewright check %s --entry twoTiles
// RUN: tilewright run %s --entry masked -i 7 | FileCheck %s

// Flags take a byte each in memory, and a bit each in a vector.
func.func @flags(%a: memref<3x9xi1>, %b: memref<3x9xi1>, %c: memref<9xi1>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %block = vector.transfer_read %a[%c0, %c1], %true : memref<3x9xi1>, vector<4x9xi1>
  vector.transfer_write %block, %b[%c0, %c0] : vector<4x9xi1>, memref<3x9xi1>
  %row = vector.load %a[%c1, %c0] : memref<3x9xi1>, vector<8xi1>
  %pair = affine.vector_load %a[2, 3] : memref<3x9xi1>, vector<2xi1>
  affine.vector_store %pair, %c[7] : memref<9xi1>, vector<2xi1>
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

func.func private @grow(%steps: index) -> index {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %length = memref.get_global @length : memref<index>
  %old = memref.load %length[] : memref<index>
  %new = arith.addi %old, %one : index
  memref.store %new, %length[] : memref<index>
  %done = arith.cmpi eq, %steps, %zero : index
  %last = scf.if %done -> index {
    scf.yield %new : index
  } else {
    %fewer = arith.subi %steps, %one : index
    %later = func.call @grow(%fewer) : (index) -> index
    scf.yield %later : index
  }
  return %last : index
}
func.func @growingInCalls(%steps: index, %value: f32) -> tensor<?xf32> {
  %length = call @grow(%steps) : (index) -> index
  %all = tensor.splat %value[%length] : tensor<?xf32>
  return %all : tensor<?xf32>
}

// Kernels want their last dimension dense.
func.func @interleaved(%a: tensor<6xf32>, %both: tensor<12xf32>) -> tensor<12xf32> {
  %r = scf.forall (%i) in (2) shared_outs(%shared = %both) -> tensor<12xf32> {
    %half = tensor.extract_slice %shared[%i] [6] [2] : tensor<12xf32> to tensor<6xf32>
    %sum = linalg.add ins(%a, %half : tensor<6xf32>, tensor<6xf32>) outs(%half : tensor<6xf32>) -> tensor<6xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %sum into %shared[%i] [6] [2] : tensor<6xf32> into tensor<12xf32>
    }
  }
  return %r : tensor<12xf32>
}

// The second tile is what the first replaces.
func.func @twoTiles(%a: tensor<4xf32>, %b: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %r:2 = scf.forall (%i) = (0) to (4) step (2) shared_outs(%new = %a, %old = %b) -> (tensor<4xf32>, tensor<4xf32>) {
    %tile = tensor.extract_slice %new[%i] [2] [1] : tensor<4xf32> to tensor<2xf32>
    %doubled = arith.addf %tile, %tile : tensor<2xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %doubled into %new[%i] [2] [1] : tensor<2xf32> into tensor<4xf32>
      tensor.parallel_insert_slice %tile into %old[%i] [2] [1] : tensor<2xf32> into tensor<4xf32>
    }
  }
  return %r#0, %r#1 : tensor<4xf32>, tensor<4xf32>
}

// The constant cannot be written, and the lanes past its end divide by zero.
// CHECK: [7, 3, 2]
func.func @masked(%n: i32) -> tensor<3xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %divisors = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %mask = vector.constant_mask [3] : vector<8xi1>
  %lanes = vector.transfer_read %divisors[%c0], %zero : tensor<3xi32>, vector<8xi32>
  %dividends = vector.broadcast %n : i32 to vector<8xi32>
  %quotients = arith.divsi %dividends, %lanes : vector<8xi32>
  %r = vector.mask %mask {
    vector.transfer_write %quotients, %divisors[%c0] : vector<8xi32>, tensor<3xi32>
  } : vector<8xi1> -> tensor<3xi32>
  return %r : tensor<3xi32>
}
