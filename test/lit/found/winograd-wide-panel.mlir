// A filter that is transformed at run time into panels of several vectors.
// RUN: tilewright check %s --lanes 8 --threads 1 --winograd auto --shape 2x16x17x3 --shape 3x3x3x9
func.func @main(%arg0: memref<2x16x17x?xf32>, %arg1: memref<3x3x?x9xf32>, %arg2: memref<2x15x16x10xf32>) -> () {
  %0 = arith.constant 3 : index
  %1 = memref.dim %arg0, %0 : memref<2x16x17x?xf32>
  %2 = memref.cast %arg2 : memref<2x15x16x10xf32> to memref<2x15x16x10xf32, strided<[?, ?, ?, ?], offset: ?>>
  %3 = memref.subview %2[0, 1, 1, 1] [2, 14, 15, 9] [1, 1, 1, 1] : memref<2x15x16x10xf32, strided<[?, ?, ?, ?], offset: ?>> to memref<2x14x15x9xf32, strided<[?, ?, ?, ?], offset: ?>>
  %4 = arith.constant 0.0 : f32
  linalg.fill ins(%4 : f32) outs(%3 : memref<2x14x15x9xf32, strided<[?, ?, ?, ?], offset: ?>>)
  linalg.conv_2d_nhwc_hwcf {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>, op0} ins(%arg0, %arg1 : memref<2x16x17x?xf32>, memref<3x3x?x9xf32>) outs(%3 : memref<2x14x15x9xf32, strided<[?, ?, ?, ?], offset: ?>>) 
  return
}
