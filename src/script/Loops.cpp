#include "script/Loops.h"
#include "analysis/Accumulation.h"
#include "analysis/Storage.h"
#include "mlir/IR/Dominance.h"
#include "script/EmitTile.h"

namespace tw {
namespace {

using Loop = RootLoops::Loop;

class LoopPlanner {
public:
  LoopPlanner(const Model &root, const Tiling &tiling, Symbols &symbols)
      : root(root), tiling(tiling), symbols(symbols),
        extents(root.node.extents) {}

  llvm::Expected<RootLoops> run() {
    if (llvm::Error error = checkSizes())
      return error;
    llvm::Expected<SmallVector<int64_t>> order = loopOrder();
    if (!order)
      return order.takeError();
    plan.tile = wholeBox(extents);
    for (size_t dimension : *order)
      if (dimension < tiling.sizes.size() &&
          !isZeroInteger(tiling.sizes[dimension]))
        addLoop(dimension, symbols.of(tiling.sizes[dimension]));
    for (Loop &loop : plan.loops)
      loop.isCarried = isCarried(loop);
    if (tiling.form == Tiling::Form::Parallel)
      llvm::sort(plan.loops, [](const Loop &a, const Loop &b) {
        return std::tie(a.isCarried, a.dimension) <
               std::tie(b.isCarried, b.dimension);
      });
    for (auto check : {&LoopPlanner::checkSplits, &LoopPlanner::checkOrder,
                       &LoopPlanner::checkOverlap})
      if (llvm::Error error = (this->*check)())
        return error;
    return std::move(plan);
  }

private:
  llvm::Error refuse(const Twine &cause, const Twine &advice = "") const {
    return refusal("cannot tile " + quoted(root.op) + ": " + cause, advice);
  }

  llvm::Error refuse(unsigned dimension, const Twine &cause,
                     const Twine &advice = "use tile size 0 there") const {
    return refusal("cannot tile dimension " + Twine(dimension) + " of " +
                       quoted(root.op) + ": " + cause,
                   advice);
  }

  llvm::Error checkSizes() const {
    for (auto [dimension, size] : llvm::enumerate(tiling.sizes)) {
      std::optional<int64_t> constant = getConstantIntValue(size);
      if (constant && *constant < 0)
        return refuse(dimension,
                      Twine(tiling.sizesAreCounts ? "the number of threads, "
                                                  : "the tile size, ") +
                          Twine(*constant) + ", is negative",
                      "use a positive number, or 0 to leave the loop whole");
      if (constant != 0 && dimension >= extents.size())
        return refuse(dimension,
                      "it has only " + Twine(extents.size()) + " loops",
                      "give at most one size per loop");
      if (!constant &&
          !DominanceInfo().properlyDominates(cast<Value>(size), root.op))
        return refuse(dimension, "the tile size is not computed before the op",
                      "");
    }
    size_t count = llvm::count_if(tiling.sizes, std::not_fn(isZeroInteger));
    if (tiling.mapping && !tiling.mapping.empty() &&
        tiling.mapping.size() != count)
      return refuse("the mapping has " + Twine(tiling.mapping.size()) +
                    " entries for " + Twine(count) + " loops");
    return llvm::Error::success();
  }

  llvm::Expected<SmallVector<int64_t>> loopOrder() const {
    SmallVector<int64_t> order = tiling.interchange;
    for (int64_t dimension : order)
      if (dimension < 0 || llvm::count(order, dimension) != 1 ||
          size_t(dimension) >= std::max(order.size(), extents.size()))
        return refuse("the interchange is not a permutation of its " +
                      Twine(extents.size()) + " loops");
    for (int64_t dimension : llvm::seq<int64_t>(extents.size()))
      if (!llvm::is_contained(order, dimension))
        order.push_back(dimension);
    return order;
  }

  void addLoop(unsigned dimension, const Index &given) {
    const Index &extent = extents[dimension];
    // A size that is only known at run time must still let the loop end.
    Index size = max(given.constant() ? min(given, maxTileSize) : given, 1);
    Index trips = tiling.sizesAreCounts ? size : ceilDiv(extent, size);
    Index step = tiling.sizesAreCounts ? ceilDiv(extent, size) : size;
    Counter counter = symbols.newCounter(trips);
    plan.loops.push_back({dimension, counter, extent, step});
    if (provablyAtMost(trips, 1))
      return;
    Index offset = step * counter.index();
    // There may be more threads than tiles.
    if (tiling.sizesAreCounts)
      offset = min(offset, extent);
    plan.tile[dimension] = {offset,
                            assumeAtLeast(min(extent - offset, step),
                                          tiling.sizesAreCounts ? 0 : 1)};
  }

  bool isCarried(const Loop &loop) const {
    if (loop.counter.trips == 1)
      return false;
    auto structured = dyn_cast<linalg::LinalgOp>(root.op);
    if (!structured || !root.node.whole[loop.dimension])
      return false;
    if (structured.getIteratorTypesArray()[loop.dimension] !=
        utils::IteratorType::parallel)
      return true;
    // Full tiles hold the ragged ones, and are easier to tell apart.
    Box full = plan.tile;
    for (const Loop &other : plan.loops)
      if (other.counter.trips != 1)
        full[other.dimension] = {other.step * other.counter.index(),
                                 other.step};
    Sweep sweep = plan.sweep(symbols);
    return !llvm::all_of(root.node.writes, [&](const Access &write) {
      return sweep.separates(footprint(write, full), loop.counter);
    });
  }

