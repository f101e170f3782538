#include "schedule/SumOrder.h"
#include "graph/Reduction.h"
#include "rewrite/WinogradVariant.h"

namespace tw {

bool isShortSum(const Stage &stage, const RegisterTile &tile, double terms) {
  std::optional<Reduction> reduction = matchReduction(stage);
  if (tile.vectorLoop && *tile.vectorLoop >= stage.parallelLoops)
    terms /= tile.width();
  return !reduction || !reduction->isFloatSum() ||
         terms <= stage.longestRun.value_or(
                      tile.columnOperand ? 1152 : longestPlainSum);
}

std::optional<int64_t> chunkOf(const Stage &stage, const RegisterTile &tile,
                               const Index &extent, double inner) {
  constexpr double chunksPerLevel = 256;
  double terms = tile.columnOperand ? 256 : 128;
  if (stage.longestRun)
    terms = std::min<double>(terms, chunkWithin(*stage.longestRun));
  if (tile.vectorLoop && *tile.vectorLoop >= stage.parallelLoops)
    terms *= tile.width();
  double trips = extent.bounds().high,
         chunk = std::max(1.0, std::floor(terms / inner));
  // A chunk's own extent may be provably short, though its bounds are not.
  for (double most : {chunk * chunksPerLevel, chunk})
    if (provablyAtMost(extent, int64_t(most)))
      trips = std::min(trips, most);
  if (trips <= chunk || isShortSum(stage, tile, trips * inner))
    return std::nullopt;
  bool isUnbounded = trips == double(Bounds::infinity);
  if (trips > 2 * chunksPerLevel * chunk &&
      !(isUnbounded && tile.columnOperand))
    chunk *= chunksPerLevel;
  return int64_t(chunk);
}

std::optional<int64_t> outermostChunk(const Stage &stage,
                                      const RegisterTile &tile) {
  double inner = 1;
  for (unsigned loop : ArrayRef(tile.reductionLoops).drop_front())
    inner *= std::max<int64_t>(stage.extents[loop].bounds().high, 1);
  return chunkOf(stage, tile, stage.extents[tile.reductionLoops.front()],
                 inner);
}

int64_t keyBlockOf(const Stage &stage) {
  if (stage.attention != Stage::Mix)
    return 0;
  // Smaller blocks skip more of what a causal mask removes.
  int64_t block = stage.lastKey ? 128 : 512;
  return stage.extents[stage.keyLoop].bounds().high > block ? block : 0;
}

} // namespace tw
