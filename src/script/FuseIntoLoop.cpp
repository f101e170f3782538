/// Fuses a producer on tensors into loops that exist already.
#include "analysis/ProgramOrder.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "script/Adapters.h"
#include "script/EmitTile.h"
#include "script/LoopNest.h"

namespace tw {
namespace {

class ProducerFusion {
public:
  ProducerFusion(RewriterBase &rewriter, Operation *producer,
                 Operation *container)
      : rewriter(rewriter), producer(producer), fused{{}, container} {
    if (!isModelled(producer))
      return;
    equateExtents(producer, symbols);
    model = describe(producer, symbols);
  }

  llvm::Expected<Fused> run() {
    SmallVector<OpOperand *> uses, inits;
    for (OpOperand &use : producer->getUses()) {
      if (fused.container->isProperAncestor(use.getOwner()))
        uses.push_back(&use);
      else if (use.getOwner() == fused.container &&
               isa<TensorType>(use.get().getType()))
        inits.push_back(&use);
    }
    if (uses.empty() && inits.empty())
      return refuse(quoted(fused.container) + " does not use its results");
    if (!isMovable(producer))
      return refuse("it has side effects");
    SmallVector<std::pair<OpOperand *, CarriedTensor>> carried;
    for (OpOperand *init : inits) {
      if (std::optional<CarriedTensor> tensor = traceInit(*init))
        carried.emplace_back(init, *tensor);
      else if (uses.empty())
        return refuse("it initialises a tensor whose elements the loop may "
                      "update on more than one trip",
                      "an init belongs outside every reduction loop");
    }

    for (auto &[init, tensor] : carried)
      fuseInit(*init, tensor);
    llvm::sort(uses, [](OpOperand *a, OpOperand *b) {
      return comesFirst(a->getOwner(), b->getOwner());
    });
    for (OpOperand *use : uses)
      fuseUse(*use);
    for (OpResult result : producer->getResults())
      yieldIfNeeded(result);
    for (Operation *replaced : dead)
      rewriter.eraseOp(replaced);
    if (producer->use_empty())
      rewriter.eraseOp(producer);
    return std::move(fused);
  }

private:
  llvm::Error refuse(const Twine &cause, const Twine &advice = "") const {
    return refusal("cannot fuse " + quoted(producer) + ": " + cause, advice);
  }

  std::optional<Box> tileFor(unsigned write, const Box &box) const {
    std::optional<Box> tile =
        model ? tileProducing(model->node, write, box) : std::nullopt;
    return tile && canEmitTile(*model, *tile) ? tile : std::nullopt;
  }

  /// Null where the container is not a loop.
  OpResult resultOf(OpOperand &init) const {
    if (auto forall = dyn_cast<scf::ForallOp>(fused.container))
      return forall.getTiedOpResult(&init);
    auto loop = dyn_cast<LoopLikeOpInterface>(fused.container);
    return loop ? loop.getTiedLoopResult(&init) : OpResult();
  }

  /// The tensor that starts as `init`, if each trip reads only what it writes
  /// itself, and so still finds the init there.
  std::optional<CarriedTensor> traceInit(OpOperand &init) {
    OpResult result = resultOf(init);
    std::optional<CarriedTensor> tensor =
        result ? traceResult(fused.container, result.getResultNumber())
               : std::nullopt;
    if (!tensor || tensor->loads.empty())
      return std::nullopt;
    Box box = symbols.boxOf(tensor->store);
    // The trips of an `scf.forall` write distinct elements by definition.
    bool isSeparate = isa<scf::ForallOp>(fused.container) ||
                      tensor->nest.sweep(symbols).separates(box);
    if (!isSeparate || !tileFor(writeOf(init), box) ||
        llvm::any_of(tensor->loads,
                     [&](auto load) { return symbols.boxOf(load) != box; }))
      return std::nullopt;
    return tensor;
  }

  static unsigned writeOf(OpOperand &use) {
    return cast<OpResult>(use.get()).getResultNumber();
  }

