#include "mlir/Dialect/SCF/IR/SCF.h"
#include "script/Adapters.h"
#include "script/EmitTile.h"
#include "script/LoopNest.h"
#include "script/Touches.h"

namespace tw {
namespace {

/// Tiles that are harder to write down than this cannot be proved legal.
constexpr int maxTileNesting = 4;

/// Why a tile of `producer` cannot run first in the loops, which end at `last`.
std::optional<std::string> whyNot(const Model &producer, const Box &tile,
                                  ArrayRef<Touch> touches, const Sweep &loops,
                                  Dependences &dependences, Storage &storage,
                                  Operation *last) {
  if (llvm::any_of(bodyEffects(producer.op, storage),
                   std::mem_fn(&Effect::writes)))
    return "its body has side effects";
  if (!canEmitTile(producer, tile) || llvm::any_of(tile, [](const Span &span) {
        return nestingOf(span.end()) > maxTileNesting;
      }))
    return "its tiles are too irregular";
  if (std::optional<std::string> reason = dependences.whyNot(touches))
    return reason;
  if (loops.outer(touches[0].depth).covers(tile, producer.node.extents))
    return std::nullopt;
  for (const Touch &touch : touches)
    if (touch.writes && !(storage.diesWith(touch.view.base, last) &&
                          dependences.suppliesAllReads(touch)))
      return "the loops may compute only part of its output, and the rest may "
             "be read later";
  return std::nullopt;
}

/// `access` to the view `from`, as an access to the view `to` that holds it.
Access translate(Access access, const View &from, const View &to) {
  Box indices;
  for (const Index &index : access.indices)
    indices.push_back({index, 1});
  access.indices.clear();
  for (const Span &span : to.fromBase(from.toBase(indices)))
    access.indices.push_back(span.offset);
  access.shape = sizesOf(to.fromBase(to.extent));
  if (from.extent != to.extent)
    access.fit = Access::Fit::Tight;
  return access;
}

class BufferFusion {
public:
  BufferFusion(RewriterBase &rewriter, Operation *root, const Tiling &tiling,
               const FusionOptions &options)
      : rewriter(rewriter), root(root), tiling(tiling), options(options),
        storage(symbols) {}

  llvm::Expected<Tiled> run() {
    describeAll();
    llvm::Expected<RootLoops> planned =
        planLoops(models.back(), tiling, symbols);
    if (!planned)
      return planned.takeError();
    loops = std::move(*planned);
    link();
    while (!makePlan()) {
    }
    unfused.append(plan.unfused);
    DenseSet<unsigned> reported;
    for (const Step &step : plan.steps)
      reported.insert(step.node);
    for (const auto &[node, reason] : unfused)
      if (reported.insert(node).second)
        remarkUnfused(models[node].op, reason);
    if (options.needsProducer && plan.steps.size() == 1)
      return Tiled{root};
    return apply();
  }

private:
  bool follows(OpOperand &operand) const {
    return options.follow && options.follow(operand);
  }

  /// Finds the earlier ops of the block that write storage which the root, or
  /// another of them, uses.
  void describeAll() {
    SmallVector<Operation *> ops;
    DenseSet<Value> wanted;
    auto isWanted = [&](OpOperand &operand) {
      auto styled = dyn_cast<DestinationStyleOpInterface>(operand.getOwner());
      bool isOutput =
          styled ? styled.isDpsInit(&operand) : operand.getOperandNumber() == 1;
      return isOutput && wanted.contains(storage.originOf(operand.get()));
    };
    // Bounds that come from the destination let a later fusion see that the
    // loops cover it.
    if (auto styled = dyn_cast<DestinationStyleOpInterface>(root);
        styled && !options.follow)
      for (Value init : styled.getDpsInits())
        symbols.meet(init);
    for (Operation *op = root; op;
         op = options.follow ? op->getPrevNode() : nullptr) {
      if (op != root && !(worksOnBuffers(op) && isModelled(op) &&
                          llvm::any_of(op->getOpOperands(), isWanted)))
        continue;
      ops.push_back(op);
      equateExtents(op, symbols);
      for (OpOperand &operand : op->getOpOperands())
        if (follows(operand))
          wanted.insert(storage.originOf(operand.get()));
    }
    for (Operation *op : llvm::reverse(ops))
      models.push_back(describe(op, symbols));
  }

