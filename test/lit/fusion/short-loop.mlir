// A loop may stop short of the tensor that it starts from. What lies beyond it gets its init afterwards.
// RUN: tilewright-opt %s -transform-interpreter -o %t
// RUN: FileCheck %s < %t
// RUN: tilewright check %s %t --shape 5x4,8x9
// RUN: tilewright check %s %t --shape 5x0,8x9
// RUN: tilewright check %s --shape 8x4,8x9

// CHECK-NOT: linalg.fill
// CHECK: scf.forall {{.*}} shared_outs(%{{.*}} = %arg1)
// CHECK: linalg.fill
// CHECK: scf.forall.in_parallel
// CHECK-COUNT-2: linalg.fill
!matrix = tensor<?x?xf32>
#rest = affine_map<(at)[extent] -> (extent - at, 3)>
func.func @main(%a: !matrix, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %ones = linalg.fill ins(%one : f32) outs(%b : !matrix) -> !matrix
  %m = tensor.dim %a, %c0 : !matrix
  %n = tensor.dim %a, %c1 : !matrix
  %r = scf.forall (%i, %j) = (0, 0) to (%m, %n) step (3, 3) shared_outs(%all = %ones) -> !matrix {
    %h = affine.min #rest(%i)[%m]
    %w = affine.min #rest(%j)[%n]
    %x = tensor.extract_slice %a[%i, %j] [%h, %w] [1, 1] : !matrix to !matrix
    %y = tensor.extract_slice %all[%i, %j] [%h, %w] [1, 1] : !matrix to !matrix
    %sum = linalg.add ins(%x, %y : !matrix, !matrix) outs(%y : !matrix) -> !matrix
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %sum into %all[%i, %j] [%h, %w] [1, 1] : !matrix into !matrix
    }
  }
  return %r : !matrix
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %fill = transform.structured.match ops{["linalg.fill"]} in %module : (!transform.any_op) -> !transform.any_op
    %loop = transform.structured.match ops{["scf.forall"]} in %module : (!transform.any_op) -> !transform.any_op
    %fused:2 = transform.structured.fuse_into_containing_op %fill into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
