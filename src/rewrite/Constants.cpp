#include "rewrite/Constants.h"
#include "analysis/Constness.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tw {
namespace {

bool isWorthFolding(const Graph &graph, ArrayRef<Expr> roots, double elements) {
  double read = 0;
  for (Expr node : nodesOf(roots))
    if (node->readsTensor())
      read += graph.typicalVolume(graph.tensors[node->id].shape);
  return isWorthStoring(elements, read);
}

void hoistKnown(Graph &graph, Stage &stage, std::vector<Stage> &before) {
  // Only the largest known parts: those that something unknown uses.
  SmallVector<Expr> roots = stage.roots(), candidates = roots;
  for (Expr node : nodesOf(roots))
    if (!graph.isKnown(node))
      llvm::append_range(candidates, node->operands);
  DenseMap<Expr, Expr> hoisted;
  for (size_t next = 0; next < candidates.size(); ++next) {
    Expr candidate = candidates[next];
    if (candidate->kind != ExprNode::Op || hoisted.count(candidate) ||
        !graph.isKnown(candidate))
      continue;
    if (narrowCore(graph, stage, candidate) != candidate) {
      llvm::append_range(candidates, candidate->operands);
      continue;
    }
    SmallVector<unsigned> loops = loopsUsed(stage, candidate);
    SmallVector<Index> extents = llvm::map_to_vector(
        loops, [&](unsigned loop) { return stage.extents[loop]; });
    if (isStatic(extents) &&
        isWorthFolding(graph, candidate, graph.typicalVolume(extents)))
      hoisted[candidate] =
          materialize(graph, stage, candidate, loops, "constant", before);
  }
  if (!hoisted.empty())
    graph.rewrite(stage,
                  [&](Expr old, ExprNode &) { return hoisted.lookup(old); });
}

} // namespace

Expr narrowCore(const Graph &graph, const Stage &stage, Expr expr) {
  using namespace arith;
  // Fewer elements than this take no room to speak of, and a longer way would
  // cost more than the bytes save.
  constexpr double fewElements = 1024;
  constexpr int mostSteps = 5;
  SmallVector<unsigned> loops = loopsUsed(stage, expr);
  double elements = 1;
  for (unsigned loop : loops)
    elements *= graph.typical(stage.extents[loop]);
  Expr core = expr, part = expr;
  for (int step = 0; elements > fewElements && step < mostSteps &&
                     part->is<ExtFOp, ExtSIOp, ExtUIOp, SIToFPOp, UIToFPOp,
                              AddIOp, SubIOp, AddFOp, SubFOp, MulFOp>();
       ++step) {
    auto large = llvm::filter_to_vector(part->operands, [&](Expr operand) {
      return loopsUsed(stage, operand) == loops;
    });
    if (large.size() != 1)
      break;
    part = large.front();
    if (storageBytes(part->type) < storageBytes(core->type))
      core = part;
  }
  return core;
}

bool isChosenByCall(const Index &index) {
  bool usesLoop = false;
  index.forEachVariable([&](int id) { usesLoop |= id >= 0; });
  return !usesLoop && !index.constant();
}

bool isKnownSlice(const Graph &graph, Expr expr) {
  if (expr->kind != ExprNode::Load || expr->isGuarded() ||
      !graph.tensors[expr->id].isKnown())
    return false;
  return llvm::all_of(expr->indices, [](const Index &index) {
    bool usesSymbol = false;
    index.forEachVariable([&](int id) { usesSymbol |= id < 0; });
    return !usesSymbol || isChosenByCall(index);
  });
}

Expr materialize(Graph &graph, const Stage &owner, Expr expr,
                 ArrayRef<unsigned> loops, StringRef role,
                 std::vector<Stage> &stages) {
  SmallVector<Index> shape, indices;
  for (unsigned loop : loops) {
    shape.push_back(owner.extents[loop]);
    indices.push_back(owner.loop(loop));
  }
  // Where the call picks one of a stack of weights, all are made beforehand.
  SmallVector<unsigned> picked;
  if (isStatic(shape) && isKnownSlice(graph, expr))
    for (auto [dimension, index] : llvm::enumerate(expr->indices))
      if (isChosenByCall(index)) {
        shape.insert(shape.begin() + picked.size(),
                     graph.tensors[expr->id].shape[dimension]);
        indices.insert(indices.begin() + picked.size(), index);
        picked.push_back(dimension);
      }
  stages.push_back(
      graph.makeHelper(owner, role, shape, [&](ArrayRef<Index> at) {
        SmallVector<Index> point(owner.extents.size());
        for (auto [loop, index] :
             llvm::zip_equal(loops, at.drop_front(picked.size())))
          point[loop] = index;
        ExprNode value = *graph.pool.atLoops(expr, point);
        for (auto [dimension, index] : llvm::zip_first(picked, at))
          value.indices[dimension] = index;
        return graph.pool.intern(std::move(value));
      }));
  return graph.load(stages.back().result, indices);
}

