// Bytes with zero points, unsigned bytes by signed ones, and 16-bit factors, on ragged sizes.
!sums = tensor<13x37xi32>
#maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
func.func @main(%a: tensor<13x71xi8>, %b: tensor<71x37xi8>, %x: i32, %y: i32, %c: tensor<13x71xi16>,
    %d: tensor<71x37xi16>) -> (!sums, !sums, !sums, !sums) {
  %zero = arith.constant dense<0> : !sums
  %signed = linalg.quantized_matmul ins(%a, %b, %x, %y : tensor<13x71xi8>, tensor<71x37xi8>, i32, i32)
      outs(%zero : !sums) -> !sums
  %mixed = linalg.generic {indexing_maps = #maps, iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<13x71xi8>, tensor<71x37xi8>) outs(%zero : !sums) {
  ^bb0(%p: i8, %q: i8, %sum: i32):
    %left = arith.extui %p : i8 to i32
    %right = arith.extsi %q : i8 to i32
    %term = arith.muli %left, %right : i32
    %next = arith.addi %sum, %term : i32
    linalg.yield %next : i32
  } -> !sums
  %unsigned = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %b : tensor<13x71xi8>, tensor<71x37xi8>) outs(%zero : !sums) -> !sums
  %wide = linalg.matmul ins(%c, %d : tensor<13x71xi16>, tensor<71x37xi16>) outs(%zero : !sums) -> !sums
  return %signed, %mixed, %unsigned, %wide : !sums, !sums, !sums, !sums
}
