// A tile of at most six rows is one block of registers, though the CPU has room for eight.
// RUN: tilewright-opt %s --check -tilewright-fuse-and-tile=cpu=skylake-avx512 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=warning
// CHECK: %{{.*}}:12 = scf.for {{.*}}vector<16xf32>

func.func @main(%a: tensor<?x9xf32>, %b: tensor<9x32xf32>, %c: tensor<6x32xf32>) -> tensor<?x32xf32> {
  %c0 = arith.constant 0 : index
  %all = tensor.dim %a, %c0 : tensor<?x9xf32>
  %rows = affine.min affine_map<()[n] -> (n, 6)>()[%all]
  %x = tensor.extract_slice %a[0, 0] [%rows, 9] [1, 1] : tensor<?x9xf32> to tensor<?x9xf32>
  %y = tensor.extract_slice %c[0, 0] [%rows, 32] [1, 1] : tensor<6x32xf32> to tensor<?x32xf32>
  %r = linalg.matmul ins(%x, %b : tensor<?x9xf32>, tensor<9x32xf32>) outs(%y : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %r : tensor<?x32xf32>
}
