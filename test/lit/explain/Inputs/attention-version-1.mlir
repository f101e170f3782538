// A schedule for main on x86-64-v3, to be replayed with --schedule.
// A tile size of 0 leaves a loop whole. Tilewright chooses for any layer or kernel left out.
module attributes {tilewright.schedule = {
  version = 1,
  winograd = {
  },
  kernels = {
    // contraction + contraction at attention.mlir:24:13; loops [8, 256, 64, 256], fastest in multiples of [1, 1, 16, 8]
    "batch_matmul_1" = {tile_sizes = [1, 16, 0, 0], order = [0, 1], fuse = ["batch_matmul_0.pack", "batch_matmul_0", "softmax_0", "softmax_1", "softmax_2", "softmax_3", "batch_matmul_1.pack"]}
  }
}} {}
