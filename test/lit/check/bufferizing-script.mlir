// A script may turn the entry's tensors into memrefs. Only the outputs of the program as written are compared.
// RUN: tilewright check %s | FileCheck %s
// CHECK: result 0: error
// CHECK-NEXT: ok:

// One that changes what the entry returns is refused.
// RUN: not tilewright check %s --schedule %S/Inputs/out-parameters.mlir 2>&1 | FileCheck %s --check-prefix=CHANGED
// CHANGED: error: the script changes the signature

func.func @main(%x: tensor<9xf32>, %y: tensor<9xf32>) -> tensor<9xf32> {
  %r = linalg.add ins(%x, %y : tensor<9xf32>, tensor<9xf32>) outs(%y : tensor<9xf32>) -> tensor<9xf32>
  return %r : tensor<9xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %module = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root
      {bufferize_function_boundaries = true} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