  bool isSplit(unsigned dimension) const {
    return plan.tile[dimension] != Span{0, extents[dimension]};
  }

  llvm::Error checkSplits() const {
    bool isConcurrent = tiling.form == Tiling::Form::Forall ||
                        tiling.form == Tiling::Form::CountingForall;
    for (const Loop &loop : plan.loops) {
      if (!isSplit(loop.dimension))
        continue;
      if (root.node.whole[loop.dimension] && !isa<linalg::LinalgOp>(root.op))
        return refuse(loop.dimension,
                      isa<linalg::SoftmaxOp>(root.op)
                          ? "it is the one being normalised"
                          : "the transform mixes all of its elements");
      if (loop.isCarried && isConcurrent)
        return refuse(loop.dimension,
                      "its tiles update the same output elements, so they "
                      "cannot run in parallel",
                      "use tile size 0 there, and tile it with scf.for after");
    }
    if (!canEmitTile(root, plan.tile))
      return refuse("an output's index depends on where the tile starts",
                    "use tile sizes that are multiples of the map's divisors, "
                    "or 0");
    return llvm::Error::success();
  }

  /// Whether the tiles visit these dimensions in the order the op does.
  bool keepsOrder(function_ref<bool(unsigned)> matters) const {
    SmallVector<const Loop *> split;
    for (const Loop &loop : plan.loops)
      if (isSplit(loop.dimension) && matters(loop.dimension) &&
          loop.extent != 1)
        split.push_back(&loop);
    ArrayRef<const Loop *> rest = split;
    for (unsigned dimension = 0; !rest.empty(); ++dimension) {
      if (!matters(dimension) || extents[dimension] == 1)
        continue;
      if (rest[0]->dimension != dimension ||
          (rest.size() > 1 && rest[0]->step != 1))
        return false;
      rest = rest.drop_front();
    }
    return true;
  }

  llvm::Error checkOrder() const {
    auto structured = dyn_cast<linalg::LinalgOp>(root.op);
    if (!structured ||
        llvm::none_of(plan.loops, std::mem_fn(&Loop::isCarried)) ||
        keepsOrder([&](unsigned loop) { return root.node.whole[loop]; }) ||
        accumulatesInAnyOrder(structured))
      return llvm::Error::success();
    return refuse("its result depends on the order of its reduction loops, "
                  "which these tiles would change",
                  "split only the outermost of those loops");
  }

  /// An op that shifts or transposes a buffer in place is right only in order.
  llvm::Error checkOverlap() const {
    if (!worksOnBuffers(root.op) || (tiling.form == Tiling::Form::For &&
                                     keepsOrder([](unsigned) { return true; })))
      return llvm::Error::success();
    Storage storage(symbols);
    Sweep sweep = plan.sweep(symbols);
    for (const Model::Output &output : root.outputs) {
      View target = storage.viewOf(output.value);
      Box written = target.toBase(root.readBox(*output.init, plan.tile));
      for (unsigned read = 0; read < root.operands.size(); ++read) {
        View view = storage.viewOf(root.operand(read));
        if (read == *output.init || view.base != target.base ||
            !certainlyOverlap(view.extent, target.extent))
          continue;
        Box touched = view.toBase(root.readBox(read, plan.tile));
        if (touched != written &&
            !sweep.separates(boundingBox(touched, written)))
          return refuse("operand " +
                            Twine(root.operands[read]->getOperandNumber()) +
                            " overlaps the output, so one tile would read what "
                            "another writes",
                        "copy that operand first");
      }
    }
    return llvm::Error::success();
  }

  /// Views at offsets that are not known are taken to be as distinct as the
  /// op's parallel loops say.
  static bool certainlyOverlap(const Box &a, const Box &b) {
    return !areDisjoint(a, b) &&
           llvm::all_of(relativeTo(a, b), [](const Span &span) {
             return span.offset.constant().has_value();
           });
  }

  const Model &root;
  const Tiling &tiling;
  Symbols &symbols;
  ArrayRef<Index> extents;
  RootLoops plan;
};

} // namespace

Sweep RootLoops::sweep(const Symbols &symbols) const {
  return {symbols, llvm::map_to_vector(loops, std::mem_fn(&Loop::counter))};
}

SmallVector<TileLoop> RootLoops::forPlanner() const {
  return llvm::map_to_vector(loops, [](const Loop &loop) {
    return TileLoop{loop.counter.variable, loop.isCarried};
  });
}

llvm::Error checkRoot(Operation *root) {
  if (isModelled(root) && !isTensorView(root))
    return llvm::Error::success();
  return refusal("cannot tile " + quoted(root) + ": " +
                     (isa<TilingInterface>(root)
                          ? "its operands cannot be cut into tiles"
                          : "it has no loops"),
                 "tile a Linalg op, tensor.pad, tensor.concat or memref.copy, "
                 "on ranked tensors or strided memrefs");
}

llvm::Expected<RootLoops> planLoops(const Model &root, const Tiling &tiling,
                                    Symbols &symbols) {
  return LoopPlanner(root, tiling, symbols).run();
}

llvm::Error refusal(const Twine &cause, const Twine &advice) {
  return llvm::createStringError(cause + "\n" + advice);
}

std::string quoted(Operation *op) {
  return ("'" + op->getName().getStringRef() + "'").str();
}

void remarkUnfused(Operation *producer, StringRef reason) {
  emitRemark(producer->getLoc())
      << quoted(producer) << " stays outside the loops: " << reason;
}

} // namespace tw
