module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %tiled = transform.apply_registered_pass "tilewright-fuse-and-tile" to %module
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
