#include "schedule/RegisterTiles.h"
#include "graph/Reduction.h"
#include "graph/Scan.h"
#include "schedule/Contiguity.h"
#include "schedule/Throughput.h"
#include "schedule/VectorLoop.h"

namespace tw {
namespace {

Expr largestLoad(const Graph &graph, ArrayRef<Expr> roots) {
  Expr best = nullptr;
  auto size = [&](Expr load) {
    return graph.typicalVolume(graph.tensors[load->id].shape);
  };
  for (Expr node : nodesOf(roots))
    if (node->kind == ExprNode::Load && (!best || size(node) > size(best)))
      best = node;
  return best;
}

/// The parallel loops in the order in which the result holds them.
SmallVector<unsigned> storageOrder(const Graph &graph, const Stage &stage) {
  SmallVector<unsigned> order;
  for (const Axis &axis :
       llvm::reverse(graph.tensors[stage.result].layout.axes)) {
    const Index &index = stage.stores[0].indices[axis.dimension];
    // Of the loops that share an axis, the one that steps by 1 is innermost.
    for (bool wantsUnit : {true, false})
      index.forEachVariable([&](int loop) {
        if (loop >= 0 && !llvm::is_contained(order, unsigned(loop)) &&
            (!wantsUnit || dimensionAlong(index, loop)))
          order.insert(order.begin(), loop);
      });
  }
  return order;
}

int64_t vectorsIn(const Graph &graph, const Stage &stage,
                  const RegisterTile &tile) {
  int64_t trips = graph.typical(stage.extents[*tile.vectorLoop]);
  return llvm::divideCeil(std::max<int64_t>(trips, 1), tile.lanes);
}

/// The trips of the vector loop, times those of the loops around it that go on
/// where it ends in every load.
int64_t tripsInOneRun(const Graph &graph, const Stage &stage, unsigned loop) {
  int64_t trips = graph.typical(stage.extents[loop]);
  if (loop + 1 != stage.parallelLoops)
    return trips;
  SmallVector<Expr> reads = stage.reads();
  for (unsigned outer = loop;
       outer-- > 0 && stage.extents[outer + 1].constant();) {
    auto goesOn = [&](Expr read) {
      if (read->kind != ExprNode::Load || read->isGuarded())
        return false;
      Index address = graph.tensors[read->id].layout.address(read->indices);
      std::optional<Index> step = address.coefficientOf(loop);
      return step && address.coefficientOf(outer) == *step * trips;
    };
    if (stage.extents[outer] != 1 && !llvm::all_of(reads, goesOn))
      break;
    trips *= graph.typical(stage.extents[outer]);
  }
  return trips;
}

/// The innermost other loop, or the only one along which a window slides.
std::optional<unsigned> rowLoopFor(const Stage &stage, unsigned vectorLoop) {
  SmallVector<unsigned> others, sliding;
  Expr window = slidingLoad(stage, stage.accumulators[0].update);
  for (unsigned loop : llvm::seq(stage.parallelLoops)) {
    if (stage.extents[loop] == 1)
      continue;
    if (window && llvm::any_of(window->indices, [&](const Index &index) {
          return index.uses(loop) && slides(stage, index);
        }))
      sliding.push_back(loop);
    if (loop != vectorLoop)
      others.push_back(loop);
  }
  if (sliding.size() == 1 && sliding[0] != vectorLoop)
    return sliding[0];
  return others.empty() ? std::nullopt : std::optional(others.back());
}

/// With the lanes along the sum, each load of either factor serves several dot
/// products. The longer factor passes once, and the shorter stays at hand.
void shapeDots(const Graph &graph, const Stage &stage, const Target &target,
               const Contraction &product, RegisterTile &tile) {
  unsigned longer = product.ownLoops[0].back(),
           shorter = product.ownLoops[1].back();
  auto trips = [&](unsigned loop) {
    return graph.typical(stage.extents[loop]);
  };
  if (trips(longer) < trips(shorter))
    std::swap(longer, shorter);
  tile.rowLoops = {longer};
  tile.rows = 4;
  tile.dotLoop = shorter;
  tile.dots = target.vectorRegisters < 32 ? 3 : 5;
}

/// The innermost of `loops` along which the lanes of every gather stay where
/// they are, as from one channel of an image to the next.
std::optional<unsigned> loopSharingPositions(const Stage &stage,
                                             ArrayRef<unsigned> loops,
                                             unsigned vectorLoop) {
  SmallVector<Expr> positions;
  for (Expr read : stage.reads())
    if (read->kind == ExprNode::Gather)
      for (Expr operand : read->operands)
        if (operand->kind != ExprNode::Position &&
            usesVariable(operand, vectorLoop))
          positions.push_back(operand);
  if (positions.empty() || stage.storesWindow())
    return std::nullopt;
  for (unsigned loop : llvm::reverse(loops))
    if (llvm::none_of(positions, [&](Expr position) {
          return usesVariable(position, loop);
        }))
      return loop;
  return std::nullopt;
}

} // namespace

void shapeProduct(const Graph &graph, const Stage &stage, const Target &target,
                  double rows, RegisterTile &tile) {
  int64_t columns = graph.typical(stage.extents[*tile.vectorLoop]);
  // Each row may need an address register, and a way of the first cache.
  int64_t maxRows = columns <= tile.lanes && tile.rowLoops.size() == 1 ? 12 : 8;
  Target spared = target;
  if (Expr dot = dotOf(stage)) {
    tile.stepTime = productInstructions()[dot->id].time;
    spared.vectorRegisters -= !productInstructions()[dot->id].accumulates;
  }
  TileShape shape =
      bestTileShape(spared, std::min(rows, 1e6), columns, tile.lanes, maxRows);
  tile.rows = shape.rows, tile.vectors = shape.vectors;
}

RegisterTile shapeReduction(const Graph &graph, const Stage &stage,
                            const Target &target,
                            std::optional<unsigned> vectorLoop) {
  RegisterTile tile{vectorLoop};
  if (!vectorLoop)
    return tile;
  tile.lanes = lanesFor(graph, stage, target);
  if (isScan(stage)) {
    // Masked accesses to short rows would overlap the next ones.
    while (tile.lanes > 4 &&
           stage.extents[*vectorLoop].bounds().high <= tile.lanes / 2)
      tile.lanes /= 2;
    if (vectorLoop != scanLoop(stage))
      tile.vectors = std::min<int64_t>(vectorsIn(graph, stage, tile), 4);
    return tile;
  }
  std::optional<Contraction> contraction = matchContraction(stage);
  for (int side : {0, 1})
    if (contraction &&
        llvm::is_contained(contraction->ownLoops[side], *vectorLoop) &&
        (!slidingLoad(stage, contraction->factors[side]) ||
         !contraction->ownLoops[1 - side].empty())) {
      double rows = 1;
      for (unsigned loop : contraction->ownLoops[1 - side]) {
        tile.rowLoops.push_back(loop);
        rows *= graph.typical(stage.extents[loop]);
      }
      shapeProduct(graph, stage, target, rows, tile);
      return tile;
    }

  if (contraction && *vectorLoop >= stage.parallelLoops &&
      !contraction->ownLoops[0].empty() && !contraction->ownLoops[1].empty()) {
    shapeDots(graph, stage, target, *contraction, tile);
    return tile;
  }

  // Enough independent sums to hide the latency of each.
  Expr update = stage.accumulators[0].update;
  int64_t sums = bodyCycles(target.costs, update, vectorLoop) > 6 ||
                         stage.accumulators.size() > 1
                     ? 2
                     : 8;
  bool sharesLoads = slidingLoad(stage, update) ||
                     (contraction && *vectorLoop >= stage.parallelLoops);
  int64_t vectors = llvm::divideCeil(
      std::max<int64_t>(tripsInOneRun(graph, stage, *vectorLoop), 1),
      tile.lanes);
  bool acrossLanes = *vectorLoop >= stage.parallelLoops;
  tile.vectors =
      std::min<int64_t>(vectors, sharesLoads   ? 2
                                 : acrossLanes ? std::min<int64_t>(sums, 4)
                                               : sums);
  std::optional<unsigned> rowLoop = rowLoopFor(stage, *vectorLoop);
  if (rowLoop && (sharesLoads || tile.vectors < 3) && sums > 2) {
    tile.rowLoops = {*rowLoop};
    tile.rows = 4;
  }
  return tile;
}

RegisterTile shapeElementwise(const Graph &graph, const Stage &stage,
                              const Target &target) {
  const Layout &layout = graph.tensors[stage.result].layout;
  SmallVector<unsigned> order = storageOrder(graph, stage);
  RegisterTile tile;
  if (order.empty())
    return tile;
  tile.vectorLoop = order.back();
  if (storesVectors(stage, order.back()))
    tile.lanes = lanesFor(graph, stage, target);
  if (tile.lanes == 1)
    return tile;
  int64_t block = layout.isBlocked() ? layout.axes.back().count : 0;
  while (block % tile.lanes)
    tile.lanes /= 2;

  for (Expr read : stage.reads()) {
    const Layout &source = graph.tensors[read->id].layout;
    if (tile.transposes || stage.storesWindow() ||
        read->kind == ExprNode::Gather ||
        strideAlong(source, read->indices, *tile.vectorLoop, tile.lanes) !=
            Stride::Other)
      continue;
    bool isScattered = !hasCloseLanes(source, read->indices, *tile.vectorLoop);
    for (unsigned loop : order)
      if (loop != tile.vectorLoop &&
          (strideAlong(source, read->indices, loop, tile.lanes) ==
               Stride::Unit ||
           (isScattered && !tile.transposes && !read->isGuarded() &&
            hasCloseLanes(source, read->indices, loop) &&
            graph.typical(stage.extents[loop]) > 2))) {
        tile.rowLoops = {loop};
        tile.rows = tile.lanes;
        tile.transposes = true;
      }
  }
  // Such rows share the work of finding their elements.
  if (std::optional<unsigned> loop =
          loopSharingPositions(stage, order, *tile.vectorLoop);
      loop && !tile.transposes && !block) {
    tile.rowLoops = {*loop};
    tile.rows = 4;
    return tile;
  }
  // Long chains of dependent ops overlap better side by side.
  double cycles = bodyCycles(target.costs, stage.roots(), tile.vectorLoop);
  int64_t unrolled = stage.storesWindow() || tile.transposes || cycles > 60 ? 1
                     : cycles > 30                                          ? 2
                                                                            : 4;
  tile.vectors = graph.tensors[stage.result].isKnown() ? 1
                 : block ? block / tile.lanes
                         : std::min(unrolled, vectorsIn(graph, stage, tile));
  return tile;
}

SmallVector<unsigned, 4> orderReduction(const Graph &graph, const Stage &stage,
                                        const RegisterTile &tile) {
  auto loops = llvm::to_vector<4>(
      llvm::seq<unsigned>(stage.parallelLoops, stage.extents.size()));
  if (!matchReduction(stage) ||
      (groupScaleOf(stage) && tile.vectorLoop < stage.parallelLoops))
    return loops;
  // Constants are packed to suit the other operand.
  Expr update = stage.accumulators[0].update,
       leader = slidingLoad(stage, update);
  for (Expr node : nodesOf(update))
    if (!leader && node->kind == ExprNode::Load &&
        !graph.tensors[node->id].isKnown())
      leader = node;
  // Where a window slides along the rows, their sums share its loads.
  auto slidesWithRows = [&](unsigned loop) {
    return leader && !tile.rowLoops.empty() && tile.vectorLoop &&
           usesVariable(leader, *tile.vectorLoop) &&
           llvm::any_of(leader->indices, [&](const Index &index) {
             return index.uses(loop) && index.uses(tile.rowLoops.back());
           });
  };
  auto rank = [&](unsigned loop) {
    return std::tuple(loop == tile.vectorLoop, slidesWithRows(loop),
                      leader ? -typicalStride(graph, leader, loop) : 0, loop);
  };
  llvm::sort(loops, [&](unsigned a, unsigned b) { return rank(a) < rank(b); });
  return loops;
}

llvm::Error checkRegisters(const Stage &stage, RegisterDecision decision) {
  constexpr int64_t mostSums = 32;
  std::optional<Contraction> product = matchContraction(stage);
  auto [loop, rows, vectors] = decision;
  StringRef fault =
      !product ||
              !llvm::is_contained(llvm::concat<unsigned>(product->ownLoops[0],
                                                         product->ownLoops[1]),
                                  loop)
          ? "need a product, and a loop that only one of its factors has"
      : !rows != !vectors || rows * vectors > mostSums
          ? "need both rows and vectors, for at most 32 sums, or neither"
          : "";
  return fault.empty()
             ? llvm::Error::success()
             : llvm::createStringError("in the schedule, the registers of '" +
                                       stage.name + "' " + fault);
}

SmallVector<RegisterDecision> otherRegisterTiles(const Graph &graph,
                                                 const Stage &stage,
                                                 const RegisterTile &tile,
                                                 const Target &target) {
  constexpr int64_t mostRows = 14;
  if (!tile.columnOperand)
    return {};
  SmallVector<RegisterDecision> others;
  for (int64_t vectors = 1; vectors <= std::min(target.vectorRegisters / 5,
                                                vectorsIn(graph, stage, tile));
       ++vectors)
    others.push_back(
        {*tile.vectorLoop,
         std::min(mostRows, (target.vectorRegisters - 1) / vectors - 1),
         vectors});
  llvm::erase(others,
              RegisterDecision{*tile.vectorLoop, tile.rows, tile.vectors});
  if (!tile.rowLoops.empty())
    others.push_back({tile.rowLoops.back()});
  return others;
}

void finishTile(const Graph &graph, const Stage &stage, RegisterTile &tile) {
  SmallVector<unsigned> order = storageOrder(graph, stage);
  llvm::sort(tile.rowLoops, [&](unsigned a, unsigned b) {
    return llvm::find(order, a) < llvm::find(order, b);
  });
  for (unsigned loop : order)
    if (loop != tile.vectorLoop && !llvm::is_contained(tile.rowLoops, loop))
      tile.outerLoops.push_back(loop);

  std::optional<Contraction> contraction = matchContraction(stage);
  for (int side : {0, 1})
    if (contraction && tile.vectorLoop &&
        llvm::is_contained(contraction->ownLoops[side], *tile.vectorLoop) &&
        ArrayRef(tile.rowLoops).size() ==
            contraction->ownLoops[1 - side].size()) {
      tile.columnOperand = largestLoad(graph, contraction->factors[side]);
      tile.rowOperand = largestLoad(graph, contraction->factors[1 - side]);
    }
}

} // namespace tw
