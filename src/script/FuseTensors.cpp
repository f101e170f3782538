#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "script/Adapters.h"
#include "script/EmitTile.h"
#include "script/LoopNest.h"

namespace tw {
namespace {

/// The root and the producers that may be fused, each before its consumers.
SmallVector<Operation *> collectProducers(Operation *root,
                                          const FusionOptions &options) {
  llvm::SetVector<Operation *> found;
  DenseSet<Operation *> seen;
  SmallVector<std::pair<Operation *, unsigned>> path = {{root, 0}};
  while (!path.empty()) {
    auto &[op, next] = path.back();
    if (next == op->getNumOperands()) {
      // A view is worth fusing only to reach what lies behind it.
      if (!isTensorView(op) ||
          found.contains(op->getOperand(0).getDefiningOp()))
        found.insert(op);
      path.pop_back();
      continue;
    }
    OpOperand &operand = op->getOpOperand(next++);
    Operation *producer = operand.get().getDefiningOp();
    if (producer && options.follow && options.follow(operand) &&
        seen.insert(producer).second && isModelled(producer) &&
        isMovable(producer))
      path.push_back({producer, 0});
  }
  return to_vector(found);
}

class TensorFusion {
public:
  TensorFusion(RewriterBase &rewriter, Operation *root, const Tiling &tiling,
               const FusionOptions &options)
      : rewriter(rewriter), root(root), tiling(tiling), options(options),
        symbols(options.follow && !options.cleanUp ? Symbols::Ask::FirstMet
                                                   : Symbols::Ask::Destination),
        builder(rewriter, root->getLoc(), symbols) {}

  llvm::Expected<Tiled> run() {
    describeAll();
    llvm::Expected<RootLoops> planned =
        planLoops(models.back(), tiling, symbols);
    if (!planned)
      return planned.takeError();
    loops = std::move(*planned);
    makePlan();
    chooseOutputs();
    return apply();
  }

private:
  /// A value that the loops compute, and that replaces the original.
  struct Output {
    unsigned step, write;
    /// What it starts as. Null for anything of the right shape.
    Value init;
  };

  const Model &modelOf(unsigned step) const {
    return models[plan.steps[step].node];
  }
  Box writeBox(unsigned step, unsigned write) const {
    return modelOf(step).writeBox(write, plan.steps[step].tile);
  }

  void describeAll() {
    SmallVector<Operation *> ops = collectProducers(root, options);
    // Bounds that come from the destination let a later fusion see that the
    // loops cover it.
    if (auto styled = dyn_cast<DestinationStyleOpInterface>(root);
        styled && !options.follow)
      for (Value init : styled.getDpsInits())
        symbols.meet(init);
    for (Operation *op : llvm::reverse(ops))
      equateExtents(op, symbols);
    for (Operation *op : ops) {
      Model &model = models.emplace_back(describe(op, symbols));
      for (auto [number, read] : llvm::enumerate(model.node.reads)) {
        auto result = dyn_cast<OpResult>(model.operand(number));
        if (auto producer = nodeOf.find(result ? result.getOwner() : nullptr);
            producer != nodeOf.end()) {
          read.producer = producer->second;
          read.write = result.getResultNumber();
        }
      }
      nodeOf[op] = models.size() - 1;
    }
  }

  /// Whether the loops visit all of a write, and each element of it.
  bool fills(const Model &model, unsigned write, const Box &tile) const {
    const Access &access = model.node.writes[write];
    return tileProducing(model.node, write, wholeBox(access.shape)) &&
           loops.sweep(symbols).covers(model.writeBox(write, tile),
                                       access.shape);
  }

  void makePlan() {
    auto nodes = llvm::map_to_vector<0>(models, std::mem_fn(&Model::node));
    // What the loops never visit must already be in the init.
    if (llvm::none_of(loops.loops, std::mem_fn(&RootLoops::Loop::isCarried)))
      for (auto [write, output] : llvm::enumerate(models.back().outputs))
        if (output.init && !fills(models.back(), write, loops.tile))
          nodes.back().reads[*output.init].producer.reset();
    auto abbreviate = [&](const Box &box) { return symbols.abbreviate(box); };
    auto veto = [&](unsigned node, const Box &tile) {
      return canEmitTile(models[node], tile)
                 ? std::nullopt
                 : std::optional<std::string>(
                       "an output's index depends on where the tile starts");
    };
    plan = planFusion(nodes, loops.tile, loops.forPlanner(),
                      Sharing::OneStepPerTile, {abbreviate, veto});
    stepsOf.resize(models.size());
    useCounts.resize(plan.steps.size());
    for (auto [number, step] : llvm::enumerate(plan.steps)) {
      stepsOf[step.node].push_back(number);
      for (auto [source, read] :
           llvm::zip_equal(step.sources, nodes[step.node].reads)) {
        if (!source)
          continue;
        ++useCounts[*source];
        if (read.isInit)
          usedAsInit.insert(*source);
      }
    }
  }

