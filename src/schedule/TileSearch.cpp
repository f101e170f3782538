#include "schedule/TileSearch.h"
#include "graph/Reduction.h"
#include "graph/Scan.h"
#include "schedule/SumOrder.h"
#include <set>

namespace tw {
namespace {

/// Per regime, what one of its cycles counts.
using Weights = std::array<double, 3>;

class Search {
public:
  Search(const Setting &setting, unsigned position, const CostModel &model,
         Weights weights)
      : graph(setting.graph), root(graph.stages[position]),
        tile(setting.registerTiles[position]), model(model), weights(weights) {}

  Kernel run(ArrayRef<unsigned> stages) {
    SmallVector<unsigned, 4> loops(tile.outerLoops);
    llvm::append_range(loops, tile.rowLoops);
    llvm::erase(loops, scanLoop(root));
    size_t outer = loops.size();
    bool hasColumns = tile.vectorLoop &&
                      *tile.vectorLoop < root.parallelLoops &&
                      tile.vectorLoop != scanLoop(root);
    if (hasColumns)
      loops.push_back(*tile.vectorLoop);
    // Parts of a sum across lanes would add floats in another order.
    if (std::optional<unsigned> split = splittableLoop(graph, root, tile);
        split && (hasColumns || root.attention == Stage::Mix ||
                  !matchReduction(root)->isFloatSum()))
      loops.push_back(*split);
    candidates.resize(root.extents.size());
    for (unsigned loop : loops)
      candidates[loop] = sizesFor(loop);

    best.stages.assign(stages.begin(), stages.end());
    best.cycles = INFINITY;
    // No single step leads from whole sums in small tiles to the opposite.
    constexpr int64_t longSum = 1024;
    if (tile.columnOperand && loops.back() >= root.parallelLoops &&
        terms() > longSum)
      descend(loops, Start::ShortSums);
    // The columns' loop tries every depth, so that either operand can stay.
    for (size_t depth = outer + 1; depth-- > 0;) {
      descend(loops, Start::Whole);
      descend(loops, Start::SmallTiles);
      if (!hasColumns || depth == 0)
        break;
      std::swap(loops[depth], loops[depth - 1]);
    }
    if (std::optional<unsigned> last = model.slidingLoop();
        last && llvm::is_contained(loops, *last)) {
      auto order = llvm::filter_to_vector(loops, [&](unsigned loop) {
        return loop != last && loop < root.parallelLoops;
      });
      order.push_back(*last);
      descend(order, Start::SmallTiles);
    }
    best.granules.resize(root.extents.size());
    for (unsigned loop : loops)
      best.granules[loop] = model.granule(loop);
    return best;
  }

private:
  enum class Start { Whole, SmallTiles, ShortSums };

  double terms() const { return graph.typicalVolume(root.reductionExtents()); }

  /// From the smallest to 0, which is the whole loop.
  SmallVector<int64_t> sizesFor(unsigned loop) const {
    if (root.attention == Stage::Mix && loop == root.keyLoop)
      return {keyBlockOf(root)};
    // Whole, short rows that follow each other share their vectors.
    if (loop == tile.vectorLoop && !root.reduces() && !root.storesWindow() &&
        !tile.transposes && root.extents[loop].bounds().high < 4 * tile.lanes)
      return {0};
    int64_t granule = model.granule(loop);
    // An elastic tile that outgrows its loop spreads along the next.
    bool isOpen = isElastic(root, loop, granule);
    int64_t extent = std::max<int64_t>(
        graph.typical(root.extents[loop], weights[Many] ? Many : Typical),
        isOpen ? 128 : 0);
    // Short partial sums would round, and store, far more often.
    constexpr double longStep = 256;
    bool hasLongSteps = terms() >= longStep * graph.typical(root.extents[loop]);
    int64_t least = loop < root.parallelLoops || hasLongSteps ? 1 : 8;
    std::set<int64_t> sizes;
    auto add = [&](int64_t size) {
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
    // Left whole, any other would make the scratch as large, and no tasks.
    bool mustTile = root.extents[loop].bounds().high == Bounds::infinity &&
                    loop >= root.parallelLoops;
    if (!(mustTile || isOpen) || all.empty())
      all.push_back(0);
    return all;
  }

  /// Improves one loop's size at a time, until none improves.
  void descend(ArrayRef<unsigned> loops, Start start) {
    Kernel current{best.stages, SmallVector<int64_t>(root.extents.size())};
    for (unsigned loop : loops)
      current.tileSizes[loop] =
          start == (loop < root.parallelLoops ? Start::SmallTiles
                                              : Start::ShortSums)
              ? candidates[loop][start == Start::SmallTiles
                                     ? candidates[loop].size() / 3
                                     : 0]
              : candidates[loop].back();
    // Only the innermost elastic loop needs more than one at first.
    bool isInnermost = true;
    for (unsigned loop = root.parallelLoops; loop-- > 0;)
      if (current.tileSizes[loop] &&
          isElastic(root, loop, model.granule(loop)) &&
          !std::exchange(isInnermost, false))
        current.tileSizes[loop] = 1;
    auto estimate = [&](Kernel &kernel) {
      kernel.order = llvm::filter_to_vector(
          loops, [&](unsigned loop) { return kernel.tileSizes[loop]; });
      double total = 0;
      for (Regime regime : {Few, Many, Typical})
        if (weights[regime]) {
          model.estimate(kernel, regime);
          total += weights[regime] * kernel.cycles;
        }
      kernel.cycles = total;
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
  Weights weights;
  SmallVector<SmallVector<int64_t>> candidates;
  Kernel best;
};

} // namespace

std::optional<Kernel> searchTiles(const Setting &setting,
                                  ArrayRef<unsigned> stages) {
  CostModel model(setting, stages);
  if (!model.isFusable())
    return std::nullopt;
  return Search(setting, stages.back(), model, {0, 1, 0}).run(stages);
}

void coverRegimes(const Setting &setting, Kernel &kernel) {
  // A version costs as much to compile as the kernel did.
  constexpr double tolerableLoss = 1.12, negligibleLoss = 1.02;
  const Graph &graph = setting.graph;
  CostModel model(setting, kernel.stages);
  auto search = [&](Weights weights) {
    return Search(setting, kernel.stages.back(), model, weights)
        .run(kernel.stages);
  };
  Kernel own[] = {search({1, 0, 0}), kernel, search({0, 0, 1})};
  auto losesAt = [&](Kernel trial, Regime regime, double factor) {
    model.estimate(trial, regime);
    return trial.cycles > factor * own[regime].cycles;
  };
  if (!losesAt(kernel, Few, negligibleLoss) &&
      !losesAt(kernel, Many, negligibleLoss))
    return;
  Kernel common = search(
      {1 / own[Few].cycles, 2 / own[Typical].cycles, 1 / own[Many].cycles});
  common.remarks = kernel.remarks;
  common.volume = kernel.volume;

  double typical = graph.typical(kernel.volume);
  for (Regime regime : {Few, Many}) {
    int64_t border = std::sqrt(typical * graph.typical(kernel.volume, regime));
    if (!losesAt(common, regime, tolerableLoss) ||
        graph.typical(kernel.volume, regime) == typical)
      continue;
    Kernel &version = common.versions.emplace_back(own[regime]);
    version.volume = kernel.volume;
    if (regime == Few)
      version.volumes.high = border, common.volumes.low = border + 1;
    else
      common.volumes.high = border, version.volumes.low = border + 1;
  }
  model.estimate(common);
  kernel = std::move(common);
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
    if (size && (loop >= root.parallelLoops || loop == scanLoop(root)) &&
        split != loop)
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
