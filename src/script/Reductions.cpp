#include "script/Reductions.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "script/EmitTile.h"
#include "script/LoopNest.h"

namespace tw {
namespace {

using linalg::LinalgOp, utils::IteratorType;

llvm::Error refuse(Operation *op, const Twine &cause,
                   const Twine &advice = "") {
  return refusal("cannot split the reduction of " + quoted(op) + ": " + cause,
                 advice);
}

std::optional<TypedAttr> neutralOf(Operation *combiner) {
  if (isDisguisedSum(combiner))
    return Builder(combiner->getContext())
        .getZeroAttr(combiner->getResult(0).getType());
  // An index has no least or greatest value.
  if (!combiner || !(combiner->getResult(0).getType().isIntOrFloat() ||
                     isa<arith::AddIOp, arith::MulIOp>(combiner)))
    return std::nullopt;
  return arith::getNeutralElement(combiner);
}

llvm::Error checkCombiners(Operation *op) {
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured || !isModelled(op) || worksOnBuffers(op))
    return refuse(op, "it is not a structured op on tensors");
  for (int64_t output = 0; output < structured.getNumDpsInits(); ++output)
    if (!neutralOf(combinerOf(structured, output)))
      return refuse(
          op,
          "output " + Twine(output) +
              " is not a plain sum, product, extremum or bitwise fold",
          "tile_using_for keeps the order of such a loop");
  return llvm::Error::success();
}

Operation *fillNeutral(IndexBuilder &builder, Operation *combiner,
                       Value tensor) {
  Value neutral = builder.create<arith::ConstantOp>(*neutralOf(combiner));
  return builder.create<linalg::FillOp>(neutral, tensor);
}

auto bodyLike(Operation *combiner) {
  return [combiner](OpBuilder &inner, Location at, ValueRange values) {
    Operation *copy = nullptr;
    if (!isDisguisedSum(combiner)) {
      copy = inner.clone(*combiner);
      copy->setOperands(values);
    } else if (isa<arith::SubIOp>(combiner)) {
      copy = arith::AddIOp::create(inner, at, values[0], values[1]);
    } else {
      copy = arith::AddFOp::create(inner, at, values[0], values[1]);
    }
    linalg::YieldOp::create(inner, at, copy->getResults());
  };
}

/// A `linalg.generic` with a copy of the body of `op`.
linalg::GenericOp withBodyOf(IndexBuilder &builder, Operation *op,
                             ValueRange inputs, ValueRange outputs,
                             ArrayRef<AffineMap> maps,
                             ArrayRef<IteratorType> loops) {
  auto generic = builder.create<linalg::GenericOp>(outputs.getTypes(), inputs,
                                                   outputs, maps, loops);
  builder.rewriter.cloneRegionBefore(op->getRegion(0), generic.getRegion(),
                                     generic.getRegion().end());
  return generic;
}

class ReductionTiler {
public:
  ReductionTiler(Operation *op, const ReductionTiling &tiling)
      : op(cast<LinalgOp>(op)), tiling(tiling),
        isConcurrent(tiling.loops.form != Tiling::Form::For) {
    equateExtents(op, symbols);
    model = describe(op, symbols);
  }

  llvm::Error plan() {
    // Partial results are what lets the trips run at once.
    Tiling inTurn = tiling.loops;
    inTurn.form = Tiling::Form::For;
    if (llvm::Error error = planLoops(model, inTurn, symbols).moveInto(loops))
      return error;
    SmallVector<IteratorType> types = op.getIteratorTypesArray();
    for (int64_t dimension : tiling.dimensions)
      if (size_t(dimension) >= types.size() ||
          types[dimension] != IteratorType::reduction)
        return refuse(op, "loop " + Twine(dimension) + " is not a reduction");
    for (const RootLoops::Loop &loop : loops.loops) {
      if (types[loop.dimension] != IteratorType::reduction)
        return refuse(op, "loop " + Twine(loop.dimension) + " is parallel",
                      "tile the parallel loops first, with another op");
      if (tiling.dimensions.empty() ||
          llvm::is_contained(tiling.dimensions, loop.dimension))
        split.push_back(loop);
      else if (isConcurrent && loop.isCarried)
        return refuse(op,
                      "the tiles of loop " + Twine(loop.dimension) +
                          " would update the same partial results",
                      "add it to reduction_dims");
    }
    // The partial results have their dimensions in the order given.
    if (!tiling.dimensions.empty())
      llvm::sort(split, [&](const auto &a, const auto &b) {
        return llvm::find(tiling.dimensions, a.dimension) <
               llvm::find(tiling.dimensions, b.dimension);
      });
    return split.empty() ? refuse(op, "no reduction loop is given a size")
                         : llvm::Error::success();
  }

