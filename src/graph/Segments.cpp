#include "graph/Segments.h"
#include <set>

namespace tw {
namespace {

/// The trips of a loop in which one index of a guarded load is in range.
struct Range {
  unsigned dimension;
  int64_t first, end;
};

std::optional<Range> rangeOf(const Graph &graph, const Stage &stage,
                             const ExprNode &load, unsigned loop) {
  if (!load.isGuarded())
    return std::nullopt;
  for (auto [dimension, index, extent] :
       llvm::enumerate(load.indices, graph.tensors[load.id].shape))
    if (std::optional<int64_t> first = (stage.loop(loop) - index).constant();
        first && index.uses(loop) && extent.constant())
      return Range{unsigned(dimension), *first, *first + *extent.constant()};
  return std::nullopt;
}

} // namespace

std::optional<Segments> findSegments(const Graph &graph, const Stage &stage) {
  if (stage.reduces() || stage.storesWindow())
    return std::nullopt;
  SmallVector<Expr> reads = stage.reads();
  for (auto [loop, extent] : llvm::enumerate(stage.extents)) {
    // Parts of a row this short are faster side by side, under masks.
    if (extent.constant().value_or(0) <
        (loop + 1 == stage.extents.size() ? 8 : 2))
      continue;
    int64_t trips = *extent.constant(), earliestEnd = trips, latestStart = 0;
    std::set<int64_t> cuts = {0, trips};
    for (Expr read : reads)
      if (std::optional<Range> range = rangeOf(graph, stage, *read, loop)) {
        cuts.insert(std::clamp<int64_t>(range->first, 0, trips));
        cuts.insert(std::clamp<int64_t>(range->end, 0, trips));
        earliestEnd = std::min(earliestEnd, range->end);
        latestStart = std::max(latestStart, range->first);
      }
    if (cuts.size() > 2 && earliestEnd <= latestStart)
      return Segments{unsigned(loop), {cuts.begin(), cuts.end()}};
  }
  return std::nullopt;
}

Stage inSegment(Graph &graph, Stage stage, const Segments &segments,
                size_t number) {
  int64_t first = segments.cuts[number];
  graph.rewrite(stage, [&](Expr, ExprNode &node) -> Expr {
    std::optional<Range> range = rangeOf(graph, stage, node, segments.loop);
    if (!range)
      return nullptr;
    if (first < range->first || first >= range->end)
      return node.operands[0];
    for (auto [dimension, index, extent] :
         llvm::enumerate(node.indices, graph.tensors[node.id].shape))
      if (dimension != range->dimension &&
          !(provablyAtMost(0, index) && provablyAtMost(index + 1, extent)))
        return nullptr;
    node.operands.clear();
    return nullptr;
  });
  return stage;
}

} // namespace tw