  void fuseInit(OpOperand &init, CarriedTensor &tensor) {
    unsigned write = writeOf(init);
    const Model::Output &output = model->outputs[write];
    Box box = symbols.boxOf(tensor.store), tile = *tileFor(write, box);
    Sweep sweep = tensor.nest.sweep(symbols);
    SmallVector<Index, 4> shape = symbols.shape(output.value);
    // Otherwise the original stays, for the elements that the loop may skip.
    bool isCovered = sweep.covers(box, shape);
    if (!isCovered && !isNeededOutside() && output.init &&
        model->writeBox(write, tile) == box)
      if (auto reach = sweep.reach(box))
        isCovered = initialiseBeyond(*reach, init);
    bool isInPlace = output.init && model->writeBox(write, tile) == box &&
                     (isCovered || !output.keepsInit);
    for (Operation *load : tensor.loads) {
      rewriter.setInsertionPoint(load);
      IndexBuilder builder(rewriter, producer->getLoc(), symbols);
      SmallVector<Value> given(model->operands.size());
      if (isInPlace)
        given[*output.init] = builder.slice(tensor.inside, box);
      replaceSlice(builder, cast<tensor::ExtractSliceOp>(load), write,
                   emit(builder, tile, given));
    }
    if (!isCovered)
      return;
    rewriter.setInsertionPoint(fused.container);
    IndexBuilder builder(rewriter, producer->getLoc(), symbols);
    Value start =
        output.init ? model->operand(*output.init)
                    : builder.empty(shape, getElementTypeOrSelf(output.value));
    start = builder.cast(start, output.value.getType());
    rewriter.modifyOpInPlace(fused.container, [&] { init.set(start); });
  }

  bool isNeededOutside() const {
    return llvm::any_of(producer->getUsers(), [&](Operation *user) {
      return !fused.container->isAncestor(user) && !isa<tensor::DimOp>(user);
    });
  }

  /// Computes after the loop what lies beyond its `reach`, which is mostly
  /// nothing: the types just do not show that the extents are equal.
  bool initialiseBeyond(ArrayRef<Index> reach, OpOperand &init) {
    unsigned write = writeOf(init);
    Box rest = wholeBox(symbols.shape(init.get()));
    std::vector<Box> tiles;
    for (auto [span, end] : llvm::zip_equal(rest, reach)) {
      Index extent = span.size, cut = min(max(end, 0), extent);
      if (provablyAtMost(extent, end))
        continue;
      span = {cut, max(extent - cut, 0)};
      std::optional<Box> tile = tileFor(write, rest);
      if (!tile || model->writeBox(write, *tile) != rest)
        return false;
      tiles.push_back(*tile);
      span = {0, cut};
    }

    Value result = resultOf(init);
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    rewriter.setInsertionPointAfter(fused.container);
    IndexBuilder builder(rewriter, producer->getLoc(), symbols);
    for (const Box &tile : tiles) {
      Box box = model->writeBox(write, tile);
      SmallVector<Value> given(model->operands.size());
      given[*model->outputs[write].init] = builder.slice(result, box);
      result = builder.insert(
          emitSlicedTile(builder, *model, tile, given).results[write], result,
          box);
    }
    for (OpOperand *use : uses)
      rewriter.modifyOpInPlace(use->getOwner(), [&] { use->set(result); });
    return true;
  }

  struct Placed {
    Box box;
    Tile tile;
  };

  const Placed &emit(IndexBuilder &builder, const Box &box,
                     ArrayRef<Value> given = {}) {
    placed.push_back({box, emitSlicedTile(builder, *model, box, given)});
    fused.tiles.push_back(placed.back().tile.op);
    return placed.back();
  }

  void replaceSlice(IndexBuilder &builder, tensor::ExtractSliceOp slice,
                    unsigned write, const Placed &source) {
    Box held = model->writeBox(write, source.box);
    Value value = source.tile.results[write];
    if (slice.hasUnitStride() && slice.getDroppedDims().none()) {
      value = builder.narrow(value, held, symbols.boxOf(slice));
    } else {
      SmallVector<OpFoldResult> offsets = slice.getMixedOffsets();
      for (auto [offset, span] : llvm::zip_equal(offsets, held))
        offset = builder.folded(symbols.of(offset) - span.offset);
      value = builder.create<tensor::ExtractSliceOp>(
          slice.getType(), value, offsets, slice.getMixedSizes(),
          slice.getMixedStrides());
    }
    rewriter.replaceAllUsesWith(slice, builder.cast(value, slice.getType()));
    dead.push_back(slice);
  }

