// Equal terms round the same way every time, the worst case for a plain sum.
// RUN: tilewright check %s --tolerance 1e-5 -i 0.1
func.func @main(%term: f32) -> (tensor<f32>, tensor<16xf32>) {
  %zero = arith.constant 0.0 : f32
  %terms = tensor.splat %term : tensor<200000x16xf32>
  %total = tensor.splat %zero : tensor<f32>
  %columns = tensor.splat %zero : tensor<16xf32>
  %all = linalg.reduce { arith.addf } ins(%terms : tensor<200000x16xf32>) outs(%total : tensor<f32>) dimensions = [0, 1]
  %each = linalg.reduce { arith.addf } ins(%terms : tensor<200000x16xf32>) outs(%columns : tensor<16xf32>) dimensions = [0]
  return %all, %each : tensor<f32>, tensor<16xf32>
}
