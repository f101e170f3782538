// A program written for mlir-runner prints what it prints there.
// RUN: tilewright run %s | FileCheck %s
// RUN: tilewright check %s | FileCheck %s --check-prefix=CHECKED
// RUN: tilewright bench %s --seconds 0.01 --json | python3 -m json.tool
// CHECKED-NOT: Memref
// CHECKED: ok: the program is well defined

func.func private @printMemrefF32(tensor<*xf32>)

func.func @main() {
  %values = arith.constant dense<[[1.5, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %any = tensor.cast %values : tensor<2x2xf32> to tensor<*xf32>
  // CHECK: Unranked Memref base@ = {{.*}} rank = 2 offset = 0 sizes = [2, 2] strides = [2, 1] data =
  // CHECK-NEXT: {{\[\[}}1.5, 2],
  // CHECK-NEXT: [3, 4]]
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  %lanes = arith.constant dense<[1, -2]> : vector<2xi32>
  // CHECK-NEXT: ( 1, -2 )
  vector.print %lanes : vector<2xi32>
  return
}
