#include "script/Stock.h"
#include "analysis/ProgramOrder.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "script/LoopNest.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tw {
namespace {

/// Upstream finds a slice by applying the map to a tile's offsets and sizes,
/// and keeps the map. That holds for sums of loops with positive factors, and
/// of a positive constant. It gives a negative size where a strided loop has no
/// trips.
bool slicesRightly(const Index &index, ArrayRef<Index> extents) {
  return index.constant() ||
         (index.constantPart() >= 0 &&
          llvm::all_of(index.terms(), [&](const Index::Term &term) {
            std::optional<int> loop = Index::of({1, term.atoms}).asVariable();
            return loop >= 0 && term.coefficient > 0 &&
                   (term.coefficient == 1 || provablyAtMost(1, extents[*loop]));
          }));
}

bool onlyPermutes(linalg::LinalgOp op) {
  return llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
    return map.isProjectedPermutation();
  });
}

bool readsPosition(linalg::LinalgOp op) {
  return !op.getBlock()->getOps<linalg::IndexOp>().empty();
}

bool isPlain(linalg::LinalgOp op, const Model &model) {
  for (const Node::Read &read : model.node.reads)
    for (const Index &index : read.access.indices)
      if (!slicesRightly(index, model.node.extents))
        return false;
  // A named op's body is not printed, so offsets to its indices would be lost.
  return (!readsPosition(op) ||
          isa<linalg::GenericOp, linalg::MapOp, linalg::ReduceOp>(op)) &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           return op.getMatchingIndexingMap(&init).isProjectedPermutation(
               /*allowZeroInResults=*/true);
         });
}

bool hasEmptyOperand(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return shaped && llvm::is_contained(shaped.getShape(), 0);
  });
}

/// Whether upstream builds the right tile of a modelled op, where the engine
/// finds the loops legal.
bool buildsTiles(Operation *op, const Tiling &tiling) {
  Symbols symbols;
  equateExtents(op, symbols);
  Model model = describe(op, symbols);
  std::optional<RootLoops> plan =
      expectedToOptional(planLoops(model, tiling, symbols));
  if (!plan || hasEmptyOperand(op) ||
      tiling.sizes.size() > model.node.extents.size() ||
      tiling.interchange.size() > model.node.extents.size() ||
      !isPermutationVector(tiling.interchange) ||
      llvm::any_of(plan->loops, [](const RootLoops::Loop &loop) {
        return loop.step == maxTileSize;
      }))
    return false;
  // It cannot take a size that only folding shows to be zero.
  for (OpFoldResult size : tiling.sizes)
    if (!isZeroInteger(size) && provablyAtMost(symbols.of(size), 0))
      return false;
  bool isNeverEmpty =
      !tiling.sizesAreCounts ||
      llvm::all_of(plan->loops, [](const RootLoops::Loop &loop) {
        return provablyAtMost(loop.step * (loop.counter.trips - 1) + 1,
                              loop.extent);
      });
  auto isConstant = [](OpFoldResult size) {
    return getConstantIntValue(size).has_value();
  };
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([&](linalg::LinalgOp structured) {
        return isPlain(structured, model) &&
               (isNeverEmpty || onlyPermutes(structured));
      })
      .Case([&](linalg::SoftmaxOp) { return true; })
      .Case([&](linalg::PackOp) { return isNeverEmpty; })
      // It takes a tile that is at most one block long to start at a block.
      .Case([&](linalg::UnPackOp) {
        return isNeverEmpty && llvm::all_of(tiling.sizes, isConstant);
      })
      .Case([&](tensor::PadOp pad) {
        return isNeverEmpty && pad.getConstantPaddingValue() &&
               llvm::none_of(
                   llvm::concat<const int64_t>(pad.getStaticLow(),
                                               pad.getStaticHigh()),
                   [](int64_t n) { return ShapedType::isStatic(n) && n < 0; });
      })
      .Case([&](linalg::WinogradFilterTransformOp) {
        return isNeverEmpty && hasStaticShapes(op);
      })
      // It takes one line along an axis that is not transformed.
      .Case<linalg::WinogradInputTransformOp,
            linalg::WinogradOutputTransformOp>([&](auto) {
        return isNeverEmpty && hasStaticShapes(op) &&
               llvm::all_of(llvm::seq(2), [&](int axis) {
                 return model.node.extents[axis] != 1 ||
                        plan->tile[2 + axis].size == 1;
               });
      })
      .Default(false);
}

