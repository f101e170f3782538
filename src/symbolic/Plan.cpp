#include "symbolic/Plan.h"
#include "llvm/ADT/STLExtras.h"

namespace tw {
namespace {

constexpr size_t maxStepsPerNode = 4;

class Planner {
public:
  Planner(ArrayRef<Node> nodes, ArrayRef<TileLoop> loops, Sharing sharing,
          PlanHooks hooks)
      : nodes(nodes), loops(loops), sharing(sharing), hooks(hooks),
        stepsOf(nodes.size()) {}

  Plan run(const Box &rootTile) {
    request(nodes.size() - 1, rootTile);
    // Consumers go first, so a node's tiles are final when its turn comes.
    for (unsigned node = nodes.size(); node-- > 0;) {
      if (node != nodes.size() - 1)
        settle(node);
      for (unsigned step : stepsOf[node])
        for (const Node::Read &read : nodes[node].reads) {
          std::optional<unsigned> source = supply(step, read);
          found[step].sources.push_back(source);
        }
    }
    return ordered();
  }

private:
  Box shortened(const Box &tile) const {
    return hooks.abbreviate ? hooks.abbreviate(tile) : tile;
  }

  unsigned request(unsigned node, const Box &tile) {
    SmallVector<unsigned, 1> &steps = stepsOf[node];
    for (unsigned step : steps)
      if (found[step].tile == tile)
        return step;
    for (unsigned step : steps) {
      Box &existing = found[step].tile;
      bool isLastChance =
          sharing == Sharing::BoundingTile ||
          (steps.size() == maxStepsPerNode && step == steps.back());
      if (isLastChance || contains(existing, tile) ||
          contains(tile, existing)) {
        existing = shortened(boundingBox(existing, tile));
        widen(nodes[node], existing);
        return step;
      }
    }
    steps.push_back(found.size());
    found.push_back({node, tile});
    return steps.back();
  }

  void settle(unsigned node) {
    for (unsigned step : stepsOf[node])
      if (std::optional<std::string> reason =
              hooks.veto ? hooks.veto(node, found[step].tile) : std::nullopt) {
        refuse(node, *reason);
        stepsOf[node].clear();
        return;
      }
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

    std::optional<Box> tile =
        tileProducing(nodes[*read.producer], read.write,
                      shortened(footprint(read.access, found[step].tile)));
    if (!tile)
      return refuse(*read.producer,
                    "it does not write each element of its result once");
    return request(*read.producer, shortened(*tile));
  }

  Plan ordered() {
    std::vector<std::optional<unsigned>> position(found.size());
    for (ArrayRef<unsigned> steps : stepsOf)
      for (unsigned step : steps) {
        position[step] = plan.steps.size();
        Step &placed = plan.steps.emplace_back(std::move(found[step]));
        placed.depth = depthOf(placed.tile, loops);
        for (std::optional<unsigned> &source : placed.sources)
          if (source && (source = position[*source]))
            placed.depth = std::max(placed.depth, plan.steps[*source].depth);
      }
    plan.steps.back().depth = loops.size();
    return std::move(plan);
  }

  ArrayRef<Node> nodes;
  ArrayRef<TileLoop> loops;
  Sharing sharing;
  PlanHooks hooks;
  std::vector<SmallVector<unsigned, 1>> stepsOf;
  std::vector<Step> found;
  Plan plan;
};

} // namespace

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

void widen(const Node &node, Box &tile) {
  for (auto [loop, extent] : llvm::enumerate(node.extents))
    if (node.whole[loop])
      tile[loop] = {0, extent};
  for (ArrayRef<int64_t> group : node.contiguous) {
    bool spansRows = false;
    for (int64_t loop : group) {
      if (spansRows)
        tile[loop] = {0, node.extents[loop]};
      spansRows |= tile[loop].size != 1;
    }
  }
}

std::optional<Box> tileProducing(const Node &node, unsigned write,
                                 const Box &box) {
  std::optional<Box> tile =
      node.inverse ? footprint(*node.inverse, box)
                   : tileWriting(node.writes[write], node.extents, box);
  if (tile)
    widen(node, *tile);
  return tile;
}

Plan planFusion(ArrayRef<Node> nodes, const Box &rootTile,
                ArrayRef<TileLoop> loops, Sharing sharing, PlanHooks hooks) {
  return Planner(nodes, loops, sharing, hooks).run(rootTile);
}

} // namespace tw