Expr reduceApart(Graph &graph, const Stage &owner, unsigned first,
                 ArrayRef<Accumulator> accumulators, Expr value, StringRef role,
                 std::vector<Stage> &stages) {
  Expr update = accumulators.front().update;
  SmallVector<unsigned> loops = loopsUsed(owner, update);
  llvm::erase_if(loops, [&](unsigned loop) { return loop >= first; });
  SmallVector<Index> shape, indices, at(owner.extents.size());
  for (unsigned loop : loops)
    shape.push_back(owner.extents[loop]), indices.push_back(owner.loop(loop));
  Stage stage = graph.makeHelper(owner, role, shape,
                                 [&](ArrayRef<Index>) { return value; });
  llvm::append_range(loops, llvm::seq<unsigned>(first, at.size()));
  llvm::append_range(stage.extents, ArrayRef(owner.extents).drop_front(first));
  for (auto [position, loop] : llvm::enumerate(loops))
    at[loop] = stage.loop(position);
  for (const Accumulator &each : accumulators)
    stage.accumulators.push_back(
        {each.init, graph.pool.atLoops(each.update, at)});
  if (graph.readsOnlyKnown(stage.roots()) && isStatic(stage.extents))
    graph.tensors[stage.result].role = Tensor::Folded;
  return graph.load(stages.emplace_back(std::move(stage)).result, indices);
}

void markKnownStages(Graph &graph) {
  for (const Stage &stage : graph.stages) {
    Tensor &result = graph.tensors[stage.result];
    SmallVector<Expr> roots = stage.roots();
    if (result.role == Tensor::Temporary && isStatic(stage.extents) &&
        graph.readsOnlyKnown(roots) && contains(roots, ExprNode::Load) &&
        (stage.storesWindow() ||
         isWorthFolding(graph, roots, graph.typicalVolume(result.shape))))
      result.role = Tensor::Folded;
  }
}

void shareKnownTensors(Graph &graph) {
  DenseMap<TensorId, TensorId> twins;
  DenseMap<Expr, SmallVector<const Stage *>> byValue;
  for (Stage &stage : graph.stages) {
    if (llvm::any_of(stage.tensorsRead(),
                     [&](TensorId id) { return twins.contains(id); }))
      graph.rewrite(stage, [&](Expr, ExprNode &node) -> Expr {
        if (node.readsTensor())
          node.id = twins.lookup_or(node.id, node.id);
        return nullptr;
      });
    const Tensor &result = graph.tensors[stage.result];
    if (result.role != Tensor::Folded)
      continue;
    SmallVector<const Stage *> &alike = byValue[stage.stores[0].value];
    auto *twin = llvm::find_if(alike, [&](const Stage *other) {
      const Tensor &kept = graph.tensors[other->result];
      return other->extents == stage.extents &&
             other->roots() == stage.roots() && kept.shape == result.shape &&
             kept.layout == result.layout &&
             llvm::equal(other->stores, stage.stores,
                         [](const Store &a, const Store &b) {
                           return a.indices == b.indices;
                         });
    });
    if (twin == alike.end())
      alike.push_back(&stage);
    else
      twins[stage.result] = (*twin)->result;
  }
  llvm::erase_if(graph.stages, [&](const Stage &stage) {
    return twins.contains(stage.result);
  });
}

void hoistKnownExpressions(Graph &graph) {
  graph.expandStages([&](Stage &stage, std::vector<Stage> &before) {
    if (!graph.tensors[stage.result].isKnown())
      hoistKnown(graph, stage, before);
  });
}

} // namespace tw