/// Where a producer's destination also starts the loop around a slice, upstream
/// builds the tile in the loop's own tensor. Earlier trips have written there,
/// and in an `scf.forall` others do so meanwhile.
bool buildsInRightPlace(const Model &model, const Box &tile, Operation *loop,
                        Symbols &symbols) {
  for (auto [write, output] : llvm::enumerate(model.outputs)) {
    Value destination = model.operand(*output.init);
    if (llvm::none_of(destination.getUsers(),
                      llvm::IsaPred<LoopLikeOpInterface>))
      continue;
    auto forall = dyn_cast<scf::ForallOp>(loop);
    if (!forall) {
      if (output.keepsInit)
        return false;
      continue;
    }
    for (auto [result, init] : llvm::enumerate(forall.getOutputs())) {
      if (init != destination &&
          !(isa<BlockArgument>(init) &&
            isScfLoop(init.getParentBlock()->getParentOp())))
        continue;
      std::optional<CarriedTensor> tensor = traceResult(forall, result);
      if (!tensor ||
          symbols.boxOf(tensor->store) != model.writeBox(write, tile))
        return false;
    }
  }
  return true;
}

/// Whether upstream replaces `slice` by the right tile of the producer.
bool fusesAt(const Model &model, tensor::ExtractSliceOp slice,
             Operation *container, Symbols &symbols) {
  auto result = cast<OpResult>(slice.getSource());
  // For a slice in a branch, it erases the producer whatever else uses that.
  if (Operation *parent = slice->getParentOp();
      !isScfLoop(parent) && !(isa<scf::IfOp>(parent) && model.op->hasOneUse()))
    return false;
  Box box = symbols.boxOf(slice);
  std::optional<Box> tile =
      tileProducing(model.node, result.getResultNumber(), box);
  // It cuts every loop that the slice cuts, even that of a running sum.
  if (!tile || model.writeBox(result.getResultNumber(), *tile) != box ||
      !slice.hasUnitStride() || slice.getDroppedDims().any() ||
      llvm::is_contained(slice.getStaticSizes(), 0) ||
      slice.getType() !=
          tensorType(sizesOf(box), getElementTypeOrSelf(result)) ||
      !buildsInRightPlace(model, *tile, slice->getParentOp(), symbols))
    return false;
  if (!onlyPermutes(cast<linalg::LinalgOp>(model.op)) &&
      !llvm::all_of(
          box, [](const Span &span) { return provablyAtMost(1, span.size); }))
    return false;
  if (llvm::all_of(result.getUsers(), [&](Operation *user) {
        return container->isAncestor(user) || comesFirst(user, container);
      }))
    return true;
  // It hands a generic op's tiles out of an `scf.forall`, and takes them to be
  // all of the result. Elsewhere it computes twice what the engine can hand
  // out.
  if (!isa<scf::ForallOp>(container) || !isa<linalg::GenericOp>(model.op))
    return false;
  Sweep sweep = LoopNest{{container}}.sweep(symbols);
  return slice->getParentOp() == container && sweep.separates(box) &&
         sweep.covers(box, symbols.shape(result)) && !mayBeOverwritten(slice);
}

} // namespace

bool stockFuses(Operation *producer, Operation *container) {
  auto op = dyn_cast<linalg::LinalgOp>(producer);
  if (!op || !isModelled(op) || !isMovable(op) || hasEmptyOperand(op) ||
      !isScfLoop(container) || container->isAncestor(op))
    return false;
  Symbols symbols;
  equateExtents(op, symbols);
  Model model = describe(op, symbols);
  bool isUsed = false;
  for (Operation *user : op->getUsers()) {
    // For an extent it copies the whole op, which canonicalization removes.
    if (!container->isAncestor(user) || isa<tensor::DimOp>(user))
      continue;
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || !fusesAt(model, slice, container, symbols))
      return false;
    isUsed = true;
  }
  return isUsed && isPlain(op, model) &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           return op.getMatchingIndexingMap(&init).isProjectedPermutation();
         });
}

bool tilesItself(Operation *op) {
  return isa<TilingInterface>(op) &&
         !isa<linalg::LinalgDialect, tensor::TensorDialect>(op->getDialect());
}

bool stockTiles(Operation *op, const Tiling &tiling) {
  if (errorToBool(checkRoot(op)))
    return !isa<TilingInterface>(op) || tilesItself(op);
  if (tiling.form != Tiling::Form::For)
    return !llvm::all_of(tiling.sizes, isZeroInteger) &&
           buildsTiles(op, tiling);
  auto tileable = dyn_cast<TilingInterface>(op);
  return (tileable &&
          tiling.sizes.size() > tileable.getLoopIteratorTypes().size()) ||
         buildsTiles(op, tiling);
}

