// Trips go to threads only where they provably share no memory.
// RUN: for entry in tiles nested scratch; do \
// RUN:   tilewright compile %s --entry $entry --emit=mlir | grep twRunTrips || exit 1; \
// RUN:   tilewright check %s --entry $entry --threads 3 || exit 1; done
// RUN: for entry in summed shifted; do \
// RUN:   tilewright compile %s --entry $entry --emit=mlir | not grep twRunTrips || exit 1; \
// RUN:   tilewright check %s --entry $entry --threads 3 || exit 1; done

!row = memref<50xf32, strided<[1], offset: ?>>

func.func private @tiles(%a: tensor<61x20xf32>, %b: tensor<20x45xf32>, %c: tensor<61x45xf32>) -> tensor<61x45xf32> {
  %d = linalg.matmul {tiled} ins(%a, %b : tensor<61x20xf32>, tensor<20x45xf32>)
    outs(%c : tensor<61x45xf32>) -> tensor<61x45xf32>
  return %d : tensor<61x45xf32>
}

func.func private @nested(%a: memref<9x50xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c9 = arith.constant 9 : index
  scf.for %again = %c0 to %c2 step %c1 {
    scf.parallel (%i) = (%c1) to (%c9) step (%c2) {
      %row = memref.subview %a[%i, 0] [1, 50] [1, 1] : memref<9x50xf32> to !row
      linalg.tanh ins(%row : !row) outs(%row : !row)
    }
  }
  return
}

func.func private @scratch(%a: memref<9x50xf32>, %scale: f32) {
  scf.forall (%i) in (9) {
    %row = memref.subview %a[%i, 0] [1, 50] [1, 1] : memref<9x50xf32> to !row
    %own = memref.alloc() : memref<50xf32>
    linalg.exp ins(%row : !row) outs(%own : memref<50xf32>)
    memref.store %scale, %own[%i] : memref<50xf32>
    linalg.add ins(%own, %row : memref<50xf32>, !row) outs(%row : !row)
  }
  return
}

func.func private @summed(%a: memref<9x50xf32>, %sum: memref<50xf32>) {
  scf.forall (%i) in (9) {
    %row = memref.subview %a[%i, 0] [1, 50] [1, 1] : memref<9x50xf32> to !row
    linalg.add ins(%sum, %row : memref<50xf32>, !row) outs(%sum : memref<50xf32>)
  }
  return
}

func.func private @shifted(%a: memref<9x50xf32>) {
  scf.forall (%i) in (8) {
    %next = affine.apply affine_map<(i) -> (i + 1)>(%i)
    %from = memref.subview %a[%i, 0] [1, 50] [1, 1] : memref<9x50xf32> to !row
    %to = memref.subview %a[%next, 0] [1, 50] [1, 1] : memref<9x50xf32> to !row
    linalg.tanh ins(%from : !row) outs(%to : !row)
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {tiled} in %module : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %root tile_sizes [8, 16]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
