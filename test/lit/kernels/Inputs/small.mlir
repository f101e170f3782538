func.func @main(%image: memref<1x11x9x20xf32>, %filter: memref<9x3x3x20xf32>, %out: memref<1x9x7x9xf32>) {
  linalg.conv_2d_nhwc_fhwc ins(%image, %filter : memref<1x11x9x20xf32>, memref<9x3x3x20xf32>)
                           outs(%out : memref<1x9x7x9xf32>)
  return
}
