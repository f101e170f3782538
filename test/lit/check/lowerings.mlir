// One program, lowered by upstream into each dialect in turn, keeps its meaning in
// the interpreter, and compiles to that meaning too.
// RUN: mlir-opt %s -transform-interpreter -o %t.vector
// RUN: mlir-opt %t.vector -convert-vector-to-scf -lower-vector-multi-reduction -o %t.small
// RUN: mlir-opt %s -one-shot-bufferize="bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map" -buffer-deallocation-pipeline -o %t.memref
// RUN: mlir-opt %t.memref -convert-linalg-to-affine-loops -affine-parallelize -o %t.affine
// RUN: mlir-opt %t.memref -convert-linalg-to-parallel-loops -expand-strided-metadata -o %t.scf
// RUN: mlir-opt %t.scf -lower-affine -convert-scf-to-cf -o %t.cf
// RUN: for form in vector small memref affine scf cf; do \
// RUN:   tilewright check %s %t.$form && tilewright check %t.$form || exit 1; done

func.func @main(%x: tensor<5x7xf32>, %w: tensor<8x3xf32>, %init: tensor<6x3xf32>,
                %start: tensor<2xf32>) -> (tensor<3x6xf32>, tensor<2xf32>) {
  %half = arith.constant 0.5 : f32
  %padded = tensor.pad %x low[1, 0] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %half : f32
  } : tensor<5x7xf32> to tensor<6x8xf32>
  %product = linalg.matmul ins(%padded, %w : tensor<6x8xf32>, tensor<8x3xf32>)
                           outs(%init : tensor<6x3xf32>) -> tensor<6x3xf32>
  %empty = tensor.empty() : tensor<3x6xf32>
  %turned = linalg.transpose ins(%product : tensor<6x3xf32>) outs(%empty : tensor<3x6xf32>)
                             permutation = [1, 0]
  %split = tensor.expand_shape %turned [[0], [1, 2]] output_shape [3, 2, 3]
    : tensor<3x6xf32> into tensor<3x2x3xf32>
  %part = tensor.extract_slice %split[1, 0, 0] [2, 2, 2] [1, 1, 2]
    : tensor<3x2x3xf32> to tensor<2x2x2xf32>
  %most = linalg.reduce { arith.maximumf } ins(%part : tensor<2x2x2xf32>)
                        outs(%start : tensor<2xf32>) dimensions = [0, 2]
  return %turned, %most : tensor<3x6xf32>, tensor<2xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %ops = transform.structured.match ops{["linalg.matmul", "linalg.transpose", "linalg.reduce"]}
      in %module : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %ops : !transform.any_op
    transform.yield
  }
}
