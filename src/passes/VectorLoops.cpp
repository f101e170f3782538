#include "passes/VectorLoops.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "script/IndexBuilder.h"
#include "script/Model.h"

namespace tw {
namespace {

/// Narrower elements are packed in a vector, and not in memory.
bool isLane(Type type) {
  return type.isIntOrFloat() && type.getIntOrFloatBitWidth() % 8 == 0;
}

bool worksOnLanes(Operation &op) {
  return (OpTrait::hasElementwiseMappableTraits(&op) ||
          isa<arith::ConstantOp>(op)) &&
         isPure(&op) &&
         llvm::all_of(op.getResultTypes(), std::mem_fn(&Type::isIntOrFloat)) &&
         llvm::all_of(op.getOperandTypes(), std::mem_fn(&Type::isIntOrFloat));
}

class Vectoriser {
public:
  Vectoriser(RewriterBase &rewriter, linalg::LinalgOp op)
      : rewriter(rewriter), op(op), at(op.getLoc()),
        operands(op->getOperands()), maps(op.getIndexingMapsArray()) {}

  bool plan(const Target &target) {
    AffineMap output = maps.back();
    if (!op.hasPureTensorSemantics() || !isModelled(op) ||
        op->getNumResults() != 1 || output.getNumResults() == 0 ||
        !output.isProjectedPermutation() ||
        !llvm::all_of(op.getBlock()->without_terminator(), worksOnLanes) ||
        !llvm::all_of(operands, [](Value operand) {
          return isLane(getElementTypeOrSelf(operand)) &&
                 !isa<VectorType>(operand.getType());
        }))
      return false;
    column = output.getDimPosition(output.getNumResults() - 1);
    for (unsigned loop = 0; loop < op.getNumLoops(); ++loop)
      if (!output.isFunctionOfDim(loop))
        sums.push_back(loop);
      else if (loop != column)
        outer.push_back(loop);
    // Rows pay where they share the vectors that they load.
    for (unsigned loop : outer)
      if (!sums.empty() &&
          llvm::any_of(maps,
                       [&](AffineMap map) {
                         return map.isFunctionOfDim(column) &&
                                !map.isFunctionOfDim(loop);
                       }) &&
          op.getStaticLoopRanges()[loop] != 1)
        row = loop;
    llvm::erase(outer, row);
    lanes = std::max<int64_t>(
        1, target.vectorBytes * 8 /
               getElementTypeOrSelf(operands.back()).getIntOrFloatBitWidth());
    // Each row takes two registers, and the operands four.
    height = row ? std::min<int64_t>((target.vectorRegisters - 4) / 2, 8) : 1;
    return llvm::all_of(maps, [&](AffineMap map) {
      return readsInPlace(map) || paysToTranspose(map);
    });
  }

  void apply() {
    rewriter.setInsertionPoint(op);
    Symbols symbols;
    equateExtents(op, symbols);
    IndexBuilder builder(rewriter, at, symbols);
    SmallVector<Index, 4> extents = describe(op, symbols).node.extents;
    for (auto [operand, map] : llvm::zip_equal(operands, maps))
      if (!readsInPlace(map))
        transpose(builder, operand, map);
    // A sum starts in registers, which leaves its fill dead.
    if (auto fill = operands.back().getDefiningOp<linalg::FillOp>();
        fill && fill.value().getType() == getElementTypeOrSelf(fill.output())) {
      start = fill.value();
      operands.back() = fill.output();
    }
    zero = builder.value(0);
    for (const Index &extent : extents)
      ends.push_back(builder.value(extent));
    position.resize(extents.size());

    // Whole tiles, then single vectors with a mask, and single rows.
    auto runs = [&](const Index &extent, int64_t step, int64_t edge) {
      Index whole = floorDiv(extent, step) * step;
      SmallVector<Run> found;
      if (whole != 0)
        found.push_back({zero, builder.value(whole), step, true});
      if (whole != extent)
        found.push_back(
            {builder.value(whole), builder.value(extent), edge, false});
      return found;
    };
    columns = runs(extents[column], 2 * lanes, lanes);
    if (row && !extents[*row].constant())
      fitHeight(extents[*row].bounds().high);
    if (row)
      rows = runs(extents[*row], height,
                  mod(extents[*row], height).constant().value_or(1));
    rewriter.replaceOp(op, nest(outer, operands.back(), [&](ValueRange result) {
                         return Values{emitTiles(result[0])};
                       }));
  }

private:
  using Values = SmallVector<Value>;
  using Body = function_ref<Values(ValueRange)>;

