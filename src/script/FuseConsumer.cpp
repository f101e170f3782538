#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "script/Adapters.h"
#include "script/EmitTile.h"
#include "script/LoopNest.h"

namespace tw {
namespace {

constexpr StringLiteral needsMore =
    "one tile of it needs more than one tile of the loop";

class ConsumerFusion {
public:
  ConsumerFusion(RewriterBase &rewriter, Operation *consumer, Operation *loop)
      : rewriter(rewriter), consumer(consumer), loop(loop) {}

  llvm::Expected<Fused> run() {
    if (!isModelled(consumer) || isTensorView(consumer) || !isMovable(consumer))
      return refuse("it is not a tileable op on tensors");
    if (consumer->getBlock() != loop->getBlock())
      return refuse("it is not in the same block as the loop");
    for (auto step :
         {&ConsumerFusion::traceOperands, &ConsumerFusion::chooseTile,
          &ConsumerFusion::collectPrerequisites})
      if (llvm::Error error = (this->*step)())
        return error;
    return apply();
  }

private:
  /// An operand that the loop computes.
  struct Supply {
    CarriedTensor tensor;
    Box box;
  };

  llvm::Error refuse(const Twine &cause) const {
    return refusal("cannot fuse the consumer " + quoted(consumer) + ": " +
                   cause);
  }

  Value initOf(Value result) const {
    return cast<LoopLikeOpInterface>(loop)
        .getInits()[cast<OpResult>(result).getResultNumber()];
  }

  llvm::Error traceOperands() {
    for (OpResult result : loop->getResults()) {
      std::optional<CarriedTensor> tensor =
          traceResult(loop, result.getResultNumber());
      if (!tensor)
        continue;
      for (int64_t i = 0; i < cast<ShapedType>(result.getType()).getRank(); ++i)
        symbols.equate(initOf(result), i, result, i);
      supplies[result] = {*tensor};
    }
    equateExtents(consumer, symbols);
    model = describe(consumer, symbols);
    for (auto &[result, supply] : supplies)
      supply.box = symbols.boxOf(supply.tensor.store);
    for (Value operand : consumer->getOperands())
      if (operand.getDefiningOp() == loop && !supplies.contains(operand))
        return refuse(
            "the loop does not build its operand from one slice per trip");
    return llvm::Error::success();
  }

  /// The loops in which a tile is finished: all but the inner ones that go on
  /// updating it.
  LoopNest finishingLoops(const Supply &supply) {
    LoopNest outer = supply.tensor.nest;
    for (; !outer.loops.empty(); outer.loops.pop_back()) {
      Sweep sweep = outer.sweep(symbols);
      if (sweep.determines(supply.box) && sweep.separates(supply.box))
        break;
    }
    return outer;
  }

  llvm::Error chooseTile() {
    std::optional<Box> chosen;
    for (auto [number, read] : llvm::enumerate(model.node.reads)) {
      auto *supply = supplies.find(model.operand(number));
      if (supply == supplies.end())
        continue;
      const Box &box = supply->second.box;
      LoopNest outer = finishingLoops(supply->second);
      if (outer.loops.empty() || (chosen && outer.loops != nest.loops))
        return refuse(
            "no tile of its operand is finished before the loop ends");
      if (!chosen) {
        nest = outer;
        Access whole = read.access;
        whole.extents.clear();
        chosen = number == 0 && model.sourceInverse
                     ? footprint(*model.sourceInverse, box)
                     : tileWriting(whole, model.node.extents, box);
        if (chosen)
          widen(model.node, *chosen);
      }
      bool fits = chosen && canEmitTile(model, *chosen) &&
                  contains(box, model.readBox(number, *chosen));
      auto pack = dyn_cast<linalg::PackOp>(consumer);
      if (number == 0 && (!fits || (pack && pack.getPaddingValue())) &&
          isa<linalg::PackOp, linalg::UnPackOp>(consumer) &&
          !supplies.contains(consumer->getOperand(1)))
        return takeWhole(pack ? packing(read.access, box) : unpacking(box),
                         box);
      if (!fits)
        return refuse(needsMore);
    }
    tile = *chosen;
    Sweep sweep = nest.sweep(symbols);
    if (!sweep.covers(tile, model.node.extents) || !sweep.separates(tile))
      return refuse("the loop's tiles may not cover it exactly once");
    for (auto [write, output] : llvm::enumerate(model.outputs))
      if (output.init && supplies.contains(model.operand(*output.init)) &&
          !sweep.covers(model.writeBox(write, tile),
                        symbols.shape(output.value)))
        return refuse("it updates only part of the loop's result");
    return llvm::Error::success();
  }