bool stockSplits(Operation *op, uint64_t dimension,
                 ArrayRef<OpFoldResult> points) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || dimension >= structured.getNumLoops())
    return true;
  bool isNeverEmpty =
      ShapedType::isStatic(structured.getStaticLoopRanges()[dimension]);
  Tiling tiling;
  tiling.sizes.assign(dimension + 1,
                      getAsIndexOpFoldResult(op->getContext(), 0));
  for (OpFoldResult point : points) {
    isNeverEmpty &= getConstantIntValue(point) > 0;
    tiling.sizes.back() = point;
    if (isZeroInteger(point) || !isModelled(op) || !buildsTiles(op, tiling))
      return false;
  }
  return isNeverEmpty || onlyPermutes(structured);
}

bool stockTilesReduction(Operation *op, const ReductionTiling &tiling) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return true;
  for (auto [size, type] :
       llvm::zip(tiling.loops.sizes, structured.getIteratorTypesArray()))
    // It refuses by the tile size, which is zero for threads on an empty loop.
    if (!isZeroInteger(size) && type == utils::IteratorType::parallel)
      return !hasEmptyOperand(op);
  if (structured.getNumDpsInits() == 1)
    if (Operation *combiner = combinerOf(structured, 0);
        combiner && !isDisguisedSum(combiner) &&
        !arith::getNeutralElement(combiner))
      return true;
  if (errorToBool(checkReductionTiling(op, tiling)) || stockRefusesSum(op) ||
      readsPosition(structured))
    return false;
  // It takes the partial results' extents from the loops, and their dimensions
  // in the order given.
  Tiling inTurn = tiling.loops;
  inTurn.form = Tiling::Form::For;
  SmallVector<unsigned> reductions;
  structured.getReductionDims(reductions);
  return buildsTiles(op, inTurn) && llvm::is_sorted(tiling.dimensions) &&
         llvm::all_of(structured.getDpsInitsMutable(), [&](OpOperand &init) {
           AffineMap map = structured.getMatchingIndexingMap(&init);
           return map.isProjectedPermutation() &&
                  llvm::none_of(reductions, [&](unsigned loop) {
                    return map.isFunctionOfDim(loop);
                  });
         });
}

bool stockSplitsReduction(Operation *op, const ReductionSplit &split) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return true;
  if (errorToBool(checkReductionSplit(op, split)) || stockRefusesSum(op) ||
      readsPosition(structured) || hasEmptyOperand(op) ||
      !onlyPermutes(structured) || split.factor < 2)
    return false;
  SmallVector<unsigned> reductions;
  structured.getReductionDims(reductions);
  AffineMap output = structured.getIndexingMapsArray().back();
  // The scaling form takes the reduction's number for the place of both the new
  // dimension and the new input.
  return reductions.size() == 1 && !output.isFunctionOfDim(reductions[0]) &&
         output.getNumResults() + 1 == structured.getNumLoops() &&
         (split.scales ? split.position == reductions[0] &&
                             split.position == structured.getNumDpsInputs()
                       : hasStaticShapes(op));
}

bool stockRefusesSum(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured &&
         llvm::any_of(llvm::seq(structured.getNumDpsInits()), [&](int64_t n) {
           return isDisguisedSum(combinerOf(structured, n));
         });
}

bool stockRefusesWinograd(Operation *op, linalg::WinogradConv2DFmr variant) {
  auto conv = dyn_cast<linalg::Conv2DNhwcFhwcOp>(op);
  if (!conv || worksOnBuffers(op))
    return true;
  auto image = cast<ShapedType>(conv.image().getType());
  auto filter = cast<ShapedType>(conv.filter().getType());
  auto [least, most] =
      std::minmax({filter.getDimSize(1), filter.getDimSize(2)});
  int64_t r = linalg::getFmrFromWinogradConv2DFmr(variant).second;
  auto isOne = [](const APInt &n) { return n.isOne(); };
  return !image.hasStaticShape() || !filter.hasStaticShape() ||
         !llvm::all_of(conv.getStrides(), isOne) ||
         !llvm::all_of(conv.getDilations(), isOne) || most != r ||
         (least != 1 && least != r);
}

} // namespace tw
