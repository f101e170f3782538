// A factor that lies as a panel is read in place, unless a saved schedule names its copy.
// RUN: tilewright explain %s --cpu haswell | FileCheck %s --implicit-check-not=.pack
// RUN: tilewright check %s
// RUN: echo 'module attributes {tilewright.schedule = {version = 1, kernels = {matmul_0 = {fuse = ["matmul_0.pack"]}}}} {}' > %t
// RUN: tilewright explain %s --cpu haswell --schedule %t 2>&1 | FileCheck %s --check-prefix=SAVED --implicit-check-not=warning

// CHECK: matmul_0: tile {{.*}} registers 6x16
// SAVED: matmul_0.pack: tile
func.func @main(%a: tensor<48x2000xf32>, %b: tensor<2000x16xf32>, %c: tensor<48x16xf32>) -> tensor<48x16xf32> {
  %product = linalg.matmul ins(%a, %b : tensor<48x2000xf32>, tensor<2000x16xf32>)
    outs(%c : tensor<48x16xf32>) -> tensor<48x16xf32>
  return %product : tensor<48x16xf32>
}
