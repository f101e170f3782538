#include "schedule/KernelPlan.h"
#include "graph/Reduction.h"
#include "graph/Scan.h"
#include <map>
#include <set>

namespace tw {
namespace {

/// Widens `access` to take in `indices`, if they differ only by constants.
bool absorb(Access &access, ArrayRef<Index> indices) {
  for (auto [first, index] : llvm::zip_equal(access.indices, indices))
    if (!(index - first).constant())
      return false;
  for (auto [first, window, index] :
       llvm::zip_equal(access.indices, access.window, indices)) {
    Index end = first + max(window, index - first + 1);
    first = first + min(0, index - first);
    window = end - first;
  }
  return true;
}

Access accessOf(const Tensor &tensor, ArrayRef<Index> indices, bool clamped) {
  return {SmallVector<Index, 4>(indices), tensor.shape,
          SmallVector<Index, 4>(indices.size(), 1), clamped};
}

/// A gather may read anywhere along the dimensions that are not just loops.
Access gatherAccess(const Stage &stage, Expr gather, const Tensor &tensor) {
  Access access{SmallVector<Index, 4>(tensor.shape.size()), tensor.shape,
                tensor.shape};
  for (auto [dimension, operand] : llvm::enumerate(gather->operands))
    if (operand->kind == ExprNode::Position && !stage.storesWindow())
      if (int loop = operand->indices[0].asVariable().value_or(-1);
          loop >= 0 && stage.extents[loop] == tensor.shape[dimension])
        access.indices[dimension] = operand->indices[0],
        access.window[dimension] = 1;
  return access;
}

void collectBounds(const Index &index, std::map<int, Bounds> &variables) {
  for (const Index::Term &term : index.terms())
    for (const auto &atom : term.atoms) {
      if (atom->kind == Atom::Variable)
        variables[atom->id] = atom->bounds;
      collectBounds(atom->left, variables);
      collectBounds(atom->right, variables);
    }
}

void followKeys(const Graph &graph, ArrayRef<unsigned> stages,
                KernelNodes &described) {
  auto isRunning = [&](unsigned node) {
    Stage::Attention job = graph.stages[stages[node]].attention;
    return job == Stage::Peak || job == Stage::Total;
  };
  for (auto [number, node] : llvm::enumerate(described.nodes)) {
    const Stage &stage = graph.stages[stages[number]];
    auto addKey = [&](Access &access) {
      access.indices.push_back(stage.loop(stage.keyLoop));
      access.shape.push_back(stage.extents[stage.keyLoop]);
      access.window.push_back(1);
    };
    if (isRunning(number)) {
      node.whole[stage.keyLoop] = false;
      addKey(node.writes[0]);
    }
    for (Node::Read &read : node.reads)
      if (read.producer && isRunning(*read.producer))
        addKey(read.access);
  }
}

Plan planRoomily(SmallVector<Node, 0> nodes, const Box &fullTile,
                 ArrayRef<TileLoop> loops) {
  for (Node &node : nodes)
    for (Node::Read &read : node.reads)
      read.access.clamped = false;
  return planFusion(nodes, fullTile, loops, Sharing::BoundingTile);
}

} // namespace

KernelNodes describeStages(const Graph &graph, ArrayRef<unsigned> stages) {
  KernelNodes described;
  DenseMap<TensorId, unsigned> producers;
  for (unsigned position : stages) {
    const Stage &stage = graph.stages[position];
    Node &node = described.nodes.emplace_back();
    SmallVector<TensorId, 4> &tensors = described.tensors.emplace_back();
    node.extents = stage.extents;
    for (unsigned loop = 0; loop < stage.extents.size(); ++loop)
      node.whole.push_back(loop >= stage.parallelLoops ||
                           loop == scanLoop(stage));
    node.writes = {
        accessOf(graph.tensors[stage.result], stage.stores[0].indices, false)};
    for (const Store &store : stage.stores)
      absorb(node.writes[0], store.indices);

    for (Expr read : stage.reads()) {
      const Tensor &tensor = graph.tensors[read->id];
      bool clamped = read->isGuarded() || stage.isClipped(read->indices);
      Access access = accessOf(tensor, read->indices, clamped);
      if (read->kind == ExprNode::Gather)
        access = gatherAccess(stage, read, tensor);
      if (read->type != tensor.element)
        access.window[tensor.layout.axes.back().dimension] =
            storageBytes(read->type) / tensor.elementBytes();
      bool merged = false;
      for (auto [other, id] : llvm::zip_equal(node.reads, tensors))
        if (!merged && id == read->id &&
            other.access.clamped == access.clamped &&
            read->kind == ExprNode::Load && read->type == tensor.element)
          merged = absorb(other.access, access.indices);
      if (merged)
        continue;
      node.reads.push_back({access});
      tensors.push_back(read->id);
      if (auto producer = producers.find(read->id); producer != producers.end())
        node.reads.back().producer = producer->second;
    }
    producers[stage.result] = described.nodes.size() - 1;
  }
  if (graph.stages[stages.back()].attention == Stage::Mix)
    followKeys(graph, stages, described);
  return described;
}

Box KernelPlan::written(const Step &step) const {
  return footprint(described.nodes[step.node].writes[0], step.tile);
}

Index KernelPlan::withSizes(const Index &index) const {
  return index.substitute([&](int id) -> std::optional<Index> {
    for (const auto &[variable, value] : sizes)
      if (variable == id)
        return value;
    return std::nullopt;
  });
}

bool isElastic(const Stage &root, unsigned loop, int64_t granule) {
  // Shorter loops are the tiles of a script, which are mostly full.
  constexpr int64_t shortLoop = 64;
  const Index &extent = root.extents[loop];
  return loop < root.parallelLoops && granule == 1 && !extent.constant() &&
         extent.bounds().high > shortLoop;
}

SmallVector<Index> elasticSizes(ArrayRef<Index> extents,
                                ArrayRef<int64_t> sizes) {
  SmallVector<Index> result(extents.size());
  Index spare = 1;
  for (size_t loop = extents.size(); loop-- > 0;) {
    Index extent = max(extents[loop], 1), allowed = spare * sizes[loop];
    result[loop] = ceilDiv(extent, ceilDiv(extent, allowed));
    spare = floorDiv(allowed, result[loop]);
  }
  return result;
}

KernelPlan planKernel(const Graph &graph, const Kernel &kernel) {
  KernelPlan result{describeStages(graph, kernel.stages)};
  const Stage &root = graph.stages[kernel.stages.back()];
  SmallVector<Index> sizes(kernel.tileSizes.begin(), kernel.tileSizes.end());

  // Beyond this, a product of tile sizes is no use as a stride.
  constexpr int64_t largestBudget = 1 << 16;
  SmallVector<unsigned> elastic;
  SmallVector<Index> extents;
  SmallVector<int64_t> nominal;
  for (unsigned loop = root.parallelLoops; loop-- > 0;) {
    int64_t size = kernel.tileSizes[loop];
    if (!size || kernel.granules.empty() ||
        !isElastic(root, loop, kernel.granules[loop]) ||
        result.budget * size == 1 || result.budget * size > largestBudget)
      continue;
    result.budget *= size;
    sizes[loop] =
        Index::variable(firstTileVariable / 2 - int(loop), {1, result.budget});
    elastic.insert(elastic.begin(), loop);
    extents.insert(extents.begin(), root.extents[loop]);
    nominal.insert(nominal.begin(), size);
  }
  for (auto [loop, value] :
       llvm::zip_equal(elastic, elasticSizes(extents, nominal)))
    result.sizes.emplace_back(*sizes[loop].asVariable(), value);

  Box tile = wholeBox(root.extents), full = tile;
  for (unsigned loop : kernel.order) {
    const Index &size = sizes[loop];
    bool isReduction = loop >= root.parallelLoops;
    Index extent = root.extents[loop];
    if (isReduction && root.lastKey)
      extent =
          min(extent,
              max(footprint({{*root.lastKey}, {extent}}, tile)[0].end(), 1));
    // An empty reduction still stores its init.
    Index trips = max(ceilDiv(extent, size), isReduction);
    int variable = firstTileVariable - result.loops.size();
    Index offset = Index::counter(variable, trips) * size;
    Index rest = min(size, extent - offset);
    tile[loop] = {offset, isReduction       ? rest
                          : size == 1       ? 1
                          : size.constant() ? rest
                                            : assumeAtLeast(rest, 1)};
    full[loop] = {offset, size};
    result.loops.push_back({variable, isReduction});
    result.trips.push_back(trips);
  }
  result.plan = planFusion(result.described.nodes, tile, result.loops,
                           Sharing::BoundingTile);
  if (!elastic.empty())
    result.roomy = planRoomily(result.described.nodes, full, result.loops);
  return result;
}

std::optional<unsigned> splittableLoop(const Graph &graph, const Stage &root,
                                       const RegisterTile &tile) {
  std::optional<Reduction> reduction = matchReduction(root);
  const Tensor &result = graph.tensors[root.result];
  if (!reduction || reduction->running->type != result.element ||
      tile.reductionLoops.empty() ||
      (!tile.columnOperand && slidingLoad(root, reduction->term)))
    return std::nullopt;
  for (Expr node : nodesOf(root.stores[0].value))
    if (node->readsTensor() && node->id == result.overwrites)
      return std::nullopt;
  return tile.reductionLoops.front();
}

std::optional<SmallVector<int64_t>> valuesOf(const Index &index) {
  constexpr double maxPoints = 1 << 16;
  std::map<int, Bounds> variables;
  collectBounds(index, variables);
  double points = 1;
  std::map<int, int64_t> point;
  for (auto [id, bounds] : variables) {
    points *= double(bounds.high) - double(bounds.low) + 1;
    point[id] = bounds.low;
  }
  if (points > maxPoints)
    return std::nullopt;
  std::set<int64_t> values;
  for (bool more = true; more;) {
    values.insert(index.evaluate([&](int id) { return point[id]; }));
    more = false;
    for (auto &[id, value] : point) {
      more = ++value <= variables[id].high;
      if (more)
        break;
      value = variables[id].low;
    }
  }
  return SmallVector<int64_t>(values.begin(), values.end());
}

} // namespace tw
