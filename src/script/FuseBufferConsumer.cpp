/// Moves an op on buffers up into loops that write what it uses.
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"
#include "script/Adapters.h"
#include "script/EmitTile.h"
#include "script/LoopNest.h"
#include "script/Touches.h"

namespace tw {
namespace {

using Reason = std::optional<std::string>;

class BufferConsumerFusion {
public:
  BufferConsumerFusion(Operation *consumer, Operation *container)
      : consumer(consumer), container(container), storage(symbols) {
    equateExtents(consumer, symbols);
    container->walk([&](Operation *op) {
      for (const Effect &effect : storage.ownEffectsOf(op))
        effects.emplace_back(op, effect);
    });
    model = describe(consumer, symbols);
  }

  /// Tries the innermost loop around the writes first, and then those further
  /// out, in which more of a tile is finished.
  llvm::Expected<Fused> run(RewriterBase &rewriter) {
    Reason reason = whyNotMovable();
    if (reason)
      return refuse(*reason);
    SmallVector<Operation *> writers;
    for (auto [op, effect] : effects)
      if (llvm::any_of(model.operands, [&](OpOperand *operand) {
            return writes(effect, operand->get());
          }))
        writers.push_back(op);
    reason = "the loop writes none of its operands";
    for (LoopNest nest = LoopNest::around(writers, container);
         !nest.loops.empty(); nest.loops.pop_back())
      if (!(reason = plan(nest)))
        return apply(rewriter, nest);
    return refuse(*reason);
  }

private:
  llvm::Error refuse(const Twine &cause) const {
    return refusal("cannot fuse the consumer " + quoted(consumer) + ": " +
                   cause);
  }

  bool writes(const Effect &effect, Value buffer) {
    return effect.writes && storage.mayOverlap(storage.viewOf(buffer),
                                               storage.viewOf(effect.buffer));
  }

  /// Also finds the views and allocations that must move up with the consumer.
  Reason whyNotMovable() {
    if (llvm::any_of(bodyEffects(consumer, storage),
                     std::mem_fn(&Effect::writes)))
      return "its body has side effects";
    Dependences between(storage, {symbols}, /*tripsRunInTurn=*/true);
    for (Operation *op = container->getNextNode(); op != consumer;
         op = op->getNextNode())
      between.addObstacle(op, storage.effectsOf(op));
    if (Reason reason = between.whyNotPass(
            allTouches(model, wholeBox(model.node.extents), 0, storage)))
      return *reason + " after the loop";

    for (SmallVector<Operation *> work = {consumer}; !work.empty();) {
      Operation *op = work.pop_back_val();
      llvm::SetVector<Value> used(llvm::from_range, op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), used);
      for (Value value : used) {
        Operation *source = value.getDefiningOp();
        if (source == container)
          return "it needs a result of the loop";
        if (!source || source->getBlock() != container->getBlock() ||
            source->isBeforeInBlock(container) || !hoisted.insert(source))
          continue;
        if (!isMovable(source) &&
            !isa<memref::AllocOp, memref::AllocaOp>(source))
          return "it needs " + quoted(source) +
                 ", which cannot move before the loop";
        work.push_back(source);
      }
    }
    return std::nullopt;
  }

  /// The tile that uses what one trip writes of an operand.
  std::optional<Box> tileFollowing(unsigned read, const Sweep &sweep) {
    View view = storage.viewOf(model.operand(read));
    std::optional<Box> written;
    for (auto [op, effect] : effects) {
      if (!writes(effect, model.operand(read)))
        continue;
      Box box = boxPerTrip(effect.buffer, sweep, storage);
      if (!view.holds(storage.viewOf(effect.buffer)) || !sweep.determines(box))
        return std::nullopt;
      written = written ? boundingBox(*written, box) : box;
    }
    Access access = model.node.reads[read].access;
    access.extents.clear();
    std::optional<Box> found = written ? tileWriting(access, model.node.extents,
                                                     view.fromBase(*written))
                                       : std::nullopt;
    if (found)
      widen(model.node, *found);
    return found;
  }

  Reason plan(const LoopNest &nest) {
    Sweep sweep = nest.sweep(symbols);
    std::optional<Box> found;
    for (unsigned read = 0; !found && read < model.operands.size(); ++read)
      found = tileFollowing(read, sweep);
    if (!found || !canEmitTile(model, *found))
      return "one tile of it needs more than one tile of the loop";
    tile = *found;
    if (!sweep.covers(tile, model.node.extents) || !sweep.separates(tile))
      return "the loop's tiles may not cover it exactly once";

    // What both touch, one of them writing, must belong to a single trip.
    std::vector<Touch> touches = allTouches(model, tile, 0, storage);
    for (const Touch &touch : touches) {
      auto clashes = [&](const View &view, const Box &box, bool isWrite,
                         bool isInside) {
        return (isWrite || touch.writes) &&
               storage.mayOverlap(view, touch.view) &&
               !(isInside && view.base == touch.view.base &&
                 sweep.separates(boundingBox(box, touch.box)));
      };
      for (const Touch &own : touches)
        if (clashes(own.view, own.box, own.writes, true))
          return "one of its tiles would touch what another writes";
      for (auto [op, effect] : effects)
        if (clashes(storage.viewOf(effect.buffer),
                    boxPerTrip(effect.buffer, sweep, storage), effect.writes,
                    nest.loops.back()->isProperAncestor(op)))
          return quoted(op) + " may " + (effect.writes ? "write" : "read") +
                 " its " + (touch.writes ? "output" : "input") +
                 " in another tile";
    }
    return std::nullopt;
  }

  Fused apply(RewriterBase &rewriter, const LoopNest &nest) {
    SmallVector<Operation *> ops = to_vector(hoisted);
    llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
    for (Operation *op : ops)
      rewriter.moveOpBefore(op, container);
    rewriter.setInsertionPoint(nest.body()->getTerminator());
    IndexBuilder builder(rewriter, consumer->getLoc(), symbols);
    Operation *fused = emitSlicedTile(builder, model, tile).op;
    rewriter.eraseOp(consumer);
    return {{fused}, container};
  }

  Operation *consumer, *container;
  Symbols symbols;
  Storage storage;
  Model model;
  SmallVector<std::pair<Operation *, Effect>> effects;
  llvm::SetVector<Operation *> hoisted;
  Box tile;
};

} // namespace

llvm::Expected<Fused> fuseBufferConsumer(RewriterBase &rewriter,
                                         Operation *consumer, Operation *loop) {
  if (!isModelled(consumer) || consumer->getBlock() != loop->getBlock())
    return refusal("cannot fuse the consumer " + quoted(consumer) + ": " +
                   (isModelled(consumer)
                        ? "it is not in the same block as the loop"
                        : "it cannot be tiled"));
  return BufferConsumerFusion(consumer, loop).run(rewriter);
}

} // namespace tw
