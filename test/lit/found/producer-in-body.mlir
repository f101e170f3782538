// The schedule puts a producer inside the body that gathers from it.
// RUN: tilewright check %s --lanes 8 --threads 1 --winograd auto
func.func @main(%arg0: tensor<17x24xf32>, %arg1: tensor<17xf32>, %arg2: tensor<7xi64>, %arg3: tensor<13xi64>) -> (tensor<13x24xf32>) {
  %0 = tensor.empty() : tensor<17xf32>
  %1 = linalg.broadcast ins(%arg1 : tensor<17xf32>) outs(%0 : tensor<17xf32>) dimensions = []
  %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0)>], iterator_types = ["parallel", "reduction"], op0} ins(%arg0 : tensor<17x24xf32>) outs(%1 : tensor<17xf32>) {
  ^bb0(%2: f32, %3: f32):
  %4 = arith.maximumf %2, %3 : f32
  linalg.yield %4 : f32
  } -> tensor<17xf32>
  %6 = tensor.empty() : tensor<17x24xf32>
  %11 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"], op1} ins(%arg0, %5 : tensor<17x24xf32>, tensor<17xf32>) outs(%6 : tensor<17x24xf32>) {
  ^bb0(%7: f32, %8: f32, %9: f32):
  %10 = arith.subf %7, %8 : f32
  linalg.yield %10 : f32
  } -> tensor<17x24xf32>
  %12 = tensor.empty() : tensor<7x24xf32>
  %20 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"], op2} ins(%arg2 : tensor<7xi64>) outs(%12 : tensor<7x24xf32>) {
  ^bb0(%13: i64, %14: f32):
  %15 = arith.constant 17 : index
  %16 = arith.index_cast %13 : i64 to index
  %17 = arith.remui %16, %15 : index
  %18 = linalg.index 1 : index
  %19 = tensor.extract %11[%17, %18] : tensor<17x24xf32>
  linalg.yield %19 : f32
  } -> tensor<7x24xf32>
  %21 = tensor.empty() : tensor<13x24xf32>
  %29 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"], op3} ins(%arg3 : tensor<13xi64>) outs(%21 : tensor<13x24xf32>) {
  ^bb0(%22: i64, %23: f32):
  %24 = arith.constant 7 : index
  %25 = arith.index_cast %22 : i64 to index
  %26 = arith.remui %25, %24 : index
  %27 = linalg.index 1 : index
  %28 = tensor.extract %20[%26, %27] : tensor<7x24xf32>
  linalg.yield %28 : f32
  } -> tensor<13x24xf32>
  return %29 : tensor<13x24xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %h0:1 = transform.structured.match attributes {op3} in %module : (!transform.any_op) -> (!transform.any_op)
    %h1:2 = transform.structured.tile_using_forall %h0 tile_sizes [2, 2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %h2:1 = transform.structured.match attributes {op2} in %module : (!transform.any_op) -> (!transform.any_op)
    %h3:2 = transform.structured.fuse_into_containing_op %h2 into %h1#1 : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
