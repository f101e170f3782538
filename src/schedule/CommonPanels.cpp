#include "schedule/CommonPanels.h"
#include "graph/Reduction.h"
#include "schedule/RegisterTiles.h"

namespace tw {

bool hasPlainWeights(const Graph &graph, const Stage &stage,
                     std::optional<unsigned> vectorLoop) {
  std::optional<Contraction> product = matchContraction(stage);
  if (!product || !vectorLoop ||
      slidingLoad(stage, stage.accumulators[0].update))
    return false;
  int side = llvm::is_contained(product->ownLoops[1], *vectorLoop);
  ArrayRef<unsigned> columns = product->ownLoops[side];
  Expr weights = product->factors[side];
  return graph.isKnown(weights) && llvm::is_contained(columns, *vectorLoop) &&
         llvm::all_of(loopsUsed(stage, weights), [&](unsigned loop) {
           return loop >= stage.parallelLoops ||
                  llvm::is_contained(columns, loop);
         });
}

int64_t fitToCommonPanels(const Graph &graph, const Stage &stage,
                          const Target &target, RegisterTile &tile) {
  constexpr int64_t manyRows = 1 << 10;
  RegisterTile common = tile;
  shapeProduct(graph, stage, target, manyRows, common);
  // A lone row takes as many panels as hide the latency of its sums.
  if (tile.rowLoops.empty())
    tile.vectors =
        llvm::alignTo(int64_t(target.costs.fmaLatency), common.vectors);
  else
    tile = common;
  return common.vectors;
}

} // namespace tw
