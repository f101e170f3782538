// A schedule for main on x86-64-v3, to be replayed with --schedule.
// A tile size of 0 leaves a loop whole. Tilewright chooses for any layer or kernel left out.
module attributes {tilewright.schedule = {
  version = 1,
  winograd = {
    "conv_2d_nhwc_hwcf_0" = "F_4_3"
  },
  kernels = {
    // winograd F_4_3 at convolution.mlir:19:13; loops [1, 14, 14, 64], fastest in multiples of [0, 1, 1, 16]
    "conv_2d_nhwc_hwcf_0" = {tile_sizes = [0, 7, 0, 0], order = [1], fuse = ["conv_2d_nhwc_hwcf_0.filter", "conv_2d_nhwc_hwcf_0.pad", "conv_2d_nhwc_hwcf_0.input", "conv_2d_nhwc_hwcf_0.product"]}
  }
}} {}