  /// Makes the last op that writes what a read needs the read's producer.
  void link() {
    nodes = llvm::map_to_vector<0>(models, std::mem_fn(&Model::node));
    struct Pending {
      Node::Read *read;
      View view;
    };
    DenseMap<Value, SmallVector<Pending, 1>> pending;
    for (unsigned node = models.size(); node-- > 0;) {
      const Model &model = models[node];
      bool isNeeded = model.op == root;
      for (auto [write, output] : llvm::enumerate(model.outputs)) {
        View written = storage.viewOf(output.value);
        llvm::erase_if(
            pending[storage.originOf(output.value)], [&](const Pending &use) {
              if (!storage.mayOverlap(written, use.view))
                return false;
              if (!written.holds(use.view)) {
                unfused.emplace_back(node,
                                     "its output is read through a view that "
                                     "may not lie within it");
                return false;
              }
              *use.read = {translate(use.read->access, use.view, written), node,
                           unsigned(write)};
              return isNeeded = true;
            });
      }
      for (auto [read, operand] :
           llvm::zip_equal(nodes[node].reads, model.operands))
        if (isNeeded && follows(*operand))
          pending[storage.originOf(operand->get())].push_back(
              {&read, storage.viewOf(operand->get())});
    }
  }

  /// A producer runs in the outermost loop that its tile allows, so that one
  /// which accumulates is not repeated.
  unsigned depthFor(const Box &tile) const {
    unsigned depth = depthOf(tile, loops.forPlanner());
    if (tiling.form == Tiling::Form::For || depth == 0)
      return depth;
    size_t together = llvm::count_if(loops.loops, [&](const auto &loop) {
      return tiling.form != Tiling::Form::Parallel || !loop.isCarried;
    });
    return std::max<unsigned>(depth, together);
  }

  /// Fails if it took a producer on a hope that was not met. That one is then
  /// barred from the next attempt.
  bool makePlan() {
    Sweep sweep = loops.sweep(symbols);
    Dependences dependences(storage, sweep, tiling.form == Tiling::Form::For);
    std::vector<Touch> ofRoot =
        touchesOf(models.back(), loops.tile, loops.loops.size(), storage);
    for (Touch &touch : ofRoot)
      touch.isFinal = true;
    dependences.addInside(ofRoot);
    dependences.addObstacle(root, bodyEffects(root, storage));

    Operation *reached = root;
    auto veto = [&](unsigned node,
                    const Box &tile) -> std::optional<std::string> {
      const Model &model = models[node];
      for (; reached->getPrevNode() != model.op;
           reached = reached->getPrevNode())
        dependences.addObstacle(reached->getPrevNode(),
                                storage.effectsOf(reached->getPrevNode()));
      unsigned depth = depthFor(tile);
      if (options.isPinned && options.isPinned(model.op))
        return "the script goes on to use it";
      if (barred.contains(model.op))
        return "it would update the same elements in more than one tile";
      if (depth == 0 && !sweep.separates(tile))
        return "every tile needs the same part of it";
      depths[node] = depth = depth ? depth : loops.loops.size();
      std::vector<Touch> touches = allTouches(model, tile, depth, storage);
      if (std::optional<std::string> reason =
              whyNot(model, tile, touches, sweep, dependences, storage, root))
        return reason;
      dependences.addInside(touches);
      reached = model.op;
      return std::nullopt;
    };
    depths.assign(models.size(), loops.loops.size());
    plan = planFusion(nodes, loops.tile, loops.forPlanner(),
                      Sharing::BoundingTile, {.veto = veto});
    SmallVector<Operation *> repeated = dependences.neverReset();
    barred.insert_range(repeated);
    return repeated.empty();
  }

  Tiled apply() {
    IndexBuilder builder(rewriter, root->getLoc(), symbols);
    rewriter.setInsertionPoint(root);
    builder.folded(models.back().node.extents);
    LoopNest nest = LoopNest::build(builder, loops, tiling);
    Tiled tiled{nullptr, nest.loops};
    llvm::sort(plan.steps, [&](const Step &a, const Step &b) {
      return std::tie(depths[a.node], a.node) <
             std::tie(depths[b.node], b.node);
    });
    for (const Step &step : plan.steps) {
      Block *body = nest.bodyAt(depths[step.node]);
      Operation *end = body->getTerminator();
      rewriter.setInsertionPoint(body == nest.body() ? end
                                                     : end->getPrevNode());
      const Model &model = models[step.node];
      tiled.root = emitSlicedTile(builder, model, step.tile).op;
      if (model.op != root)
        tiled.producers.emplace_back(
            tiled.root, options.keepOriginals ? model.op : nullptr);
    }
    if (!options.keepOriginals)
      for (const Step &step : plan.steps)
        rewriter.eraseOp(models[step.node].op);
    return tiled;
  }

  RewriterBase &rewriter;
  Operation *root;
  const Tiling &tiling;
  const FusionOptions &options;
  Symbols symbols;
  Storage storage;