  PartialReduction apply(RewriterBase &rewriter) {
    rewriter.setInsertionPoint(op);
    IndexBuilder builder(rewriter, op.getLoc(), symbols);
    builder.folded(model.node.extents);
    PartialReduction made;
    SmallVector<Value> starts;
    for (auto [number, output] : llvm::enumerate(model.outputs)) {
      SmallVector<Index, 4> shape = symbols.shape(output.value);
      for (const RootLoops::Loop &loop : split)
        shape.push_back(isConcurrent             ? loop.counter.trips
                        : loop.extent.constant() ? min(loop.step, loop.extent)
                                                 : loop.step);
      made.fills.push_back(fillNeutral(
          builder, combinerOf(op, number),
          builder.empty(shape, getElementTypeOrSelf(output.value))));
      starts.push_back(made.fills.back()->getResult(0));
    }

    LoopNest nest = LoopNest::build(builder, loops, tiling.loops);
    SmallVector<Value> carried = nest.carry(rewriter, starts);
    rewriter.setInsertionPoint(nest.body()->getTerminator());
    made.partial = isConcurrent ? emitOwnResult(builder, carried)
                                : emitResultPerPlace(builder, carried);
    for (auto [write, tensor] : llvm::enumerate(carried))
      nest.store(builder, made.partial->getResult(write), tensor,
                 partialBox(write));
    tidyTiles(rewriter, /*before=*/nullptr, made.partial);

    made.loop = nest.loops.front();
    rewriter.setInsertionPoint(op);
    for (auto [number, init] : llvm::enumerate(op.getDpsInits())) {
      int64_t rank = cast<ShapedType>(init.getType()).getRank();
      made.merges.push_back(builder.create<linalg::ReduceOp>(
          made.loop->getResult(number), init,
          to_vector(llvm::seq<int64_t>(rank, rank + split.size())),
          bodyLike(combinerOf(op, number))));
    }
    rewriter.replaceOp(op, llvm::map_to_vector(made.merges, [](Operation *op) {
                         return Value(op->getResult(0));
                       }));
    return made;
  }

private:
  Box partialBox(unsigned write) const {
    Box box = model.writeBox(write, loops.tile);
    for (const RootLoops::Loop &loop : split)
      box.push_back(isConcurrent ? Span{loop.counter.index(), 1}
                                 : Span{0, loops.tile[loop.dimension].size});
    return box;
  }

  Operation *emitOwnResult(IndexBuilder &builder, ArrayRef<Value> carried) {
    SmallVector<Value> given(model.operands.size());
    for (auto [write, tensor] : llvm::enumerate(carried)) {
      auto [offsets, sizes, strides] =
          builder.folded(partialBox(write), tensor);
      given[*model.outputs[write].init] =
          builder.create<tensor::ExtractSliceOp>(
              tensorType(sizesOf(model.writeBox(write, loops.tile)),
                         getElementTypeOrSelf(tensor)),
              tensor, offsets, sizes, strides);
    }
    return emitSlicedTile(builder, model, loops.tile, given).op;
  }

  /// An ordinary tile, whose outputs then gain the split loops.
  Operation *emitResultPerPlace(IndexBuilder &builder,
                                ArrayRef<Value> carried) {
    auto tile = cast<LinalgOp>(emitSlicedTile(builder, model, loops.tile).op);
    SmallVector<AffineMap> maps = tile.getIndexingMapsArray();
    SmallVector<IteratorType> types = tile.getIteratorTypesArray();
    for (const RootLoops::Loop &loop : split) {
      types[loop.dimension] = IteratorType::parallel;
      for (AffineMap &map : llvm::drop_begin(maps, tile.getNumDpsInputs()))
        map =
            map.insertResult(builder.rewriter.getAffineDimExpr(loop.dimension),
                             map.getNumResults());
    }
    SmallVector<Value> outputs;
    for (auto [write, tensor] : llvm::enumerate(carried))
      outputs.push_back(builder.slice(tensor, partialBox(write)));
    Operation *partial =
        withBodyOf(builder, tile, tile.getDpsInputs(), outputs, maps, types);
    builder.rewriter.eraseOp(tile);
    return partial;
  }

  LinalgOp op;
  const ReductionTiling &tiling;
  bool isConcurrent;
  Symbols symbols;
  Model model;
  RootLoops loops;
  /// The loops that get partial results.
  SmallVector<RootLoops::Loop, 2> split;
};

unsigned firstReduction(LinalgOp op) {
  SmallVector<IteratorType> types = op.getIteratorTypesArray();
  return llvm::find(types, IteratorType::reduction) - types.begin();
}

/// Makes the body of `op` see `position` where it asks for `loop`.
void redirectIndex(RewriterBase &rewriter, LinalgOp op, unsigned loop,
                   AffineExpr position) {
  OpBuilder::InsertionGuard guard(rewriter);
  op->walk([&](linalg::IndexOp index) {
    if (index.getDim() != loop || index->getParentOfType<LinalgOp>() != op)
      return;
    rewriter.setInsertionPoint(index);
    SmallVector<Value> loops;
    for (unsigned number = 0; number < op.getNumLoops(); ++number)
      loops.push_back(linalg::IndexOp::create(rewriter, op.getLoc(), number));
    rewriter.replaceOpWithNewOp<affine::AffineApplyOp>(
        index, AffineMap::get(loops.size(), 0, position), loops);
  });
}

} // namespace