  /// Lets the ops that build a tile in place start from the loops' own tensor,
  /// and gives what that tensor must hold at first.
  Value threadThroughLoops(unsigned step, unsigned write) {
    Box box = writeBox(step, write);
    Type type = modelOf(step).outputs[write].value.getType();
    while (std::optional<unsigned> read = modelOf(step).outputs[write].init) {
      Value init = modelOf(step).operand(*read);
      std::optional<unsigned> source = plan.steps[step].sources[*read];
      if (init.getType() != type)
        break;
      if (!source) {
        bool isFree =
            carriedBy.try_emplace({step, *read}, outputs.size()).second;
        return isFree ? init : Value();
      }
      step = *source;
      write = cast<OpResult>(init).getResultNumber();
      if (useCounts[step] != 1 || writeBox(step, write) != box)
        break;
    }
    return {};
  }

  /// A step that computes all of a write exactly as the loops may store it.
  std::optional<unsigned> stepFilling(unsigned node, unsigned write) const {
    // One-shot bufferization lets an op overwrite a tile in place that an
    // `scf.forall` has yet to store.
    for (unsigned step : stepsOf[node])
      if (fills(models[node], write, plan.steps[step].tile) &&
          (tiling.form == Tiling::Form::For ||
           (loops.sweep(symbols).separates(writeBox(step, write)) &&
            !usedAsInit.contains(step))))
        return step;
    return std::nullopt;
  }

  enum class Need { None, AfterLoops, BeforeLoops };

  Need needOf(OpOperand &use, ArrayRef<bool> isReplaced) const {
    Operation *user = use.getOwner();
    if (auto node = nodeOf.find(user);
        node != nodeOf.end() && isReplaced[node->second]) {
      size_t read = llvm::find(models[node->second].operands, &use) -
                    models[node->second].operands.begin();
      return llvm::all_of(stepsOf[node->second],
                          [&](unsigned step) {
                            return plan.steps[step].sources[read].has_value();
                          })
                 ? Need::None
                 : Need::BeforeLoops;
    }
    user = root->getBlock()->findAncestorOpInBlock(*user);
    return user && root->isBeforeInBlock(user) ? Need::AfterLoops
                                               : Need::BeforeLoops;
  }

  /// Hands a producer's results out of the loops if that spares the original.
  bool yieldResults(unsigned node, ArrayRef<bool> isReplaced) {
    SmallVector<Output> wanted;
    Operation *op = models[node].op;
    for (OpResult result : op->getResults()) {
      Need need = Need::None;
      for (OpOperand &use : result.getUses())
        if (!isa<tensor::DimOp>(use.getOwner()))
          need = std::max(need, needOf(use, isReplaced));
      if (need == Need::None)
        continue;
      unsigned write = result.getResultNumber();
      std::optional<unsigned> step = stepFilling(node, write);
      if (need == Need::BeforeLoops || !step ||
          (options.isPinned && options.isPinned(op)))
        return false;
      wanted.push_back({*step, write});
    }
    for (Output output : wanted) {
      if (loops.sweep(symbols).separates(writeBox(output.step, output.write)))
        output.init = threadThroughLoops(output.step, output.write);
      outputs.push_back(output);
    }
    return true;
  }

  void chooseOutputs() {
    unsigned last = plan.steps.size() - 1;
    for (unsigned write = 0; write < root->getNumResults(); ++write)
      outputs.push_back({last, write, threadThroughLoops(last, write)});
    SmallVector<bool> isReplaced(models.size());
    isReplaced.back() = true;
    for (unsigned node = models.size() - 1; node-- > 0;)
      isReplaced[node] =
          !stepsOf[node].empty() && yieldResults(node, isReplaced);
  }

