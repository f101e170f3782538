#include "passes/WinogradProducts.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "script/IndexBuilder.h"
#include "script/WinogradDecompose.h"

namespace tw {
namespace {

using Matrix = std::vector<std::vector<Rational>>;
using Shape = SmallVector<Index, 4>;

class Expander {
public:
  Expander(RewriterBase &rewriter, Operation *op)
      : builder(rewriter, op->getLoc(), symbols), source(op->getOperand(0)),
        destination(op->getOperand(1)), from(symbols.shape(source)),
        to(symbols.shape(destination)),
        element(cast<FloatType>(getElementTypeOrSelf(destination))),
        matrices(accurateMatrices(matricesOf(op).m, matricesOf(op).r)) {}

  Value filter() {
    Value rows =
        multiply(along(to[0], matrices.g), 0, source, {d(3), d(4), d(1), d(2)},
                 zeros({to[0], from[2], to[2], to[3]}));
    return multiply(along(to[1], matrices.g), 1, rows, {d(0), d(4), d(2), d(3)},
                    zeros(to));
  }

  Value input() {
    Value rows = multiply(along(to[0], matrices.bt), 0, source,
                          {d(2), d(1) * stepOf(to[0]) + d(5), d(3), d(4)},
                          zeros({to[0], to[2], to[4], from[2], to[5]}));
    return multiply(along(to[1], matrices.bt), 1, rows,
                    {d(0), d(2), d(4), d(3) * stepOf(to[1]) + d(6), d(5)},
                    zeros(to));
  }

  Value output() {
    Shape half = from;
    half[0] = stepOf(from[0]);
    Value rows = multiply(along(from[0], matrices.at), 0, source,
                          {d(6), d(1), d(2), d(3), d(4), d(5)}, zeros(half));
    Shape tiled = {from[4], from[2],         half[0],
                   from[3], stepOf(from[1]), from[5]};
    SmallVector<ReassociationIndices> groups = {{0}, {1, 2}, {3, 4}, {5}};
    RankedTensorType type = tensorType(tiled, element);
    Value init = builder.cast(
        destination, tensor::CollapseShapeOp::inferCollapsedType(type, groups));
    init = builder.create<tensor::ExpandShapeOp>(type, init, groups,
                                                 builder.folded(tiled));
    return builder.create<tensor::CollapseShapeOp>(
        multiply(along(from[1], matrices.at), 4, rows,
                 {d(2), d(6), d(1), d(3), d(0), d(5)}, init),
        groups);
  }

  Symbols symbols;
  IndexBuilder builder;

private:
  AffineExpr d(unsigned loop) {
    return builder.rewriter.getAffineDimExpr(loop);
  }

  /// An axis with a single point is not transformed.
  static Matrix along(const Index &points, const Matrix &matrix) {
    return points == 1 ? Matrix{{1}} : matrix;
  }
  int64_t stepOf(const Index &points) const {
    return points == 1 ? 1 : matrices.m;
  }

  Value zeros(const Shape &shape) {
    Value zero = builder.create<arith::ConstantOp>(
        builder.rewriter.getZeroAttr(element));
    return builder.create<linalg::FillOp>(zero, builder.empty(shape, element))
        .getResult(0);
  }

  /// Adds `matrix[d(row), k] * tensor[indices]` to `init`, whose dimensions are
  /// the loops. `k` is the loop after them.
  Value multiply(const Matrix &matrix, unsigned row, Value tensor,
                 ArrayRef<AffineExpr> indices, Value init) {
    SmallVector<APFloat> entries;
    for (const std::vector<Rational> &line : matrix)
      for (Rational entry : line)
        entries.push_back(entry.round(element.getFloatSemantics()));
    Value constant = builder.create<arith::ConstantOp>(DenseElementsAttr::get(
        tensorType({matrix.size(), matrix[0].size()}, element), entries));

    unsigned rank = cast<ShapedType>(init.getType()).getRank();
    MLIRContext *context = element.getContext();
    AffineMap maps[] = {
        AffineMap::get(rank + 1, 0, {d(row), d(rank)}, context),
        AffineMap::get(rank + 1, 0, indices, context),
        AffineMap::getMultiDimIdentityMap(rank + 1, context).dropResult(rank)};
    SmallVector<utils::IteratorType> loops(rank, utils::IteratorType::parallel);
    loops.push_back(utils::IteratorType::reduction);
    auto body = [](OpBuilder &inner, Location at, ValueRange values) {
      Value product = arith::MulFOp::create(inner, at, values[0], values[1]);
      Value sum = arith::AddFOp::create(inner, at, values[2], product);
      linalg::YieldOp::create(inner, at, sum);
    };
    return builder
        .create<linalg::GenericOp>(init.getType(), ValueRange{constant, tensor},
                                   init, maps, loops, body)
        .getResult(0);
  }

  Value source, destination;
  Shape from, to;
  FloatType element;
  WinogradMatrices matrices;
};

} // namespace

void expandWinogradOp(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  Expander expander(rewriter, op);
  Value result = isa<linalg::WinogradFilterTransformOp>(op) ? expander.filter()
                 : isa<linalg::WinogradInputTransformOp>(op)
                     ? expander.input()
                     : expander.output();
  rewriter.replaceOp(op,
                     expander.builder.cast(result, op->getResult(0).getType()));
}

} // namespace tw
