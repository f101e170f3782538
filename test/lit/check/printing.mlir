// A program written for mlir-runner prints what it prints there.
// RUN: tilewright run %s | FileCheck %s
// RUN: tilewright check %s | FileCheck %s --check-prefix=CHECKED
// RUN: not tilewright run %s > /dev/full
// RUN: tilewright bench %s --seconds 0.01 --json | python3 -m json.tool
// CHECKED-NOT: Memref
// CHECKED: printed numbers: error 0
// CHECKED-NEXT: ok: the compiled program agrees

// What is printed is compared.
// RUN: sed 's/1, -2]/1, -3]/' %s > %t.mlir
// RUN: not tilewright check %s %t.mlir 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: error: what is printed differs {{.*}} in print 1, element [1] is -3 instead of -2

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
