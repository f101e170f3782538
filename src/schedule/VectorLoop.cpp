#include "schedule/VectorLoop.h"
#include "graph/Reduction.h"
#include "graph/Scan.h"
#include "schedule/Contiguity.h"

namespace tw {
namespace {

/// Whether the stage's result is the caller's, and runs along `loop`. No later
/// stage can then gain from another layout.
bool keepsCallersLayout(const Graph &graph, const Stage &stage, unsigned loop) {
  const Tensor &result = graph.tensors[stage.result];
  return result.role == Tensor::Output &&
         strideAlong(result.layout, stage.stores[0].indices, loop, 2) ==
             Stride::Unit;
}

/// How much a contraction slows down for lack of operands that stay in
/// registers, or that can be packed beforehand.
double contractionPenalty(const Graph &graph, const Stage &stage,
                          const Contraction &contraction, unsigned loop) {
  for (int side : {0, 1}) {
    if (!llvm::is_contained(contraction.ownLoops[side], loop))
      continue;
    if (slidingLoad(stage, contraction.factors[side]))
      return 1.3;
    bool otherIsBetter = graph.isKnown(contraction.factors[1 - side]) &&
                         !graph.isKnown(contraction.factors[side]);
    return otherIsBetter && !keepsCallersLayout(graph, stage, loop) ? 1.2 : 1;
  }
  if (contraction.ownLoops[0].empty() || contraction.ownLoops[1].empty())
    return loop < stage.parallelLoops ? 1 : 1.1;
  return loop < stage.parallelLoops ? 2.5 : 1.5;
}

/// The share of a vector's lanes along `loop` that a gather fetches one by one.
double lanesGathered(const Graph &graph, const Stage &stage, Expr gather,
                     unsigned loop, int64_t lanes) {
  // A table of positions within a row is mostly near enough for permutations.
  constexpr double withinRow = 0.25;
  const Layout &layout = graph.tensors[gather->id].layout;
  double share = 0;
  for (auto [dimension, operand] : llvm::enumerate(gather->operands))
    if (operand->kind != ExprNode::Position && usesVariable(operand, loop))
      share = std::max(share, dimension == layout.axes.back().dimension &&
                                      loopsUsed(stage, operand).size() == 1
                                  ? withinRow
                                  : 1);
  return strideAlong(layout, plainIndices(gather), loop, lanes) == Stride::Other
             ? 1
             : share;
}

/// How many elements a copy of what `load` reads would have.
double volumeRead(const Graph &graph, const Stage &stage, Expr load) {
  double volume = 1;
  for (unsigned loop : loopsUsed(stage, load))
    volume *= graph.typical(stage.extents[loop]);
  return std::min(volume, graph.typicalVolume(graph.tensors[load->id].shape));
}

double costOf(const Costs &costs, const Graph &graph, const Stage &stage,
              const std::optional<Contraction> &contraction,
              ArrayRef<Expr> reads, unsigned loop, int64_t lanes) {
  int64_t trips = std::max<int64_t>(graph.typical(stage.extents[loop]), 1);
  double outputs = graph.typicalVolume(stage.parallelExtents());
  double points = graph.typicalVolume(stage.extents);
  double cost =
      points / trips * llvm::divideCeil(trips, lanes) * stage.stores.size();
  if (contraction)
    cost *= contractionPenalty(graph, stage, *contraction, loop);
  // A register tile of one vector loads as often as it multiplies.
  if (contraction && trips <= lanes && loop < stage.parallelLoops &&
      !contraction->ownLoops[0].empty() && !contraction->ownLoops[1].empty())
    cost *= 1.3;
  // The factor that is broadcast is turned to run along a long sum. A large one
  // costs as much where it is read across its rows instead.
  constexpr double largeFactor = 1 << 18;
  for (int side : {0, 1})
    if (contraction && llvm::is_contained(contraction->ownLoops[side], loop))
      if (Expr rows = contraction->factors[1 - side];
          rows->kind == ExprNode::Load &&
          graph.tensors[rows->id].role == Tensor::Input &&
          (trips > 4 * lanes || volumeRead(graph, stage, rows) > largeFactor) &&
          !slidingLoad(stage, rows) &&
          llvm::none_of(
              llvm::seq<unsigned>(stage.parallelLoops, stage.extents.size()),
              [&](unsigned sum) {
                return typicalStride(graph, rows, sum) == 1;
              }))
        cost += costs.copyPerElement * volumeRead(graph, stage, rows) / 2;

  bool isParallel = loop < stage.parallelLoops;
  SmallVector<TensorId> copied;
  for (Expr read : reads) {
    const Tensor &tensor = graph.tensors[read->id];
    if (read->kind == ExprNode::Gather) {
      if (!dimensionToTurn(graph, stage, read->id, loop)) {
        cost += outputs * costs.gatherPerLane *
                lanesGathered(graph, stage, read, loop, lanes);
      } else if (!llvm::is_contained(copied, read->id)) {
        copied.push_back(read->id);
        cost += costs.copyPerElement * graph.typicalVolume(tensor.shape) +
                costs.scalarPosition * points / trips;
      }
      continue;
    }
    if (strideAlong(tensor.layout, read->indices, loop, lanes) != Stride::Other)
      continue;
    bool slides = slidingLoad(stage, read) || stage.storesWindow();
    if (readsCloseLanes(graph, stage, read, loop)) {
      cost += points / trips * llvm::divideCeil(trips, lanes) *
              typicalStride(graph, read, loop);
    } else if (slides && !dimensionAlong(read->indices, loop)) {
      cost += points * costs.gatherPerLane;
    } else if (!tensor.isKnown() && !llvm::is_contained(copied, read->id)) {
      copied.push_back(read->id);
      // A window's padding copies the image in any case.
      bool isPadded = slides && tensor.role == Tensor::Temporary;
      cost += volumeRead(graph, stage, read) *
              (contraction       ? costs.copyPerElement
               : isPadded        ? costs.copyPerElement / 2
               : stage.reduces() ? costs.fusedCopyPerElement
                                 : costs.copyPerElement);
    }
  }
  if (!isParallel)
    return cost + outputs * costs.horizontalSum;

  const Tensor &result = graph.tensors[stage.result];
  ArrayRef<Index> stored = stage.stores[0].indices;
  outputs *= stage.stores.size();
  if (!storesVectors(stage, loop))
    return cost + outputs * costs.gatherPerLane * 2;
  if (result.role == Tensor::Output &&
      strideAlong(result.layout, stored, loop, lanes) != Stride::Unit)
    cost += outputs * costs.copyPerElement;
  return cost;
}

} // namespace

std::optional<unsigned> dimensionToTurn(const Graph &graph, const Stage &stage,
                                        TensorId id, unsigned loop) {
  const Tensor &tensor = graph.tensors[id];
  std::optional<unsigned> found;
  double reads = 0;
  for (Expr read : stage.reads()) {
    if (read->id != id)
      continue;
    if (read->kind != ExprNode::Gather ||
        llvm::any_of(read->operands, [&](Expr operand) {
          return operand->kind != ExprNode::Position &&
                 usesVariable(operand, loop);
        }))
      return std::nullopt;
    std::optional<unsigned> dimension =
        dimensionAlong(plainIndices(read), loop);
    if (!dimension || dimension != found.value_or(*dimension) ||
        dimension == tensor.layout.axes.back().dimension)
      return std::nullopt;
    found = dimension;
    reads += graph.typicalVolume(stage.extents);
  }
  return reads >= 2 * graph.typicalVolume(tensor.shape) && !stage.reduces() &&
                 !stage.storesWindow()
             ? found
             : std::nullopt;
}

bool readsCloseLanes(const Graph &graph, const Stage &stage, Expr read,
                     unsigned loop) {
  return stage.reduces() && !matchContraction(stage) &&
         read->kind == ExprNode::Load && !read->isGuarded() &&
         loop < stage.parallelLoops && stage.extents[loop].constant() > 2 &&
         !dimensionAlong(read->indices, loop) &&
         typicalStride(graph, read, loop) <= longestCloseStride;
}

int64_t lanesFor(const Graph &graph, const Stage &stage, const Target &target) {
  SmallVector<Expr> roots = stage.roots();
  if (stage.reduces())
    roots = llvm::map_to_vector(
        stage.accumulators, [](const Accumulator &sum) { return sum.update; });
  int64_t widest = storageBytes(roots[0]->type);
  // Looking up whole rows takes positions one at a time.
  auto picksRows = [&](Expr node) {
    return !stage.reduces() && contains(roots[0], ExprNode::Gather) &&
           !stage.extents.empty() &&
           !usesVariable(node, stage.extents.size() - 1);
  };
  for (Expr node : nodesOf(roots))
    if (isa<FloatType>(node->type))
      widest = std::max<int64_t>({widest, storageBytes(node->type), 4});
    else if (!node->type.isIndex() &&
             (storageBytes(node->type) <= widest || !picksRows(node)))
      widest = std::max(widest, storageBytes(node->type));
  // Constants are copied once, and narrow vectors transpose in less code.
  bool isCopiedOnce = graph.tensors[stage.result].isKnown() && !stage.reduces();
  return std::min<int64_t>(target.vectorBytes / widest, isCopiedOnce ? 4 : 16);
}

std::optional<unsigned> chooseVectorLoop(const Graph &graph, const Stage &stage,
                                         int64_t lanes, const Costs &costs) {
  std::optional<Contraction> contraction = matchContraction(stage);
  size_t candidates =
      matchReduction(stage) ? stage.extents.size() : stage.parallelLoops;
  SmallVector<Expr> reads = stage.reads();
  std::optional<unsigned> best;
  double least = INFINITY;
  for (unsigned loop = 0; loop < candidates; ++loop) {
    if (stage.extents[loop] == 1 ||
        (loop == scanLoop(stage) && !matchCombination(stage)))
      continue;
    double cost = costOf(costs, graph, stage, contraction, reads, loop, lanes);
    if (cost <= least)
      least = cost, best = loop;
  }
  return best;
}

} // namespace tw
