#include "tiling/Plan.h"
#include "llvm/ADT/STLExtras.h"

namespace tw {
namespace {

unsigned depthOf(const Box &tile, ArrayRef<TileLoop> loops) {
  auto moves = [&](const TileLoop &loop) {
    return llvm::any_of(tile, [&](const Span &span) {
      return span.offset.uses(loop.variable) || span.size.uses(loop.variable);
    });
  };
  while (!loops.empty() && !moves(loops.back()))
    loops = loops.drop_back();
  return loops.size();
}

class Planner {
public:
  Planner(ArrayRef<Node> nodes, ArrayRef<TileLoop> loops, Sharing sharing)
      : nodes(nodes), loops(loops), sharing(sharing), stepsOf(nodes.size()) {}

  Plan run(const Box &rootTile) {
    request(nodes.size() - 1, rootTile);
    // Consumers go first, so a node's tiles are final when its turn comes.
    for (unsigned node = nodes.size(); node-- > 0;)
      for (unsigned step : stepsOf[node])
        for (const Node::Read &read : nodes[node].reads) {
          std::optional<unsigned> source = supply(step, read);
          found[step].sources.push_back(source);
        }
    return ordered();
  }

private:
  unsigned request(unsigned node, const Box &tile) {
    for (unsigned step : stepsOf[node]) {
      if (sharing == Sharing::BoundingTile)
        found[step].tile = boundingBox(found[step].tile, tile);
      else if (found[step].tile != tile)
        continue;
      return step;
    }
    stepsOf[node].push_back(found.size());
    found.push_back({node, tile});
    return found.size() - 1;
  }

  std::optional<unsigned> refuse(unsigned node, StringRef reason) {
    plan.unfused.emplace_back(node, reason.str());
    return std::nullopt;
  }

  std::optional<unsigned> supply(unsigned step, const Node::Read &read) {
    if (!read.producer)
      return std::nullopt;
    bool isRoot = found[step].node == nodes.size() - 1;
    if (isRoot && read.isInit &&
        llvm::any_of(loops, [](TileLoop loop) { return loop.isReduction; }))
      return refuse(*read.producer,
                    "it initialises a reduction that the loops split");

    const Node &producer = nodes[*read.producer];
    std::optional<Box> tile =
        tileWriting(producer.writes[read.write], producer.extents,
                    footprint(read.access, found[step].tile));
    if (!tile)
      return refuse(*read.producer,
                    "it does not write each element of its result once");
    for (auto [loop, extent] : llvm::enumerate(producer.extents))
      if (producer.whole[loop])
        (*tile)[loop] = {0, extent};
    return request(*read.producer, *tile);
  }

  Plan ordered() {
    std::vector<unsigned> position(found.size());
    for (ArrayRef<unsigned> steps : stepsOf)
      for (unsigned step : steps) {
        position[step] = plan.steps.size();
        Step &placed = plan.steps.emplace_back(std::move(found[step]));
        placed.depth = depthOf(placed.tile, loops);
        for (std::optional<unsigned> &source : placed.sources)
          if (source) {
            source = position[*source];
            placed.depth = std::max(placed.depth, plan.steps[*source].depth);
          }
      }
    plan.steps.back().depth = loops.size();
    return std::move(plan);
  }

  ArrayRef<Node> nodes;
  ArrayRef<TileLoop> loops;
  Sharing sharing;
  std::vector<SmallVector<unsigned, 1>> stepsOf;
  std::vector<Step> found;
  Plan plan;
};

} // namespace

Plan planFusion(ArrayRef<Node> nodes, const Box &rootTile,
                ArrayRef<TileLoop> loops, Sharing sharing) {
  return Planner(nodes, loops, sharing).run(rootTile);
}

} // namespace tw
