#include "schedule/Slide.h"

namespace tw {
namespace {

/// Transforms and copies are made afresh, for the few rows that need them.
bool isWorthKeeping(const Stage &stage) {
  return (stage.reduces() || stage.storesWindow()) && !stage.isAdded &&
         !stage.attention;
}

std::optional<unsigned> onlyMovingSpan(const Box &box, int variable) {
  std::optional<unsigned> found;
  for (auto [number, span] : llvm::enumerate(box))
    if (span.offset.uses(variable) || span.size.uses(variable))
      if (std::exchange(found, number))
        return std::nullopt;
  return found;
}

Index runsOf(const Layout &layout, const Box &box, unsigned dimension) {
  Index runs = 1;
  for (const Axis &axis : layout.axes) {
    if (axis.dimension == dimension)
      break;
    runs = runs * box[axis.dimension].size;
  }
  return runs;
}

bool usesOnly(const Index &index, int variable) {
  bool found = true;
  index.forEachVariable([&](int id) { found &= id == variable; });
  return found;
}

/// Whether each trip finds all that it keeps, and computes the rest.
bool holdsThroughout(const KernelPlan &planned, const Slide &slide,
                     const Slide::Kept &kept) {
  int variable = planned.loops.back().variable;
  Span rows = kept.box[kept.dimension],
       whole = planned.written(planned.plan.steps[kept.node])[kept.dimension],
       fresh =
           planned.written({kept.node, slide.tiles[kept.node]})[kept.dimension];
  for (const Span &span : {rows, whole, fresh})
    if (!usesOnly(span.offset, variable) || !usesOnly(span.size, variable))
      return false;
  auto at = [](const Index &index, int64_t trip) {
    return index.evaluate([&](int) { return trip; });
  };
  Index rowsEnd = rows.end(), wholeEnd = whole.end();
  for (int64_t trip = 1; trip < *planned.trips.back().constant(); ++trip) {
    int64_t first = at(rows.offset, trip), end = at(rowsEnd, trip),
            validFrom = at(trip == 1 ? whole.offset : rows.offset, trip - 1);
    if (at(whole.size, trip - 1) < 1 || at(whole.size, trip) < 1 ||
        first < std::max(validFrom, at(whole.offset, trip)) ||
        end > at(wholeEnd, trip) || at(fresh.offset, trip) > end)
      return false;
  }
  return true;
}

} // namespace

bool maySlide(const Graph &graph, const Target &target,
              ArrayRef<unsigned> stages) {
  return llvm::all_of(stages,
                      [&](unsigned position) {
                        return isStatic(graph.stages[position].extents);
                      }) &&
         llvm::any_of(stages.drop_back(), [&](unsigned position) {
           const Stage &stage = graph.stages[position];
           const Tensor &image = graph.tensors[stage.result];
           return isWorthKeeping(stage) &&
                  graph.typicalVolume(image.shape) * image.elementBytes() >
                      target.level3Bytes / 2.0;
         });
}

std::optional<Slide> planSlide(const Graph &graph, ArrayRef<unsigned> stages,
                               const KernelNodes &described, const Plan &plan,
                               int variable, const Index &before) {
  Slide slide;
  for (const Step &step : plan.steps)
    slide.tiles.push_back(step.tile);
  auto earlier = [&](const Index &index) {
    return index.substitute(variable, before);
  };
  // Per node, what its consumers still read of it.
  SmallVector<std::optional<Box>, 0> needed(stages.size());
  auto shrink = [&](unsigned number) {
    const Stage &stage = graph.stages[stages[number]];
    const Node &node = described.nodes[number];
    const Layout &layout = graph.tensors[stage.result].layout;
    Box &tile = slide.tiles[number];
    Box written = footprint(node.writes[0], tile);
    std::optional<unsigned> loop = onlyMovingSpan(tile, variable),
                            dimension = onlyMovingSpan(written, variable);
    if (!loop || !dimension)
      return;
    Span &span = tile[*loop];
    if (!isWorthKeeping(stage) || layout.isBlocked() ||
        provablyAtMost(earlier(span.end()), span.offset)) {
      if (std::optional<Box> least = tileProducing(node, 0, *needed[number]))
        span = (*least)[*loop];
      return;
    }
    // At the image's end a row is computed again, so that no tile is empty.
    Index first = max(span.offset, min(earlier(span.end()), span.end() - 1));
    span = {first, assumeAtLeast(span.end() - first, 1)};
    Span rows = written[*dimension];
    Index from = (*needed[number])[*dimension].offset;
    written[*dimension] = {from, max(earlier(rows.end()) - from, 0)};
    slide.kept.push_back(
        {number, *dimension, written, runsOf(layout, written, *dimension)});
  };
  for (unsigned number = stages.size(); number-- > 0;) {
    if (needed[number])
      shrink(number);
    for (const Node::Read &read : described.nodes[number].reads)
      if (read.producer) {
        Box box = footprint(read.access, slide.tiles[number]);
        std::optional<Box> &all = needed[*read.producer];
        all = all ? boundingBox(*all, box) : box;
      }
  }
  if (slide.kept.empty())
    return std::nullopt;
  return slide;
}

std::optional<Slide> planSlide(const Graph &graph, const Target &target,
                               const Kernel &kernel,
                               const KernelPlan &planned) {
  if (planned.loops.empty() || planned.loops.back().isReduction ||
      !maySlide(graph, target, kernel.stages) ||
      planned.trips.back().constant() < 3)
    return std::nullopt;
  int variable = planned.loops.back().variable;
  std::optional<Slide> slide =
      planSlide(graph, kernel.stages, planned.described, planned.plan, variable,
                Index::counter(variable, planned.trips.back()) - 1);
  if (!slide || !llvm::all_of(slide->kept, [&](const Slide::Kept &kept) {
        return kept.runs == 1 && holdsThroughout(planned, *slide, kept);
      }))
    return std::nullopt;
  return slide;
}

} // namespace tw
