// A printer of scalars prints its number and nothing else.
// RUN: tilewright run %s --no-cache 2>&1 | FileCheck %s --match-full-lines --implicit-check-not=warning
// CHECK: 7

func.func private @printU64(i64)
func.func private @printNewline()
func.func @main() {
  %seven = arith.constant 7 : i64
  call @printU64(%seven) : (i64) -> ()
  call @printNewline() : () -> ()
  return
}
