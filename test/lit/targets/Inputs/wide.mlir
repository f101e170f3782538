// No CPU divides integers this wide, so the compiler's helpers must.
func.func @main(%a: i64, %b: i64, %m: i64) -> i64 {
  %x = arith.extui %a : i64 to i128
  %y = arith.extui %b : i64 to i128
  %modulus = arith.extui %m : i64 to i128
  %product = arith.muli %x, %y : i128
  %rest = arith.remui %product, %modulus : i128
  %r = arith.trunci %rest : i128 to i64
  return %r : i64
}
