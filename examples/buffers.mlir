// d = (a * b) * c on buffers, for any number of rows.
//
//   tilewright run examples/buffers.mlir --shape 100x64 --shape 100x32

func.func @main(%a: memref<?x64xf32>, %b: memref<64x96xf32>, %c: memref<96x32xf32>, %d: memref<?x32xf32>) {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %rows = memref.dim %a, %c0 : memref<?x64xf32>
  %ab = memref.alloc(%rows) : memref<?x96xf32>
  linalg.fill ins(%zero : f32) outs(%ab : memref<?x96xf32>)
  linalg.matmul ins(%a, %b : memref<?x64xf32>, memref<64x96xf32>) outs(%ab : memref<?x96xf32>)
  linalg.fill ins(%zero : f32) outs(%d : memref<?x32xf32>)
  linalg.matmul ins(%ab, %c : memref<?x96xf32>, memref<96x32xf32>) outs(%d : memref<?x32xf32>)
  memref.dealloc %ab : memref<?x96xf32>
  return
}
