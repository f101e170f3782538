// softmax(q * transpose(k) / 8) * v over 8 heads. The scores are never held whole.
//
//   tilewright explain examples/attention.mlir --html attention.html

!heads = tensor<8x256x64xf32>
!scores = tensor<8x256x256xf32>

func.func @main(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.125 : f32
  %square = tensor.empty() : !scores
  %no_scores = linalg.fill ins(%zero : f32) outs(%square : !scores) -> !scores
  %scores = linalg.batch_matmul
      indexing_maps = [affine_map<(h, i, j, d) -> (h, i, d)>,
                       affine_map<(h, i, j, d) -> (h, j, d)>,
                       affine_map<(h, i, j, d) -> (h, i, j)>]
      ins(%q, %k : !heads, !heads) outs(%no_scores : !scores) -> !scores
  %scales = linalg.fill ins(%scale : f32) outs(%square : !scores) -> !scores
  %scaled = linalg.mul ins(%scores, %scales : !scores, !scores) outs(%square : !scores) -> !scores
  %weights = linalg.softmax dimension(2) ins(%scaled : !scores) outs(%square : !scores) -> !scores

  %empty = tensor.empty() : !heads
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !heads) -> !heads
  %result = linalg.batch_matmul ins(%weights, %v : !scores, !heads) outs(%zeros : !heads) -> !heads
  return %result : !heads
}