  /// Part of a loop.
  struct Run {
    Value from, to;
    int64_t step;
    bool isWhole;
  };

  /// The rows left over from a dynamic extent go one at a time. In a cache tile
  /// it is mostly `largest`, which should take few passes.
  void fitHeight(int64_t largest) {
    if (largest == Bounds::infinity)
      return;
    auto passes = [&](int64_t rows) { return largest / rows + largest % rows; };
    for (int64_t lower = height - 1; lower > 0; --lower)
      if (passes(lower) < passes(height))
        height = lower;
  }

  /// The one dimension that `column` walks an element at a time.
  std::optional<unsigned> dimensionAlong(AffineMap map) const {
    std::optional<unsigned> found;
    SmallVector<Index> loops;
    for (unsigned loop = 0; loop < map.getNumDims(); ++loop)
      loops.push_back(Index::variable(loop));
    for (auto [dimension, expr] : llvm::enumerate(map.getResults())) {
      if (!expr.isFunctionOfDim(column))
        continue;
      if (found || toIndex(expr, loops).coefficientOf(column) != Index(1))
        return std::nullopt;
      found = dimension;
    }
    return found;
  }

  bool readsInPlace(AffineMap map) const {
    return !map.isFunctionOfDim(column) ||
           dimensionAlong(map) == map.getNumResults() - 1;
  }

  bool paysToTranspose(AffineMap map) const {
    return dimensionAlong(map) && row && !map.isFunctionOfDim(*row);
  }

  void transpose(IndexBuilder &builder, Value &operand, AffineMap &map) const {
    auto order = to_vector(llvm::seq<int64_t>(map.getNumResults()));
    auto *moved = order.begin() + *dimensionAlong(map);
    std::rotate(moved, moved + 1, order.end());
    SmallVector<Index> shape;
    for (int64_t dimension : order)
      shape.push_back(builder.symbols.extent(operand, dimension));
    Value empty = builder.empty(shape, getElementTypeOrSelf(operand));
    operand = builder.create<linalg::TransposeOp>(operand, empty, order)
                  ->getResult(0);
    map = AffineMap::getPermutationMap(order, map.getContext()).compose(map);
  }

  Values loop(unsigned number, const Run &run, ValueRange carried, Body body) {
    Value step = arith::ConstantIndexOp::create(rewriter, at, run.step);
    auto made =
        scf::ForOp::create(rewriter, at, run.from, run.to, step, carried);
    OpBuilder::InsertionGuard guard(rewriter);
    rewriter.setInsertionPointToStart(made.getBody());
    position[number] = made.getInductionVar();
    scf::YieldOp::create(rewriter, at, body(made.getRegionIterArgs()));
    return made.getResults();
  }

  Values nest(ArrayRef<unsigned> loops, ValueRange carried, Body body) {
    if (loops.empty())
      return body(carried);
    return loop(loops[0], {zero, ends[loops[0]], 1}, carried,
                [&](ValueRange inner) {
                  return nest(loops.drop_front(), inner, body);
                });
  }

  /// All the rows pass over one panel of columns before the next.
  Value emitTiles(Value result) {
    for (const Run &across : columns)
      result = loop(column, across, result, [&](ValueRange carried) -> Values {
        Value panel = carried[0];
        if (!row)
          return {emitTile(panel, 1, across)};
        for (const Run &down : rows)
          panel = loop(*row, down, panel, [&](ValueRange inner) {
            return Values{emitTile(inner[0], down.step, across)};
          })[0];
        return {panel};
      })[0];
    return result;
  }

  /// One vector of a tile, from its corner.
  struct Point {
    int64_t down, across;
    bool isWhole;
  };

