// A sum whose length is provably short, though its bounds are not, is chunked only once.
// RUN: tilewright check %s --lanes 16 --threads 3
func.func @main(%arg0: tensor<7x7x32xf32>, %arg1: tensor<6x2x7x7xf32>, %arg2: tensor<32x6x1xf32>) -> (tensor<32x6x1xf32>, tensor<32x6x2xf32>) {
  %0 = tensor.empty() : tensor<32xf32>
  %1 = arith.constant dense<"0xFC57333F829B3B3F332990BE25A68F3E6292DCBEEDA6DFBE01996BBFB0E2713A8AD255BFB64B013EF762383CF8A997BE0BF9223F5D246A3E98D3433F341A03BFF4285ABFF7437A3E07DD443E1FF5B73E0420533E812D333FBB84163EA7E8693F2C7B1C3ED7E9D23E7B7705BF1F474CBF5670BA3CD6206E3FE81C413F8D81383F"> : tensor<32xf32>
  %2 = linalg.broadcast ins(%1 : tensor<32xf32>) outs(%0 : tensor<32xf32>) dimensions = []
  %7 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d2)>], iterator_types = ["reduction", "reduction", "parallel"], op0} ins(%arg0 : tensor<7x7x32xf32>) outs(%2 : tensor<32xf32>) {
  ^bb0(%3: f32, %4: f32):
  %5 = math.tanh %3 : f32
  %6 = arith.maxnumf %5, %4 : f32
  linalg.yield %6 : f32
  } -> tensor<32xf32>
  %8 = tensor.empty() : tensor<7x7x32xf32>
  %16 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"], op1} ins(%arg0, %7 : tensor<7x7x32xf32>, tensor<32xf32>) outs(%8 : tensor<7x7x32xf32>) {
  ^bb0(%9: f32, %10: f32, %11: f32):
  %12 = math.absf %10 : f32
  %13 = arith.constant 1.0 : f32
  %14 = arith.addf %12, %13 : f32
  %15 = arith.divf %9, %14 : f32
  linalg.yield %15 : f32
  } -> tensor<7x7x32xf32>
  %17 = tensor.empty() : tensor<32xf32>
  %18 = arith.constant 0.0 : f32
  %19 = linalg.fill ins(%18 : f32) outs(%17 : tensor<32xf32>) -> tensor<32xf32>
  %25 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d2)>], iterator_types = ["reduction", "reduction", "parallel"], op2} ins(%arg0 : tensor<7x7x32xf32>) outs(%19 : tensor<32xf32>) {
  ^bb0(%20: f32, %21: f32):
  %22 = arith.constant 0.0 : f32
  %23 = arith.maxnumf %20, %22 : f32
  %24 = arith.addf %23, %21 : f32
  linalg.yield %24 : f32
  } -> tensor<32xf32>
  %26 = tensor.empty() : tensor<7x7x32xf32>
  %31 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"], op3} ins(%arg0, %25 : tensor<7x7x32xf32>, tensor<32xf32>) outs(%26 : tensor<7x7x32xf32>) {
  ^bb0(%27: f32, %28: f32, %29: f32):
  %30 = arith.minnumf %27, %28 : f32
  linalg.yield %30 : f32
  } -> tensor<7x7x32xf32>
  %32 = tensor.empty() : tensor<32x6x2xf32>
  %33 = arith.constant 0.0 : f32
  %34 = linalg.fill ins(%33 : f32) outs(%32 : tensor<32x6x2xf32>) -> tensor<32x6x2xf32>
  %40 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3, d4) -> (d3, d2, d1)>, affine_map<(d0, d1, d2, d3, d4) -> (d4, d0, d2, d3)>, affine_map<(d0, d1, d2, d3, d4) -> (d1, d4, d0)>], iterator_types = ["parallel", "parallel", "reduction", "reduction", "parallel"], op4} ins(%31, %arg1 : tensor<7x7x32xf32>, tensor<6x2x7x7xf32>) outs(%34 : tensor<32x6x2xf32>) {
  ^bb0(%35: f32, %36: f32, %37: f32):
  %38 = arith.mulf %35, %36 : f32
  %39 = arith.addf %37, %38 : f32
  linalg.yield %39 : f32
  } -> tensor<32x6x2xf32>
  %41 = tensor.empty() : tensor<32x6x1xf32>
  %47 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2 + 1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"], op5} ins(%40 : tensor<32x6x2xf32>) outs(%41 : tensor<32x6x1xf32>) {
  ^bb0(%42: f32, %43: f32):
  %44 = math.absf %42 : f32
  %45 = arith.negf %44 : f32
  %46 = math.exp %45 : f32
  linalg.yield %46 : f32
  } -> tensor<32x6x1xf32>
  %48 = tensor.empty() : tensor<32x6x1xf32>
  %49 = linalg.mul {op6} ins(%47, %arg2 : tensor<32x6x1xf32>, tensor<32x6x1xf32>) outs(%48 : tensor<32x6x1xf32>)  -> tensor<32x6x1xf32>
  return %49, %40 : tensor<32x6x1xf32>, tensor<32x6x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %h0:1 = transform.structured.match attributes {op4} in %module : (!transform.any_op) -> !transform.any_op
    %h1:6 = transform.structured.fuse %h0 tile_sizes [3, 3, 4, 1, 1] : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    %h2:1 = transform.structured.split %h1#0 after 3 {dimension = 2} : !transform.any_op
    transform.yield
  }
}