  /// A pack takes each tile as it is, if only those at the end of the source
  /// stop short of a whole block.
  llvm::Expected<Box> packing(const Access &source, const Box &box) const {
    Box blocks = wholeBox(model.node.extents);
    for (auto [span, corner, block, extent] :
         llvm::zip_equal(box, source.indices, source.window, source.shape)) {
      if (span == Span{0, extent})
        continue;
      Index full = span.size.bounds().high;
      if (block != 1 &&
          (mod(span.offset, block) != 0 || mod(full, block) != 0 ||
           !provablyAtMost(min(span.offset + full, extent), span.end())))
        return refuse("the loop's tiles are not multiples of its inner tiles");
      corner.forEachVariable([&](int loop) {
        if (loop >= 0)
          blocks[loop] = {floorDiv(span.offset, block),
                          ceilDiv(span.size, block)};
      });
    }
    return blocks;
  }

  /// An unpack takes whole blocks, and crops the last.
  llvm::Expected<Box> unpacking(const Box &box) {
    Access corners = *model.sourceInverse;
    corners.clamped = false;
    Box plain = footprint(corners, box);
    Box whole = wholeBox(symbols.shape(model.operand(0)));
    if (!llvm::equal(llvm::drop_begin(box, plain.size()),
                     llvm::drop_begin(whole, plain.size())))
      return refuse(needsMore);
    for (auto [span, extent] : llvm::zip_equal(plain, model.node.extents))
      span.size = max(min(span.size, extent - span.offset), 0);
    return plain;
  }

  /// Makes `chosen` the tile for all of `box` in the first operand.
  llvm::Error takeWhole(llvm::Expected<Box> chosen, const Box &box) {
    if (llvm::Error error = std::move(chosen).moveInto(tile))
      return error;
    if (!nest.sweep(symbols).covers(box, symbols.shape(model.operand(0))))
      return refuse("the loop's tiles may not cover it exactly once");
    takesTileWhole = true;
    return llvm::Error::success();
  }

  /// Finds the ops after the loop that the consumer's tile needs before it.
  llvm::Error collectPrerequisites() {
    for (SmallVector<Operation *> work = {consumer}; !work.empty();) {
      Operation *op = work.pop_back_val();
      llvm::SetVector<Value> used(llvm::from_range, op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), used);
      for (Value value : used) {
        Operation *source = value.getDefiningOp();
        if (source == loop) {
          bool isServed = (op == consumer || isa<tensor::DimOp>(op)) &&
                          supplies.contains(value) &&
                          llvm::none_of(value.getUsers(), [&](Operation *user) {
                            return op->isProperAncestor(user);
                          });
          if (!isServed)
            return refuse("it also needs the loop's whole result");
        } else if (source && source->getBlock() == loop->getBlock() &&
                   loop->isBeforeInBlock(source) && hoisted.insert(source)) {
          if (!isMovable(source))
            return refuse("it needs " + quoted(source) +
                          ", which cannot move before the loop");
          work.push_back(source);
        }
      }
    }
    return llvm::Error::success();
  }

  void hoistPrerequisites() {
    SmallVector<Operation *> ops = to_vector(hoisted);
    llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
    for (Operation *op : ops) {
      if (isa<tensor::DimOp>(op) && op->getOperand(0).getDefiningOp() == loop)
        rewriter.modifyOpInPlace(
            op, [&] { op->setOperand(0, initOf(op->getOperand(0))); });
      rewriter.moveOpBefore(op, loop);
    }
  }