Operation *combinerOf(LinalgOp op, unsigned output) {
  Value running = op.getRegionOutputArgs()[output];
  Value next = op.getBlock()->getTerminator()->getOperand(output);
  Operation *combiner = next.getDefiningOp();
  if (!combiner || !next.hasOneUse() || !running.hasOneUse() ||
      *running.user_begin() != combiner)
    return nullptr;
  bool folds = isDisguisedSum(combiner)
                   ? running.use_begin()->getOperandNumber() ==
                         (isa<math::FmaOp>(combiner) ? 2 : 0)
                   : combiner->getNumOperands() == 2;
  return folds ? combiner : nullptr;
}

bool isDisguisedSum(Operation *combiner) {
  return isa_and_nonnull<arith::SubFOp, arith::SubIOp, math::FmaOp>(combiner);
}

llvm::Error checkReductionTiling(Operation *op, const ReductionTiling &tiling) {
  if (llvm::Error error = checkCombiners(op))
    return error;
  return ReductionTiler(op, tiling).plan();
}

PartialReduction tileReduction(RewriterBase &rewriter, Operation *op,
                               const ReductionTiling &tiling) {
  ReductionTiler tiler(op, tiling);
  cantFail(tiler.plan());
  return tiler.apply(rewriter);
}

llvm::Error checkReductionSplit(Operation *op, const ReductionSplit &split) {
  if (llvm::Error error = checkCombiners(op))
    return error;
  auto structured = cast<LinalgOp>(op);
  unsigned loop = firstReduction(structured);
  if (loop == structured.getNumLoops() || op->getNumResults() != 1)
    return refuse(op, "it needs a reduction loop and one result");
  int64_t extent = structured.getStaticLoopRanges()[loop];
  if (split.factor < 1 || extent < 1 || extent % split.factor != 0)
    return refuse(op,
                  "loop " + Twine(loop) +
                      " is not known to be a positive multiple of " +
                      Twine(split.factor),
                  "tile_reduction_using_for takes any extent");
  if (split.position < 0 ||
      split.position > structured.getRank(structured.getDpsInitOperand(0)))
    return refuse(op, "the partial results have no dimension " +
                          Twine(split.position));
  return llvm::Error::success();
}

PartialReduction splitReduction(RewriterBase &rewriter, Operation *target,
                                const ReductionSplit &split) {
  auto op = cast<LinalgOp>(target);
  Symbols symbols;
  rewriter.setInsertionPoint(op);
  IndexBuilder builder(rewriter, op.getLoc(), symbols);

  // The reduction keeps its number, and the parallel loop comes last.
  unsigned loop = firstReduction(op), count = op.getNumLoops() + 1;
  int64_t extent = op.getStaticLoopRanges()[loop];
  int64_t parts = split.scales ? extent / split.factor : split.factor;
  AffineExpr step = rewriter.getAffineDimExpr(loop),
             part = rewriter.getAffineDimExpr(count - 1);
  AffineExpr position = split.isParallelInner && !split.scales
                            ? step * parts + part
                            : part * (extent / parts) + step;
  SmallVector<AffineMap> maps;
  for (AffineMap map : op.getIndexingMapsArray())
    maps.push_back(map.replace(step, position, count, 0));
  maps.back() = maps.back().insertResult(part, split.position);
  SmallVector<IteratorType> types = op.getIteratorTypesArray();
  types.push_back(IteratorType::parallel);

  Value init = op.getDpsInits()[0];
  Operation *combiner = combinerOf(op, 0);
  SmallVector<Index, 4> shape = symbols.shape(init);
  shape.insert(shape.begin() + split.position, parts);
  Type element = getElementTypeOrSelf(init);
  Value start = split.allocates
                    ? builder.create<bufferization::AllocTensorOp>(
                          tensorType(shape, element),
                          decomposeMixedValues(builder.folded(shape)).second)
                    : builder.empty(shape, element);
  Operation *fill = fillNeutral(builder, combiner, start);

  // No operand has the new loops' extents, so one that is never read does.
  SmallVector<Value> inputs = op.getDpsInputs();
  inputs.push_back(
      builder.empty({parts, extent / parts}, rewriter.getI1Type()));
  maps.insert(maps.end() - 1,
              AffineMap::get(count, 0, {part, step}, op.getContext()));
  linalg::GenericOp partial =
      withBodyOf(builder, op, inputs, fill->getResults(), maps, types);
  partial.getBlock()->insertArgument(inputs.size() - 1, rewriter.getI1Type(),
                                     op.getLoc());
  redirectIndex(rewriter, partial, loop, position);

  AffineMap all = rewriter.getMultiDimIdentityMap(shape.size());
  types.assign(shape.size(), IteratorType::parallel);
  types[split.position] = IteratorType::reduction;
  Operation *merge = builder.create<linalg::GenericOp>(
      init.getType(), partial.getResults(), init,
      ArrayRef{all, all.dropResult(split.position)}, types, bodyLike(combiner));
  rewriter.replaceOp(op, merge);
  return {{fill}, {merge}, partial};
}

} // namespace tw
