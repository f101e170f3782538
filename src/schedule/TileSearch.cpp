#include "schedule/TileSearch.h"
#include <set>

namespace tw {
namespace {

class Search {
public:
  Search(const Graph &graph, const Stage &root, const RegisterTile &tile,
         const CostModel &model)
      : graph(graph), root(root), tile(tile), model(model) {}

  Kernel run(ArrayRef<unsigned> stages) {
    SmallVector<unsigned, 4> loops(tile.outerLoops);
    llvm::append_range(loops, tile.rowLoops);
    size_t outer = loops.size();
    bool hasColumns = tile.vectorLoop && *tile.vectorLoop < root.parallelLoops;
    if (hasColumns)
      loops.push_back(*tile.vectorLoop);
    if (std::optional<unsigned> split = splittableLoop(graph, root, tile))
      loops.push_back(*split);
    candidates.resize(root.extents.size());
    for (unsigned loop : loops)
      candidates[loop] = sizesFor(loop);

    best.stages.assign(stages.begin(), stages.end());
    best.cycles = INFINITY;
    // The columns' loop tries every depth, so that either operand can stay.
    for (size_t depth = outer + 1; depth-- > 0;) {
      descend(loops, /*startSmall=*/false);
      descend(loops, /*startSmall=*/true);
      if (!hasColumns || depth == 0)
        break;
      std::swap(loops[depth], loops[depth - 1]);
    }
    best.granules.resize(root.extents.size());
    for (unsigned loop : loops)
      best.granules[loop] = model.granule(loop);
    return best;
  }

private:
  /// From the smallest to 0, which is the whole loop.
  SmallVector<int64_t> sizesFor(unsigned loop) const {
    int64_t extent = graph.typical(root.extents[loop]),
            granule = model.granule(loop);
    std::set<int64_t> sizes;
    auto add = [&](int64_t size) {
      // Short partial sums would round, and store, far more often.
      int64_t least = loop >= root.parallelLoops ? 8 : 1;
      if (size >= least && (size < extent || !root.extents[loop].constant()))
        sizes.insert(size);
    };
    for (int64_t factor = 1; factor < extent && factor < (1 << 20);
         factor *= 2) {
      for (int64_t count : {factor, 3 * factor}) {
        add(count * granule);
        add(llvm::alignTo(llvm::divideCeil(extent, count + (count == 1)),
                          granule));
      }
    }
    for (int64_t divisor : {5, 7})
      if (extent % divisor == 0)
        add(llvm::alignTo(divisor, granule)),
            add(llvm::alignTo(extent / divisor, granule));
    SmallVector<int64_t> all(sizes.begin(), sizes.end());
    // Partial sums along a loop of unknown length keep its operands in cache.
    // Left whole, a batch of unknown size would make the transforms' scratch as
    // large.
    bool mustTile =
        loop >= root.parallelLoops || (loop == 0 && root.storesWindow());
    if (root.extents[loop].bounds().high != Bounds::infinity || !mustTile ||
        all.empty())
      all.push_back(0);
    return all;
  }

  /// Improves one loop's size at a time, until none improves.
  void descend(ArrayRef<unsigned> loops, bool startSmall) {
    Kernel current{best.stages, SmallVector<int64_t>(root.extents.size())};
    for (unsigned loop : loops)
      current.tileSizes[loop] =
          startSmall && loop < root.parallelLoops
              ? candidates[loop][candidates[loop].size() / 3]
              : candidates[loop].back();
    auto estimate = [&](Kernel &kernel) {
      kernel.order = llvm::filter_to_vector(
          loops, [&](unsigned loop) { return kernel.tileSizes[loop]; });
      model.estimate(kernel);
    };
    estimate(current);
    for (int sweep = 0, stale = 0;
         sweep < 4 * int(loops.size()) && stale < int(loops.size()); ++sweep) {
      unsigned loop = loops[sweep % loops.size()];
      Kernel trial = current;
      ++stale;
      for (int64_t size : candidates[loop]) {
        trial.tileSizes[loop] = size;
        estimate(trial);
        if (trial.cycles < current.cycles)
          current = trial, stale = 1;
      }
    }
    if (current.cycles < best.cycles || best.tileSizes.empty())
      best = current;
  }

  const Graph &graph;
  const Stage &root;
  const RegisterTile &tile;
  const CostModel &model;
  SmallVector<SmallVector<int64_t>> candidates;
  Kernel best;
};

} // namespace

std::optional<Kernel> searchTiles(const Setting &setting,
                                  ArrayRef<unsigned> stages) {
  CostModel model(setting, stages);
  if (!model.isFusable())
    return std::nullopt;
  return Search(setting.graph, setting.graph.stages[stages.back()],
                setting.registerTiles[stages.back()], model)
      .run(stages);
}

llvm::Error applyTiling(const Setting &setting, const KernelDecision &decision,
                        Kernel &kernel) {
  const Graph &graph = setting.graph;
  const Stage &root = graph.stages[kernel.stages.back()];
  auto refuse = [&](const Twine &reason) {
    return llvm::createStringError("the schedule of kernel '" + root.name +
                                   "' " + reason);
  };
  size_t loops = root.extents.size();
  if (decision.tileSizes.size() != loops)
    return refuse("has " + Twine(decision.tileSizes.size()) +
                  " tile sizes for " + Twine(loops) + " loops");
  std::optional<unsigned> split =
      splittableLoop(graph, root, setting.registerTiles[kernel.stages.back()]);
  kernel.tileSizes.assign(decision.tileSizes.begin(), decision.tileSizes.end());
  for (auto [loop, size] : llvm::enumerate(kernel.tileSizes)) {
    if (size < 0)
      return refuse("has a negative tile size");
    if (size >= std::min<int64_t>(root.extents[loop].bounds().high, 1 << 30))
      size = 0;
    if (size && loop >= root.parallelLoops && split != loop)
      return refuse("tiles loop " + Twine(loop) +
                    ", a reduction that cannot be split");
  }
  if (llvm::any_of(decision.order,
                   [&](unsigned loop) { return loop >= loops; }))
    return refuse("orders a loop that it does not have");
  kernel.order.clear();
  for (unsigned loop : llvm::concat<const unsigned>(
           decision.order, llvm::to_vector(llvm::seq<unsigned>(loops))))
    if (kernel.tileSizes[loop] && !llvm::is_contained(kernel.order, loop))
      kernel.order.push_back(loop);
  if (split && kernel.tileSizes[*split]) {
    llvm::erase(kernel.order, *split);
    kernel.order.push_back(*split);
  }
  CostModel(setting, kernel.stages).estimate(kernel);
  return llvm::Error::success();
}

} // namespace tw
