// Two tile sizes are found for any dynamic extent. Upstream's formula divides by zero for an empty one.
// RUN: tilewright-opt %s -transform-interpreter -o %t
// RUN: tilewright check %s %t --shape 0
// RUN: tilewright check %s %t --shape 13

func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.exp {root} ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.structured.match attributes {root} in %module : (!transform.any_op) -> !transform.any_op
    %sizes:3 = transform.structured.multitile_sizes %root {dimension = 0, target_size = 5}
      : (!transform.any_op) -> !transform.any_op
    %parts = transform.structured.split %root after %sizes#2 {dimension = 0} : !transform.any_op, !transform.any_op
    transform.yield
  }
}
