module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %changed = transform.apply_registered_pass "buffer-results-to-out-params"
      with options = {"modify-public-functions" = true} to %module : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