  std::vector<Model> models;
  SmallVector<Node, 0> nodes;
  RootLoops loops;
  Plan plan;
  std::vector<unsigned> depths;
  DenseSet<Operation *> barred;
  decltype(Plan::unfused) unfused;
};

/// Moves a producer into loops that exist already.
class LateFusion {
public:
  LateFusion(Operation *producer, Operation *container)
      : container(container), storage(symbols) {
    equateExtents(producer, symbols);
    model = describe(producer, symbols);
    container->walk([&](Operation *op) {
      for (const Effect &effect : storage.ownEffectsOf(op))
        effects.emplace_back(op, effect);
    });
  }

  /// Tries the innermost loop around all uses first, and then those further
  /// out.
  llvm::Expected<Fused> run(RewriterBase &rewriter) {
    std::string reason = "the loop does not use its output";
    for (LoopNest nest = loopsAroundUses(); !nest.loops.empty();
         nest.loops.pop_back()) {
      Box tile;
      if (std::optional<std::string> refused = plan(nest, tile)) {
        reason = *refused;
        continue;
      }
      rewriter.setInsertionPointToStart(nest.body());
      IndexBuilder builder(rewriter, model.op->getLoc(), symbols);
      Operation *fused = emitSlicedTile(builder, model, tile).op;
      rewriter.eraseOp(model.op);
      return Fused{{fused}, container};
    }
    return refusal("cannot fuse " + quoted(model.op) + ": " + reason);
  }

private:
  bool usesOutput(const Effect &effect) {
    return storage.mayOverlap(storage.viewOf(model.outputs[0].value),
                              storage.viewOf(effect.buffer));
  }

  LoopNest loopsAroundUses() {
    SmallVector<Operation *> users;
    for (auto [op, effect] : effects)
      if (usesOutput(effect))
        users.push_back(op);
    return LoopNest::around(users, container);
  }

  std::optional<std::string> plan(const LoopNest &nest, Box &tile) {
    Sweep sweep = nest.sweep(symbols);
    Dependences dependences(
        storage, sweep, llvm::all_of(nest.loops, llvm::IsaPred<scf::ForOp>));
    for (Operation *op = model.op->getNextNode(); op != container;
         op = op->getNextNode())
      dependences.addObstacle(op, storage.effectsOf(op));

    View output = storage.viewOf(model.outputs[0].value);
    std::optional<Box> needed;
    for (auto [op, effect] : effects) {
      Touch touch{op,
                  storage.viewOf(effect.buffer),
                  boxPerTrip(effect.buffer, sweep, storage),
                  !effect.writes,
                  effect.writes,
                  0,
                  /*isFinal=*/true};
      for (Operation *loop : nest.loops)
        if (loop->isProperAncestor(op))
          touch.depth += symbols.countersOf(loop).size();
      dependences.addInside(touch);
      if (!usesOutput(effect))
        continue;
      if (!output.holds(touch.view) || !sweep.determines(touch.box))
        return "its output is used through a view that may not lie within it";
      needed = needed ? boundingBox(*needed, touch.box) : touch.box;
    }
    std::optional<Box> found =
        tileProducing(model.node, 0, output.fromBase(*needed));
    if (!found)
      return "it does not write each element of its output once";
    tile = *found;
    std::vector<Touch> touches =
        allTouches(model, tile, sweep.counters.size(), storage);
    if (std::optional<std::string> reason = whyNot(
            model, tile, touches, sweep, dependences, storage, container))
      return reason;
    dependences.addInside(touches);
    if (!dependences.neverReset().empty())
      return "it would update the same elements in more than one tile";
    return std::nullopt;
  }

  Operation *container;
  Symbols symbols;
  Storage storage;
  Model model;
  SmallVector<std::pair<Operation *, Effect>> effects;
};

} // namespace

llvm::Expected<Tiled> fuseBuffers(RewriterBase &rewriter, Operation *root,
                                  const Tiling &tiling,
                                  const FusionOptions &options) {
  return BufferFusion(rewriter, root, tiling, options).run();
}

llvm::Expected<Fused> fuseBufferProducer(RewriterBase &rewriter,
                                         Operation *producer,
                                         Operation *container) {
  if (!isModelled(producer))
    return refusal("cannot fuse " + quoted(producer) + ": it cannot be tiled");
  if (producer->getBlock() != container->getBlock() ||
      !producer->isBeforeInBlock(container))
    return refusal("cannot fuse " + quoted(producer) +
                       ": it does not come before the loop in the same block",
                   "fuse it into the outer loop first");
  return LateFusion(producer, container).run(rewriter);
}

} // namespace tw
