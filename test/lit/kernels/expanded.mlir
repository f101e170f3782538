// Ops that upstream's lowerings lack, or get wrong.
// RUN: for x in 1e-30 -1e-8 3e-4 0.4 -0.9 -1 -2 30 inf 0; do \
// RUN:   tilewright check %s --entry nearZero -i $x -i $x --tolerance 1e-6 || exit 1; done
// RUN: tilewright check %s --entry classes

func.func @nearZero(%x: f32, %y: f64) -> (f32, f32, f64, f64) {
  %a = math.expm1 %x : f32
  %b = math.log1p %x : f32
  %c = math.expm1 %y : f64
  %d = math.log1p %y : f64
  return %a, %b, %c, %d : f32, f32, f64, f64
}

func.func @classes(%x: tensor<6xf16>) -> (tensor<6xi1>, tensor<6xf16>) {
  %edges = arith.constant dense<[0.0, 0x0001, 0x0400, -2.0, 0x7C00, 0x7E00]> : tensor<6xf16>
  %low = arith.constant dense<-1.0> : tensor<6xf16>
  %normal = math.isnormal %edges : tensor<6xf16>
  %clamped = math.clampf %edges to [%low, %x] : tensor<6xf16>
  return %normal, %clamped : tensor<6xi1>, tensor<6xf16>
}

// Added in order, as the interpreter does in f32, this sum ends 1% off.
// RUN: tilewright check %s --entry fusedSum | not grep explain
func.func @fusedSum(%x: tensor<1000000xf32>, %init: tensor<f32>) -> tensor<f32> {
  %sum = linalg.reduce ins(%x : tensor<1000000xf32>) outs(%init : tensor<f32>) dimensions = [0]
    (%term: f32, %running: f32) {
      %next = math.fma %term, %term, %running : f32
      linalg.yield %next : f32
    }
  return %sum : tensor<f32>
}