  Value operandTile(unsigned step, unsigned read) {
    const Model &model = modelOf(step);
    Box box = model.readBox(read, plan.steps[step].tile);
    Value whole = model.operand(read);
    if (std::optional<unsigned> source = plan.steps[step].sources[read]) {
      unsigned write = cast<OpResult>(whole).getResultNumber();
      return builder.narrow(tiles[*source].results[write],
                            writeBox(*source, write), box);
    }
    auto output = carriedBy.find({step, read});
    return builder.slice(
        output == carriedBy.end() ? whole : carried[output->second], box);
  }

  /// Emits each tile just before its first use, without recursion.
  void emitTiles() {
    tiles.resize(plan.steps.size());
    SmallVector<std::pair<unsigned, SmallVector<Value, 3>>> path = {
        {unsigned(plan.steps.size() - 1), {}}};
    while (!path.empty()) {
      auto &[number, operands] = path.back();
      const Step &step = plan.steps[number];
      builder.location = modelOf(number).op->getLoc();
      if (operands.size() == step.sources.size()) {
        tiles[number] = emitTile(builder, modelOf(number), step.tile, operands);
        path.pop_back();
      } else if (std::optional<unsigned> source = step.sources[operands.size()];
                 source && !tiles[*source].op) {
        path.push_back({*source, {}});
      } else {
        operands.push_back(operandTile(number, operands.size()));
      }
    }
  }

  Value initOf(const Output &output) {
    if (output.init)
      return output.init;
    Value original = modelOf(output.step).outputs[output.write].value;
    return builder.cast(
        builder.empty(symbols.shape(original), getElementTypeOrSelf(original)),
        original.getType());
  }

  Tiled apply() {
    rewriter.setInsertionPoint(root);
    builder.folded(models.back().node.extents);
    SmallVector<Value> inits = llvm::map_to_vector(
        outputs, [&](const Output &output) { return initOf(output); });
    LoopNest nest = LoopNest::build(builder, loops, tiling);
    carried = nest.carry(rewriter, inits);
    rewriter.setInsertionPoint(nest.body()->getTerminator());
    emitTiles();
    for (auto [output, tensor] : llvm::zip_equal(outputs, carried))
      nest.store(builder, tiles[output.step].results[output.write], tensor,
                 writeBox(output.step, output.write));
    tidyTiles(rewriter, /*before=*/nullptr, tiles.back().op);

    DenseSet<unsigned> remarked;
    for (const auto &[node, reason] : plan.unfused)
      if (remarked.insert(node).second)
        remarkUnfused(models[node].op, reason);
    replaceOriginals(nest.loops.front());
    return {tiles.back().op, nest.loops};
  }

  void replaceOriginals(Operation *loop) {
    for (auto [output, result] : llvm::zip_equal(outputs, loop->getResults()))
      rewriter.replaceUsesWithIf(
          modelOf(output.step).outputs[output.write].value, result,
          [&](OpOperand &use) {
            Operation *user =
                root->getBlock()->findAncestorOpInBlock(*use.getOwner());
            return use.get().getDefiningOp() == root ||
                   (user && root->isBeforeInBlock(user));
          });
    for (unsigned node = models.size(); node-- > 0;)
      if (!stepsOf[node].empty() && models[node].op->use_empty())
        rewriter.eraseOp(models[node].op);
  }

  RewriterBase &rewriter;
  Operation *root;
  const Tiling &tiling;
  const FusionOptions &options;
  Symbols symbols;
  IndexBuilder builder;

  std::vector<Model> models;
  DenseMap<Operation *, unsigned> nodeOf;
  RootLoops loops;
  Plan plan;
  std::vector<SmallVector<unsigned, 1>> stepsOf;
  std::vector<unsigned> useCounts;
  DenseSet<unsigned> usedAsInit;
  SmallVector<Output> outputs;
  /// The output whose carried tensor a step's read comes from.
  DenseMap<std::pair<unsigned, unsigned>, unsigned> carriedBy;
  SmallVector<Value> carried;
  std::vector<Tile> tiles;
};

} // namespace

llvm::Expected<Tiled> fuseTensors(RewriterBase &rewriter, Operation *root,
                                  const Tiling &tiling,
                                  const FusionOptions &options) {
  return TensorFusion(rewriter, root, tiling, options).run();
}

} // namespace tw
