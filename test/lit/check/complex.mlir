// Complex numbers, each op checked against the interpreter.
// RUN: for entry in $(sed -n 's/^func.func @\([a-z0-9]*\).*/\1/p' %s); do \
// RUN:   tilewright check %s --entry $entry || exit 1; done
// RUN: for op in neg conj sign sqrt rsqrt exp expm1 log log1p sin cos tan tanh; do \
// RUN:   sed "s/complex.conj/complex.$op/" %s | tilewright check - --entry unary || exit 1; done
// RUN: for op in add sub mul div pow atan2; do \
// RUN:   sed "s/complex.sub/complex.$op/" %s | tilewright check - --entry binary || exit 1; done

!c = complex<f32>
!parts = tensor<6x6xf32>
!whole = tensor<6x6xcomplex<f32>>

func.func private @join(%re: !parts, %im: !parts) -> !whole {
  %e = tensor.empty() : !whole
  %z = linalg.map ins(%re, %im : !parts, !parts) outs(%e : !whole) (%a: f32, %b: f32, %old: !c) {
    %c = complex.create %a, %b : !c
    linalg.yield %c : !c
  }
  return %z : !whole
}

func.func private @split(%z: !whole) -> (!parts, !parts) {
  %e = tensor.empty() : !parts
  %re = linalg.map ins(%z : !whole) outs(%e : !parts) (%c: !c, %old: f32) {
    %r = complex.re %c : !c
    linalg.yield %r : f32
  }
  %im = linalg.map ins(%z : !whole) outs(%e : !parts) (%c: !c, %old: f32) {
    %r = complex.im %c : !c
    linalg.yield %r : f32
  }
  return %re, %im : !parts, !parts
}

func.func @unary(%a: !parts, %b: !parts) -> (!parts, !parts) {
  %x = call @join(%a, %b) : (!parts, !parts) -> !whole
  %y = linalg.map ins(%x : !whole) outs(%x : !whole) (%p: !c, %old: !c) {
    %r = complex.conj %p : !c
    linalg.yield %r : !c
  }
  %r:2 = call @split(%y) : (!whole) -> (!parts, !parts)
  return %r#0, %r#1 : !parts, !parts
}

func.func @binary(%a: !parts, %b: !parts, %c: !parts, %d: !parts) -> (!parts, !parts) {
  %x = call @join(%a, %b) : (!parts, !parts) -> !whole
  %y = call @join(%c, %d) : (!parts, !parts) -> !whole
  %z = linalg.map ins(%x, %y : !whole, !whole) outs(%x : !whole) (%p: !c, %q: !c, %old: !c) {
    %r = complex.sub %p, %q : !c
    linalg.yield %r : !c
  }
  %r:2 = call @split(%z) : (!whole) -> (!parts, !parts)
  return %r#0, %r#1 : !parts, !parts
}

func.func @product(%a: !parts, %b: !parts) -> (!parts, !parts) {
  %x = call @join(%a, %b) : (!parts, !parts) -> !whole
  %w = arith.constant dense<(0.5, -2.0)> : !whole
  %start = complex.constant [1.0 : f32, 3.0 : f32] : !c
  %init = linalg.fill ins(%start : !c) outs(%x : !whole) -> !whole
  %y = linalg.matmul ins(%x, %w : !whole, !whole) outs(%init : !whole) -> !whole
  %r:2 = call @split(%y) : (!whole) -> (!parts, !parts)
  return %r#0, %r#1 : !parts, !parts
}

func.func @measures(%a: f64, %b: f64) -> (f64, f64, i1, i1) {
  %z = complex.create %a, %b : complex<f64>
  %w = complex.create %a, %a : complex<f64>
  %size = complex.abs %z : complex<f64>
  %angle = complex.angle %z : complex<f64>
  %same = complex.eq %z, %w : complex<f64>
  %other = complex.neq %z, %w : complex<f64>
  return %size, %angle, %same, %other : f64, f64, i1, i1
}

func.func @power(%a: f32, %b: f32) -> (f32, f32) {
  %z = complex.create %a, %b : !c
  %n = arith.constant -3 : i32
  %p = complex.powi %z, %n : !c, i32
  %re = complex.re %p : !c
  %im = complex.im %p : !c
  return %re, %im : f32, f32
}

func.func @bits(%a: f32, %b: f32) -> (i64, f32) {
  %z = complex.create %a, %b : !c
  %word = complex.bitcast %z : !c to i64
  %half = arith.constant 32 : i64
  %moved = arith.shli %word, %half : i64
  %back = complex.bitcast %moved : i64 to !c
  %im = complex.im %back : !c
  return %word, %im : i64, f32
}

func.func @small(%x: f32) -> (f32, f32, f32, f32) {
  %tiny = arith.constant 1.0e-8 : f32
  %part = arith.mulf %x, %tiny : f32
  %z = complex.create %part, %part : !c
  %a = complex.tanh %z : !c
  %b = complex.expm1 %z : !c
  %c = complex.log1p %z : !c
  %d = complex.sin %z : !c
  %ra = complex.re %a : !c
  %rb = complex.re %b : !c
  %rc = complex.re %c : !c
  %rd = complex.im %d : !c
  return %ra, %rb, %rc, %rd : f32, f32, f32, f32
}
