#!/usr/bin/env bash
# usage: shuffles.sh ROUNDS
echo 'func.func @main(%v0: tensor<6x10xf32>) -> tensor<6x10xf32> {
  %e = tensor.empty() : tensor<10x6xf32>'
for n in $(seq "$1"); do
  echo "%t$n = linalg.transpose ins(%v$((n - 1)) : tensor<6x10xf32>) outs(%e : tensor<10x6xf32>) permutation = [1, 0]
  %c$n = tensor.collapse_shape %t$n [[0, 1]] : tensor<10x6xf32> into tensor<60xf32>
  %v$n = tensor.expand_shape %c$n [[0, 1]] output_shape [6, 10] : tensor<60xf32> into tensor<6x10xf32>"
done
echo "return %v$1 : tensor<6x10xf32> }"
