// A producer is fused into both branches of a loop's body.
// RUN: tilewright-opt %s -transform-interpreter --check 2>&1 | FileCheck %s --implicit-check-not=warning
// CHECK-NOT: linalg.exp ins
// CHECK: scf.if
// CHECK-COUNT-2: linalg.exp ins(%{{.*}} : tensor<2xf32>)

func.func @main(%x: tensor<8xf32>, %limit: index) -> tensor<8xf32> {
  %e = linalg.exp ins(%x : tensor<8xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  %r = scf.forall (%i) = (0) to (8) step (2) shared_outs(%all = %x) -> tensor<8xf32> {
    %isEarly = arith.cmpi ult, %i, %limit : index
    %tile = scf.if %isEarly -> tensor<2xf32> {
      %own = tensor.extract_slice %e[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
      scf.yield %own : tensor<2xf32>
    } else {
      %first = tensor.extract_slice %e[0] [2] [1] : tensor<8xf32> to tensor<2xf32>
      scf.yield %first : tensor<2xf32>
    }
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %tile into %all[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
    }
  }
  return %r : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %module : (!transform.any_op) -> !transform.any_op
    %loop = transform.structured.match ops{["scf.forall"]} in %module : (!transform.any_op) -> !transform.any_op
    %fused:2 = transform.structured.fuse_into_containing_op %exp into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
