// Linalg's Winograd ops, as the stages that the automatic rewrite makes.
#include "graph/WinogradTransform.h"
#include "import/Import.h"
#include "script/WinogradDecompose.h"

namespace tw {

TensorId Importer::importWinograd(Operation *op) {
  ExprPool &pool = graph.pool;
  TensorId source = tensorOf(op->getOperand(0)),
           init = tensorOf(op->getOperand(1));
  SmallVector<Index, 4> from = shapeOf(op->getOperand(0)),
                        to = shapeOf(op->getOperand(1));
  bool isFilter = isa<linalg::WinogradFilterTransformOp>(op),
       isOutput = isa<linalg::WinogradOutputTransformOp>(op);
  // Two axes of points, and then channel and filter, or else a tile's row and
  // column, the image and the channel.
  ArrayRef<Index> points = isOutput ? from : to;
  auto along = [&](int axis) {
    return points[axis] == 1 ? accurateMatrices(1, 1) : matricesOf(op);
  };
  WinogradMatrices down = along(0), across = along(1);

  Stage stage{SmallVector<Index, 4>(points.drop_front(2)),
              unsigned(points.size() - 2)};
  if (!isFilter)
    stage.extents = {points[4], points[2], points[3], points[5]};
  SmallVector<Index, 4> at = stage.loops();
  auto transformed = [&](int i, int j) -> SmallVector<Index, 4> {
    if (isFilter)
      return {i, j, at[0], at[1]};
    return {i, j, at[1], at[2], at[0], at[3]};
  };
  auto plain = [&](int i, int j) -> SmallVector<Index, 4> {
    if (isFilter)
      return {at[1], i, j, at[0]};
    return {at[0], at[1] * down.m + i, at[2] * across.m + j, at[3]};
  };

  if (isFilter) {
    requireShape(source, {points[3], down.r, across.r, points[2]}, op);
  } else if (isOutput) {
    requireShape(
        init, {points[4], points[2] * down.m, points[3] * across.m, points[5]},
        op);
  } else {
    requireShape(source, {points[4], from[1], from[2], points[5]}, op);
    Index runs = min(min(points[2], points[3]), 1);
    symbols.requireAtMost(runs * (points[2] * down.m + down.r - 1), from[1],
                          op);
    symbols.requireAtMost(runs * (points[3] * across.m + across.r - 1), from[2],
                          op);
  }

  Matrix WinogradMatrices::*matrix = isFilter   ? &WinogradMatrices::g
                                     : isOutput ? &WinogradMatrices::at
                                                : &WinogradMatrices::bt;
  Rational scale = down.scale * across.scale;
  transformWindow(
      pool, down.*matrix, across.*matrix,
      [&](int i, int j) {
        return graph.load(source, isOutput ? transformed(i, j) : plain(i, j));
      },
      [&](int i, int j, Expr value) {
        if (isOutput && scale != 1)
          value = pool.op<arith::MulFOp>(
              {value, pool.number(value->type, scale.toDouble())});
        if (isOutput)
          value =
              pool.op<arith::AddFOp>({value, graph.load(init, plain(i, j))});
        stage.stores.push_back(
            {isOutput ? plain(i, j) : transformed(i, j), value});
      });
  stage.result = graph.addTensor(graph.tensors[init].element, to);
  stage.isAdded = !isOutput;
  stage.staysWithConsumer = !isOutput && !isFilter;
  if (isOutput)
    stage.algorithm = "winograd F_" + std::to_string(matricesOf(op).m) + "_" +
                      std::to_string(matricesOf(op).r);
  return append(std::move(stage), op);
}

} // namespace tw
