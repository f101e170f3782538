// The last vector of each row has one lane, whose store must be as narrow as its element.
// RUN: tilewright check %s
// RUN: tilewright compile %s --target x86_64-linux-gnu --cpu x86-64-v4 --emit asm -o - | FileCheck %s
// CHECK: vpmovdb {{.*}}{%k

func.func @f(%a: tensor<17x20xi32>, %b: tensor<5xi64>) -> (tensor<20x17xi8>, tensor<5xi16>) {
  %turned = tensor.empty() : tensor<20x17xi32>
  %t = linalg.transpose ins(%a : tensor<17x20xi32>) outs(%turned : tensor<20x17xi32>) permutation = [1, 0]
  %bytes = arith.trunci %t : tensor<20x17xi32> to tensor<20x17xi8>
  %halves = arith.trunci %b : tensor<5xi64> to tensor<5xi16>
  return %bytes, %halves : tensor<20x17xi8>, tensor<5xi16>
}
