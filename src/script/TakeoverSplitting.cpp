/// The transform ops that split loops and reductions.
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/TransformOps/LinalgTransformOps.h"
#include "script/Application.h"
#include "script/Expectations.h"
#include "script/IndexBuilder.h"
#include "script/Loops.h"
#include "script/Split.h"
#include "script/Stock.h"

namespace tw {
namespace {

using transform::TileReductionUsingForOp, transform::TileReductionUsingForallOp;

ReductionTiling tilingOf(TileReductionUsingForOp op) {
  return {{getAsIndexOpFoldResult(
              op.getContext(),
              extractFromIntegerArrayAttr<int64_t>(op.getTileSizes()))},
          extractFromIntegerArrayAttr<int64_t>(op.getReductionDims())};
}

ReductionTiling tilingOf(TileReductionUsingForallOp op) {
  bool counts = !op.getNumThreads().empty();
  return {{getAsIndexOpFoldResult(op.getContext(), counts ? op.getNumThreads()
                                                          : op.getTileSizes()),
           Tiling::Form::CountingForall,
           {},
           counts,
           op.getMappingAttr()},
          extractFromIntegerArrayAttr<int64_t>(op.getReductionDims())};
}

ReductionSplit splitOf(transform::SplitReductionOp op) {
  return {int64_t(op.getSplitFactor()), int64_t(op.getInsertSplitDimension()),
          op.getInnerParallel(), op.getUseScalingAlgorithm(), op.getUseAlloc()};
}

template <typename OpType>
concept TilesReduction = llvm::is_one_of<OpType, TileReductionUsingForOp,
                                         TileReductionUsingForallOp>::value;

class SplittingApplication : public Application {
public:
  using Application::Application;

  bool suitsStock(TilesReduction auto op) const {
    return llvm::all_of(targets, [&](Operation *target) {
      return stockTilesReduction(target, tilingOf(op)) ||
             (stockRefusesSum(target) && expectsError(op));
    });
  }

  Outcome run(TilesReduction auto op) {
    ReductionTiling tiling = tilingOf(op);
    for (Operation *target : targets) {
      if (llvm::Error error = checkReductionTiling(target, tiling))
        return refuse(std::move(error), target);
      if (unsigned wanted = 2 * target->getNumResults() + 2;
          wanted != handles.size())
        return refuse(target, "this gives " + Twine(wanted) +
                                  " handles: a fill per result, the tile, a "
                                  "merge per result and the loop");
    }
    for (Operation *target : targets) {
      PartialReduction made = tileReduction(rewriter, target, tiling);
      SmallVector<Operation *> ops;
      ops.append(made.fills);
      ops.push_back(made.partial);
      ops.append(made.merges);
      ops.push_back(made.loop);
      note(ops);
    }
    return finish();
  }

  bool suitsStock(transform::SplitReductionOp op) const {
    return llvm::all_of(targets, [&](Operation *target) {
      return stockSplitsReduction(target, splitOf(op)) ||
             (stockRefusesSum(target) && expectsError(op));
    });
  }

  Outcome run(transform::SplitReductionOp op) {
    for (Operation *target : targets)
      if (llvm::Error error = checkReductionSplit(target, splitOf(op)))
        return refuse(std::move(error), target);
    for (Operation *target : targets) {
      PartialReduction made = splitReduction(rewriter, target, splitOf(op));
      note({made.fills[0]->getOperand(1).getDefiningOp(), made.fills[0],
            made.partial, made.merges[0]});
    }
    return finish();
  }

  bool suitsStock(transform::SplitOp op) const {
    if (!op.getMultiway() && op.getDynamicChunkSizes())
      if (size_t count = countOf(op.getDynamicChunkSizes());
          count != targets.size())
        return count != 1;
    return llvm::all_of(llvm::enumerate(targets), [&](auto target) {
      std::optional<SmallVector<OpFoldResult>> points =
          expectedToOptional(pointsOf(op, target.index()));
      return !points || stockSplits(target.value(), op.getDimension(), *points);
    });
  }

  /// The handle lists the first part of each target, then the later parts.
  Outcome run(transform::SplitOp op) {
    SmallVector<Operation *> rests;
    for (auto [number, target] : llvm::enumerate(targets)) {
      llvm::Expected<SmallVector<OpFoldResult>> points = pointsOf(op, number);
      if (!points)
        return refuse(points.takeError());
      Operation *rest = target;
      for (OpFoldResult point : *points) {
        auto parts = splitOp(rewriter, rest, op.getDimension(), point);
        if (!parts)
          return refuse(parts.takeError(), rest);
        note(parts->first);
        if (!(rest = parts->second))
          break;
      }
      if (rest)
        rests.push_back(rest);
    }
    llvm::append_range(handles[0], rests);
    return finish();
  }

  bool suitsStock(transform::MultiTileSizesOp op) const {
    // For a dynamic extent it emits a division by the number of tiles, which
    // may be zero. It refuses parameters there.
    auto isDynamic = [&](Operation *target) {
      auto structured = dyn_cast<linalg::LinalgOp>(target);
      return structured &&
             ShapedType::isDynamic(
                 structured.getStaticLoopRanges()[op.getDimension()]);
    };
    return stockFindsSizes(op.getDimension(), op.getTargetSize(),
                           op.getDivisor()) &&
           (isa<transform::TransformParamTypeInterface>(
                op.getLowSize().getType()) ||
            llvm::none_of(targets, isDynamic));
  }