  Values indicesOf(AffineMap map, Point point) {
    Values indices;
    SmallVector<OpFoldResult> loops;
    for (auto [number, value] : llvm::enumerate(position))
      loops.push_back(map.isFunctionOfDim(number) ? value : zero);
    for (AffineExpr expr : map.getResults()) {
      AffineExpr lane = rewriter.getAffineDimExpr(column);
      expr = expr.replace(lane, lane + point.across);
      if (row)
        expr = expr.replace(rewriter.getAffineDimExpr(*row),
                            rewriter.getAffineDimExpr(*row) + point.down);
      indices.push_back(affine::makeComposedAffineApply(
          rewriter, at, AffineMap::get(loops.size(), 0, expr), loops));
    }
    return indices;
  }

  VectorType vectorOf(Type type) const {
    return VectorType::get(lanes, getElementTypeOrSelf(type));
  }

  Value spread(Value value) {
    return isa<VectorType>(value.getType())
               ? value
               : vector::BroadcastOp::create(rewriter, at,
                                             vectorOf(value.getType()), value);
  }

  Value read(Value operand, AffineMap map, Point point) {
    if (!isa<TensorType>(operand.getType()))
      return operand;
    Values indices = indicesOf(map, point);
    if (!map.isFunctionOfDim(column))
      return tensor::ExtractOp::create(rewriter, at, operand, indices);
    Value padding = arith::ConstantOp::create(
        rewriter, at, rewriter.getZeroAttr(getElementTypeOrSelf(operand)));
    return vector::TransferReadOp::create(
        rewriter, at, vectorOf(operand.getType()), operand, indices, padding,
        ArrayRef(point.isWhole));
  }

  /// The body on vectors. CSE shares the loads of a tile's points.
  Value evaluate(Point point, Value running) {
    IRMapping values;
    for (BlockArgument argument : op.getBlock()->getArguments()) {
      unsigned number = argument.getArgNumber();
      if (!argument.use_empty())
        values.map(argument, number + 1 == operands.size()
                                 ? running
                                 : read(operands[number], maps[number], point));
    }
    auto vectorFor = [&](Value value) {
      return spread(values.lookupOrDefault(value));
    };
    for (Operation &scalar : op.getBlock()->without_terminator()) {
      if (isa<arith::ConstantOp>(scalar)) {
        rewriter.clone(scalar, values);
        continue;
      }
      Values inputs = llvm::map_to_vector(scalar.getOperands(), vectorFor);
      Operation *wide = rewriter.clone(scalar, values);
      wide->setOperands(inputs);
      for (Value result : wide->getResults())
        result.setType(vectorOf(result.getType()));
      if (!sums.empty() && isa<arith::MulFOp, arith::AddFOp>(wide))
        wide->setAttr("fastmath",
                      arith::FastMathFlagsAttr::get(
                          op.getContext(), arith::FastMathFlags::contract));
    }
    return vectorFor(op.getBlock()->getTerminator()->getOperand(0));
  }

  Value emitTile(Value result, int64_t rowCount, const Run &across) {
    SmallVector<Point> points;
    Values totals;
    for (int64_t down = 0; down < rowCount; ++down)
      for (int64_t lane = 0; lane < across.step; lane += lanes) {
        points.push_back({down, lane, across.isWhole});
        totals.push_back(start ? spread(start)
                               : read(result, maps.back(), points.back()));
      }
    totals = nest(sums, totals, [&](ValueRange running) {
      Values next;
      for (auto [point, total] : llvm::zip_equal(points, running))
        next.push_back(evaluate(point, total));
      return next;
    });
    for (auto [point, total] : llvm::zip_equal(points, totals))
      result = vector::TransferWriteOp::create(rewriter, at, total, result,
                                               indicesOf(maps.back(), point),
                                               ArrayRef(point.isWhole))
                   .getResult();
    return result;
  }

  RewriterBase &rewriter;
  linalg::LinalgOp op;
  Location at;
  Values operands;
  SmallVector<AffineMap> maps;

  /// The loops along a tile's vectors and rows, around it, and within it.
  unsigned column = 0;
  std::optional<unsigned> row;
  SmallVector<unsigned> outer, sums;
  int64_t lanes = 1, height = 1;

  Value zero, start;
  Values ends, position;
  SmallVector<Run> columns, rows;
};

} // namespace

void vectorise(RewriterBase &rewriter, linalg::LinalgOp op,
               const Target &target) {
  if (Vectoriser vectoriser(rewriter, op); vectoriser.plan(target))
    vectoriser.apply();
}

} // namespace tw
