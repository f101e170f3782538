// RUN: tilewright-opt %s -split-input-file -mlir-print-local-scope | FileCheck %s

func @standard(%a: memref<?x4xf32, offset: ?, strides: [4, 1]>, %t: tensor<?xf32>) -> f32 {
  %c0 = constant 0 : index
  %rows = dim %a, %c0 : memref<?x4xf32, offset: ?, strides: [4, 1]>
  %length = dim %t, %c0 : tensor<?xf32>
  %buffer = alloc(%rows) : memref<?xf32>
  %x = load %buffer[%c0] : memref<?xf32>
  %y = extract_element %t[%length] : tensor<?xf32>
  %less = cmpf "olt", %x, %y : f32
  %z = select %less, %x, %y : f32
  %e = std.exp %z : f32
  store %e, %buffer[%c0] : memref<?xf32>
  dealloc %buffer : memref<?xf32>
  br ^end
^end:
  %most = arith.maxf %x, %e : f32
  std.return %most : f32
}
// CHECK-LABEL: func.func @standard(%arg0: memref<?x4xf32, strided<[4, 1], offset: ?>>
// CHECK-NEXT: arith.constant 0
// CHECK-NEXT: memref.dim
// CHECK-NEXT: tensor.dim
// CHECK-NEXT: memref.alloc
// CHECK-NEXT: memref.load
// CHECK-NEXT: tensor.extract
// CHECK-NEXT: arith.cmpf olt
// CHECK-NEXT: arith.select
// CHECK-NEXT: math.exp
// CHECK-NEXT: memref.store
// CHECK-NEXT: memref.dealloc
// CHECK-NEXT: cf.br
// CHECK: arith.maximumf

// -----

!image = type memref<1x8x8x2xf32>
func @calls(%x: f32, %a: memref<4x4xf32>, %b: memref<4x4xf32>, %image: !image,
            %filter: memref<3x3x2x5xf32>, %out: memref<1x3x3x5xf32>) {
  linalg.fill(%a, %x) : memref<4x4xf32>, f32
  linalg.fill(%x, %image) {kept} : f32, !image
  linalg.copy(%a, %b) : memref<4x4xf32>, memref<4x4xf32>
  linalg.copy(%a, %b) {inputPermutation = affine_map<(i, j) -> (j, i)>}
    : memref<4x4xf32>, memref<4x4xf32>
  linalg.matmul(%a, %a, %b) : memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>
  linalg.conv(%filter, %image, %out) {strides = [2, 2], dilations = [1, 1]}
    : memref<3x3x2x5xf32>, !image, memref<1x3x3x5xf32>
  return
}
// CHECK-LABEL: func.func @calls
// CHECK-NEXT: linalg.fill ins(%arg0 : f32) outs(%arg1 :
// CHECK-NEXT: linalg.fill {kept} ins(%arg0 : f32) outs(%arg3 :
// CHECK-NEXT: linalg.copy ins(%arg1 : {{.*}} outs(%arg2 :
// CHECK-NEXT: linalg.generic {{.*}} -> (d1, d0)>, affine_map<(d0, d1) -> (d0, d1)>]{{.*}} ins(%arg1
// CHECK: linalg.matmul ins(%arg1, %arg1 : {{.*}} outs(%arg2 :
// CHECK-NEXT: linalg.conv_2d_nhwc_hwcf {{.*}}strides = dense<2>{{.*}} ins(%arg3, %arg4 :

// -----

func.func @tensors(%n: index, %a: tensor<6x4xf32>, %flat: tensor<?xf32>, %m: memref<4xf32>) {
  %init = linalg.init_tensor [%n, 4] : tensor<?x4xf32>
  %square = linalg.init_tensor [4, 4] : tensor<4x4xf32>
  %0 = linalg.matmul_transpose_a ins(%a, %a : tensor<6x4xf32>, tensor<6x4xf32>)
    outs(%square : tensor<4x4xf32>) -> tensor<4x4xf32>
  %blocks = tensor.empty() : tensor<3x4x2xf32>
  %1 = tensor.pack %a inner_dims_pos = [0] inner_tiles = [2] into %blocks
    : tensor<6x4xf32> -> tensor<3x4x2xf32>
  %2 = tensor.expand_shape %a [[0, 1], [2]] : tensor<6x4xf32> into tensor<2x3x4xf32>
  %3 = tensor.expand_shape %flat [[0, 1, 2]] : tensor<?xf32> into tensor<2x?x3xf32>
  %4 = bufferization.to_tensor %m restrict : memref<4xf32>
  return
}
// CHECK-LABEL: func.func @tensors
// CHECK-NEXT: tensor.empty(%arg0) : tensor<?x4xf32>
// CHECK: linalg.matmul indexing_maps = [affine_map<(d0, d1, d2) -> (d2, d0)>, affine_map<(d0, d1, d2) -> (d2, d1)>
// CHECK: linalg.pack
// CHECK-NEXT: output_shape [2, 3, 4]
// CHECK: %[[EXTENT:.*]] = arith.divui %dim, %c6
// CHECK-NEXT: output_shape [2, %[[EXTENT]], 3]
// CHECK-NEXT: restrict : memref<4xf32> to tensor<4xf32>

// -----

func.func @scripts(%filter: tensor<2x3x3x5xf32>, %points: tensor<6x6x5x2xf32>) {
  %0 = linalg.winograd_filter_transform m(4) r(3) ins(%filter : tensor<2x3x3x5xf32>)
    outs(%points : tensor<6x6x5x2xf32>) -> tensor<6x6x5x2xf32>
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%op: !transform.any_op) {
    %a, %i, %j = transform.structured.fuse %op [4, 8] interchange [1, 0] apply_cleanup = true
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %b, %k = transform.structured.fuse %a {tile_sizes = [2], tile_interchange = [0]}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %c, %l = transform.structured.tile_using_for %b [1]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %d = transform.structured.winograd_conv2d %c {m = 2, r = 5} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
// CHECK-LABEL: func.func @scripts
// CHECK: fmr(F_4_3)
// CHECK: tile_sizes [4, 8] interchange [1, 0] {apply_cleanup}
// CHECK-NEXT: tile_sizes [2] interchange [0] :
// CHECK-NEXT: tile_using_for %{{.*}} tile_sizes [1]
// CHECK-NEXT: {fmr = 2 : i32}