  /// A value in the body of `nest` that holds the finished tile.
  Value finishedTile(IndexBuilder &builder, const Supply &supply) {
    const CarriedTensor &tensor = supply.tensor;
    if (tensor.nest.loops.size() > nest.loops.size()) {
      auto last = cast<scf::ForOp>(tensor.nest.loops[nest.loops.size() - 1]);
      return builder.slice(last.getYieldedValues()[positionIn(last, tensor)],
                           supply.box);
    }
    Value stored = tensor.store->getOperand(0);
    if (cast<ShapedType>(stored.getType()).getRank() ==
        int64_t(supply.box.size()))
      return stored;
    // The store restores dimensions that the tile lacks.
    Value full =
        builder.empty(sizesOf(supply.box), getElementTypeOrSelf(stored));
    auto store = tensor.store;
    SmallVector<OpFoldResult> zeros(supply.box.size(),
                                    rewriter.getIndexAttr(0));
    return builder.create<tensor::InsertSliceOp>(
        stored, full, zeros, store.getMixedSizes(), store.getMixedStrides());
  }

  /// Which of the results of `outer` is `tensor`.
  static unsigned positionIn(scf::ForOp outer, const CarriedTensor &tensor) {
    auto argument = cast<BlockArgument>(tensor.inside);
    while (argument.getOwner() != outer.getBody())
      argument = cast<BlockArgument>(
          cast<LoopLikeOpInterface>(argument.getOwner()->getParentOp())
              .getTiedLoopInit(argument)
              ->get());
    return argument.getArgNumber() - outer.getNumInductionVars();
  }

  Fused apply() {
    hoistPrerequisites();
    rewriter.setInsertionPoint(loop);
    IndexBuilder builder(rewriter, consumer->getLoc(), symbols);
    SmallVector<Value> inits;
    for (const Model::Output &output : model.outputs) {
      Value init = output.init ? model.operand(*output.init) : Value();
      if (!init || supplies.contains(init))
        init = builder.empty(symbols.shape(output.value),
                             getElementTypeOrSelf(output.value));
      inits.push_back(builder.cast(init, output.value.getType()));
    }

    rewriter.setInsertionPoint(nest.body()->getTerminator());
    SmallVector<Value> given(model.operands.size());
    for (auto [read, value] : llvm::enumerate(given))
      if (auto *supply = supplies.find(model.operand(read));
          supply != supplies.end())
        value = builder.narrow(
            finishedTile(builder, supply->second), supply->second.box,
            takesTileWhole ? supply->second.box : model.readBox(read, tile));
    SmallVector<Value> carried = nest.carry(rewriter, inits);
    for (auto [output, tensor] : llvm::zip_equal(model.outputs, carried))
      if (output.init && !given[*output.init])
        given[*output.init] =
            builder.slice(tensor, model.readBox(*output.init, tile));
    Tile fused = takesTileWhole ? emitTile(builder, model, tile, given)
                                : emitSlicedTile(builder, model, tile, given);
    for (auto [write, tensor] : llvm::enumerate(carried))
      nest.store(builder, fused.results[write], tensor,
                 model.writeBox(write, tile));
    Operation *outermost = nest.loops.front();
    rewriter.replaceAllOpUsesWith(
        consumer, outermost->getResults().take_back(carried.size()));
    rewriter.eraseOp(consumer);
    return {{fused.op}, outermost};
  }

  RewriterBase &rewriter;
  Operation *consumer, *loop;
  Symbols symbols;
  Model model;
  llvm::MapVector<Value, Supply> supplies;
  LoopNest nest;
  Box tile;
  bool takesTileWhole = false;
  llvm::SetVector<Operation *> hoisted;
};

} // namespace

llvm::Expected<Fused> fuseTensorConsumer(RewriterBase &rewriter,
                                         Operation *consumer, Operation *loop) {
  return ConsumerFusion(rewriter, consumer, loop).run();
}

} // namespace tw