  void fuseUse(OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<scf::InParallelOp>(user->getParentOp()))
      user = user->getParentOp();
    rewriter.setInsertionPoint(user);
    IndexBuilder builder(rewriter, producer->getLoc(), symbols);
    unsigned write = writeOf(use);
    if (auto dim = dyn_cast<tensor::DimOp>(user); dim && model) {
      if (std::optional<unsigned> init = model->outputs[write].init)
        return rewriter.modifyOpInPlace(
            dim, [&] { use.set(model->operand(*init)); });
    }
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (std::optional<Box> tile = slice && use.getOperandNumber() == 0
                                      ? tileFor(write, symbols.boxOf(slice))
                                      : std::nullopt) {
      auto same = llvm::find_if(placed, [&](const Placed &other) {
        return other.box == *tile &&
               dominance.properlyDominates(other.tile.results[write], user);
      });
      return replaceSlice(builder, slice, write,
                          same != placed.end() ? *same : emit(builder, *tile));
    }
    if (!whole || !dominance.properlyDominates(whole, user)) {
      whole = rewriter.clone(*producer);
      fused.tiles.push_back(whole);
    }
    rewriter.modifyOpInPlace(use.getOwner(),
                             [&] { use.set(whole->getResult(write)); });
  }

  /// Hands a result out of the loops for the ops that come after them.
  void yieldIfNeeded(OpResult result) {
    auto isLater = [&](OpOperand &use) {
      Operation *user =
          fused.container->getBlock()->findAncestorOpInBlock(*use.getOwner());
      return user && fused.container->isBeforeInBlock(user);
    };
    if (placed.empty() || llvm::none_of(result.getUses(), isLater))
      return;
    unsigned write = result.getResultNumber();
    SmallVector<Index, 4> shape = symbols.shape(result);
    if (!tileFor(write, wholeBox(shape)))
      return;
    for (const Placed &source : placed) {
      Value tile = source.tile.results[write];
      LoopNest nest;
      for (Operation *op = tile.getParentBlock()->getParentOp();
           fused.container->isAncestor(op); op = op->getParentOp())
        nest.loops.insert(nest.loops.begin(), op);
      if (!nest.canCarry())
        continue;
      Box box = model->writeBox(write, source.box);
      Sweep sweep = nest.sweep(symbols);
      // One-shot bufferization lets an op overwrite a tile in place that an
      // `scf.forall` has yet to store.
      if (!sweep.covers(box, shape) ||
          (isa<scf::ForallOp>(nest.loops.back()) &&
           (!sweep.separates(box) || mayBeOverwritten(tile))))
        continue;

      rewriter.setInsertionPoint(fused.container);
      IndexBuilder builder(rewriter, producer->getLoc(), symbols);
      std::optional<unsigned> destination = model->outputs[write].init;
      Value init = builder.cast(
          destination ? model->operand(*destination)
                      : builder.empty(shape, getElementTypeOrSelf(result)),
          result.getType());
      Value carried = nest.carry(rewriter, init).front();
      rewriter.setInsertionPoint(nest.body()->getTerminator());
      nest.store(builder, tile, carried, box);
      fused.container = nest.loops.front();
      rewriter.replaceUsesWithIf(result, fused.container->getResults().back(),
                                 isLater);
      return;
    }
  }

  RewriterBase &rewriter;
  Operation *producer;
  Symbols symbols;
  DominanceInfo dominance;
  std::optional<Model> model;
  std::deque<Placed> placed;
  /// A copy of all of the producer, for uses that are not slices.
  Operation *whole = nullptr;
  SmallVector<Operation *> dead;
  Fused fused;
};

} // namespace

llvm::Expected<Fused> fuseTensorProducer(RewriterBase &rewriter,
                                         Operation *producer,
                                         Operation *container) {
  return ProducerFusion(rewriter, producer, container).run();
}

} // namespace tw
