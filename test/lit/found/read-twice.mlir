// Two graphs read the first loop's result, and the second loop must not overwrite it in between.
// RUN: tilewright check %s

func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %blank = tensor.empty() : tensor<4xf32>
  %first = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %blank) -> tensor<4xf32> {
    %v = tensor.extract %x[%i] : tensor<4xf32>
    %next = tensor.insert %v into %t[%i] : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  %twice = linalg.add ins(%first, %first : tensor<4xf32>, tensor<4xf32>) outs(%blank : tensor<4xf32>) -> tensor<4xf32>
  %second = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %blank) -> tensor<4xf32> {
    %v = tensor.extract %twice[%i] : tensor<4xf32>
    %next = tensor.insert %v into %t[%i] : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %second, %first : tensor<4xf32>, tensor<4xf32>
}
