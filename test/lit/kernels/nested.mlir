// An inner op has indices of its own, whether the nesting is written, comes
// from a call, or appears when tensors get buffers.
// RUN: tilewright check %s
// RUN: tilewright check %s --entry generated
// RUN: tilewright check %s --entry written
func.func private @inner(%a: tensor<8xf32>, %s: f32, %j: index) -> f32 {
  %e = tensor.empty() : tensor<8xf32>
  %r = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%e : tensor<8xf32>) {
  ^bb0(%o: f32):
    %i = linalg.index 0 : index
    %x = tensor.extract %a[%i] : tensor<8xf32>
    %y = arith.mulf %x, %s : f32
    linalg.yield %y : f32
  } -> tensor<8xf32>
  %v = tensor.extract %r[%j] : tensor<8xf32>
  return %v : f32
}
func.func @main(%a: tensor<8xf32>, %b: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %r = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%b : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%s: f32, %o: f32):
    %j = linalg.index 0 : index
    %one = arith.constant 1 : index
    %k = arith.addi %j, %one : index
    %v = func.call @inner(%a, %s, %k) : (tensor<8xf32>, f32, index) -> f32
    linalg.yield %v : f32
  } -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}
func.func private @generated(%a: tensor<8xf32>) -> tensor<4xf32> {
  %r = tensor.generate {
  ^bb0(%j: index):
    %s = tensor.extract %a[%j] : tensor<8xf32>
    %scaled = tensor.generate {
    ^bb0(%i: index):
      %x = tensor.extract %a[%i] : tensor<8xf32>
      %y = arith.mulf %x, %s : f32
      tensor.yield %y : f32
    } : tensor<8xf32>
    %sum = arith.constant dense<0.0> : tensor<f32>
    %total = linalg.reduce { arith.addf } ins(%scaled : tensor<8xf32>) outs(%sum : tensor<f32>) dimensions = [0]
    %v = tensor.extract %total[] : tensor<f32>
    tensor.yield %v : f32
  } : tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func private @written(%a: tensor<8xf32>) -> tensor<8xf32> {
  %e = tensor.empty() : tensor<8xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %r = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%e : tensor<8xf32>) {
  ^bb0(%o: f32):
    %j = linalg.index 0 : index
    %prefix = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> ()>], iterator_types = ["reduction"]} ins(%a : tensor<8xf32>) outs(%zero : tensor<f32>) {
    ^bb0(%x: f32, %sum: f32):
      %i = linalg.index 0 : index
      %before = arith.cmpi ule, %i, %j : index
      %more = arith.addf %sum, %x : f32
      %next = arith.select %before, %more, %sum : f32
      linalg.yield %next : f32
    } -> tensor<f32>
    %v = tensor.extract %prefix[] : tensor<f32>
    linalg.yield %v : f32
  } -> tensor<8xf32>
  return %r : tensor<8xf32>
}