  Outcome run(transform::MultiTileSizesOp op) {
    int64_t divisor = op.getDivisor();
    return giveSizes(op.getDimension(), op.getTargetSize(), divisor,
                     [&](const Index &extent) {
                       SmallVector<SmallVector<Index>> lists;
                       for (const Index &size :
                            twoTileSizes(extent, op.getTargetSize(), divisor))
                         lists.push_back({size});
                       return lists;
                     });
  }

  bool suitsStock(transform::ContinuousTileSizesOp op) const {
    return targets.size() == 1 && isa<linalg::LinalgOp>(targets[0]) &&
           stockFindsSizes(op.getDimension(), op.getTargetSize(), 1);
  }

  Outcome run(transform::ContinuousTileSizesOp op) {
    if (targets.size() != 1)
      return refuse(nullptr, "requires exactly one target (got " +
                                 Twine(targets.size()) + ")");
    return giveSizes(
        op.getDimension(), op.getTargetSize(), 1, [&](const Index &extent) {
          auto [sizes, chunks] = shrinkingTileSizes(extent, op.getTargetSize());
          return SmallVector<SmallVector<Index>>{sizes, chunks};
        });
  }

private:
  void note(ArrayRef<Operation *> ops) {
    for (auto [handle, op] : llvm::zip_equal(handles, ops))
      handle.push_back(op);
  }

  Outcome finish() {
    for (auto [result, mapped] : llvm::zip(script->getOpResults(), handles))
      results.setMappedValues(result, mapped);
    return Outcome::success();
  }

  llvm::Expected<SmallVector<OpFoldResult>> pointsOf(transform::SplitOp op,
                                                     size_t target) const {
    if (op.getMultiway() && targets.size() != 1)
      return llvm::createStringError("a multiway split needs exactly one op");
    Value handle = op.getDynamicChunkSizes();
    if (handle && op.getMultiway())
      return integersOf(handle);
    OpFoldResult written = handle;
    if (!handle)
      written = rewriter.getIndexAttr(op.getStaticChunkSizes());
    SmallVector<OpFoldResult> points;
    if (llvm::Error error = resolve(written, target, points))
      return error;
    return points;
  }

  /// Upstream divides by each of these, and by the number of tiles.
  bool stockFindsSizes(uint64_t dimension, int64_t size,
                       int64_t divisor) const {
    return size > 0 && divisor > 0 &&
           llvm::all_of(targets, [&](Operation *target) {
             auto op = dyn_cast<linalg::LinalgOp>(target);
             if (!op || dimension >= op.getNumLoops())
               return !op;
             int64_t extent = op.getStaticLoopRanges()[dimension];
             return ShapedType::isDynamic(extent) || extent >= divisor;
           });
  }

  /// `compute` gives a list of sizes for each result of the transform.
  Outcome giveSizes(
      uint64_t dimension, int64_t size, int64_t divisor,
      function_ref<SmallVector<SmallVector<Index>>(const Index &)> compute) {
    if (std::min(size, divisor) < 1 || std::max(size, divisor) > maxTileSize)
      return refuse(nullptr, "the target size and divisor must be positive");
    Type type = script->getResult(0).getType();
    bool isParameter = isa<transform::TransformParamTypeInterface>(type);
    Type integer = isa<transform::ParamType>(type)
                       ? cast<transform::ParamType>(type).getType()
                       : rewriter.getI64Type();
    for (Operation *target : targets) {
      if (llvm::Error error = checkLoop(target, dimension))
        return refuse(std::move(error), target);
      Symbols symbols;
      equateExtents(target, symbols);
      Index extent = describe(target, symbols).node.extents[dimension];
      if (isParameter && !extent.constant())
        return refuse(target, "a parameter cannot hold the sizes for a dynamic "
                              "extent\nask for handles to ops instead");
      if (extent.constant() && mod(extent, divisor) != 0)
        return refuse(target, "the extent, " + extent.str() +
                                  ", is not a multiple of " + Twine(divisor));
      rewriter.setInsertionPoint(target);
      IndexBuilder builder(rewriter, target->getLoc(), symbols);
      for (auto [handle, list] : llvm::zip_equal(handles, compute(extent)))
        for (const Index &index : list)
          if (isParameter)
            handle.push_back(
                rewriter.getIntegerAttr(integer, *index.constant()));
          else
            handle.push_back(opGiving(builder, index));
    }
    return finish();
  }

  static Operation *opGiving(IndexBuilder &builder, const Index &index) {
    Value value = builder.value(index);
    Operation *op = value.getDefiningOp();
    return op && op->getNumResults() == 1
               ? op
               : builder.create<affine::AffineApplyOp>(
                     builder.rewriter.getSymbolIdentityMap(), value);
  }

  SmallVector<SmallVector<transform::MappedValue>> handles{
      script->getNumResults()};
};

template <Wording Words> void takeOverSplits(MLIRContext *context) {
  takeOver<SplittingApplication, Words, TileReductionUsingForOp,
           TileReductionUsingForallOp, transform::SplitReductionOp,
           transform::SplitOp, transform::MultiTileSizesOp,
           transform::ContinuousTileSizesOp>(context);
}

} // namespace

void takeOverSplittingOps(MLIRContext *context, Wording wording) {
  if (wording == Wording::Own)
    takeOverSplits<Wording::Own>(context);
  else
    takeOverSplits<Wording::Upstream>(context);
}

} // namespace tw
