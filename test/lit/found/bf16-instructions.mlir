// A CPU's own bf16 instructions flush denormals, and LLVM fails on some of their shuffles.
// RUN: tilewright check %s --entry tiny
// RUN: tilewright check %s --entry shuffled --lanes 16
// RUN: tilewright compile %s --entry tiny --target x86_64-linux-gnu --cpu znver4 --emit=asm | FileCheck %s
// RUN: tilewright compile %s --entry tiny --target x86_64-linux-gnu --cpu arrowlake --emit=asm | FileCheck %s
// RUN: tilewright compile %s --entry shuffled --target x86_64-linux-gnu --cpu znver4 --emit=asm | FileCheck %s
// CHECK-NOT: vcvtneps2bf16
// CHECK: ret
// CHECK-NOT: vcvtneps2bf16

func.func @tiny(%x: tensor<40xf32>) -> tensor<40xi16> {
  %scale = arith.constant dense<1.0e-38> : tensor<40xf32>
  %small = arith.mulf %x, %scale : tensor<40xf32>
  %half = arith.truncf %small : tensor<40xf32> to tensor<40xbf16>
  %bits = arith.bitcast %half : tensor<40xbf16> to tensor<40xi16>
  return %bits : tensor<40xi16>
}

func.func @shuffled(%x: tensor<2x2x64x6xbf16>) -> tensor<2x1x5x64x12xbf16> {
  %empty = tensor.empty() : tensor<2x2x64x11xbf16>
  %twice = linalg.generic {
      indexing_maps = [affine_map<(a, b, c, d) -> (a, b, c, d floordiv 2)>, affine_map<(a, b, c, d) -> (a, b, c, d)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%x : tensor<2x2x64x6xbf16>) outs(%empty : tensor<2x2x64x11xbf16>) {
  ^bb0(%in: bf16, %unused: bf16):
    %two = arith.constant 2.0 : bf16
    %product = arith.mulf %in, %two : bf16
    linalg.yield %product : bf16
  } -> tensor<2x2x64x11xbf16>
  %wide = tensor.expand_shape %twice [[0, 1], [2], [3], [4]] output_shape [2, 1, 2, 64, 11]
    : tensor<2x2x64x11xbf16> into tensor<2x1x2x64x11xbf16>
  %zero = arith.constant 0.0 : bf16
  %padded = tensor.pad %wide low[0, 0, 1, 0, 1] high[0, 0, 2, 0, 0] {
  ^bb0(%a: index, %b: index, %c: index, %d: index, %e: index):
    tensor.yield %zero : bf16
  } : tensor<2x1x2x64x11xbf16> to tensor<2x1x5x64x12xbf16>
  return %padded : tensor<2x1x5x64x12xbf16>
}
