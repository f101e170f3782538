#include "rewrite/Constants.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw {
namespace {

/// Whether storing `elements` results of `roots` keeps the library's size near
/// that of the constants that they come from.
bool isWorthStoring(const Graph &graph, ArrayRef<Expr> roots, double elements) {
  double read = 0;
  for (Expr node : nodesOf(roots))
    if (node->readsTensor())
      read += graph.typicalVolume(graph.tensors[node->id].shape);
  return elements <= 2 * read + 1024;
}

/// `node == scale * accumulator + shift`. Null stands for 1 and for 0.
struct Affine {
  Expr node, scale = nullptr, shift = nullptr;
};

/// Extends `inner` over `user`, if that adds or scales by a constant that the
/// weights can absorb.
std::optional<Affine> extend(ExprPool &pool, Affine inner, Expr user,
                             function_ref<bool(Expr)> isAbsorbable) {
  using namespace arith;
  if (!user->is<AddFOp, SubFOp, MulFOp, DivFOp>())
    return std::nullopt;
  bool isLeft = user->operands[0] == inner.node;
  Expr other = user->operands[isLeft ? 1 : 0];
  if (!isAbsorbable(other) || (!isLeft && user->is<SubFOp, DivFOp>()))
    return std::nullopt;
  auto apply = [&](Expr part, double absent) {
    ExprNode node = *user;
    node.operands = {part ? part : pool.number(user->type, absent), other};
    return pool.intern(std::move(node));
  };
  if (user->is<AddFOp, SubFOp>())
    return Affine{user, inner.scale, apply(inner.shift, 0)};
  return Affine{user, apply(inner.scale, 1),
                inner.shift ? apply(inner.shift, 0) : nullptr};
}

void foldScale(Graph &graph, Stage &stage, std::vector<Stage> &before) {
  std::optional<Contraction> contraction = matchContraction(stage);
  if (!contraction || !isa<FloatType>(contraction->factors[0]->type))
    return;
  int side = graph.isKnown(contraction->factors[1]);
  Expr weights = contraction->factors[side];
  if (!graph.isKnown(weights))
    return;
  SmallVector<unsigned> weightLoops = loopsUsed(stage, weights);
  auto isAbsorbable = [&](Expr expr) {
    return (expr->kind == ExprNode::Constant || graph.isKnown(expr)) &&
           llvm::all_of(loopsUsed(stage, expr), [&](unsigned loop) {
             return llvm::is_contained(weightLoops, loop);
           });
  };

  ExprPool &pool = graph.pool;
  Expr &value = stage.stores[0].value;
  Expr running = matchReduction(stage)->running;
  Affine affine{running};
  for (SmallVector<Expr> nodes = nodesOf(value);;) {
    auto users = llvm::filter_to_vector(nodes, [&](Expr node) {
      return llvm::is_contained(node->operands, affine.node);
    });
    std::optional<Affine> wider =
        users.size() == 1 ? extend(pool, affine, users[0], isAbsorbable)
                          : std::nullopt;
    if (!wider)
      break;
    affine = *wider;
  }
  // A plain number costs one multiplication, and may be extreme.
  if (!affine.scale || !graph.isKnown(affine.scale))
    return;

  Expr scale = materialize(graph, stage, affine.scale,
                           loopsUsed(stage, affine.scale), "scale", before);
  // Weights times an infinity would sum to NaN where the source has infinity.
  Expr &stored = before.back().stores[0].value;
  Type i1 = IntegerType::get(scale->type.getContext(), 1);
  stored = pool.intern({ExprNode::Checked,
                        scale->type,
                        0,
                        StringAttr::get(i1.getContext(), nonFiniteScaleMessage),
                        std::nullopt,
                        {},
                        {pool.op<math::IsFiniteOp>(stored, i1), stored}});

  Accumulator &sum = stage.accumulators[0];
  sum.init = pool.op<arith::MulFOp>({sum.init, scale});
  if (affine.shift)
    sum.init = pool.op<arith::AddFOp>({sum.init, affine.shift});
  contraction->factors[side] = pool.op<arith::MulFOp>({weights, scale});
  sum.update = pool.op<arith::AddFOp>(
      {running, pool.op<arith::MulFOp>(contraction->factors)});
  value = pool.replace(value, affine.node, running);
}

void hoistKnown(Graph &graph, Stage &stage, std::vector<Stage> &before) {
  // Only the largest known parts: those that something unknown uses.
  SmallVector<Expr> roots = stage.roots(), candidates = roots;
  for (Expr node : nodesOf(roots))
    if (!graph.isKnown(node))
      llvm::append_range(candidates, node->operands);
  DenseMap<Expr, Expr> hoisted;
  for (Expr candidate : candidates) {
    if (candidate->kind != ExprNode::Op || hoisted.count(candidate) ||
        !graph.isKnown(candidate))
      continue;
    SmallVector<unsigned> loops = loopsUsed(stage, candidate);
    SmallVector<Index> extents = llvm::map_to_vector(
        loops, [&](unsigned loop) { return stage.extents[loop]; });
    if (isStatic(extents) &&
        isWorthStoring(graph, candidate, graph.typicalVolume(extents)))
      hoisted[candidate] =
          materialize(graph, stage, candidate, loops, "constant", before);
  }
  if (!hoisted.empty())
    graph.rewrite(stage,
                  [&](Expr old, ExprNode &) { return hoisted.lookup(old); });
}

} // namespace

Expr materialize(Graph &graph, const Stage &owner, Expr expr,
                 ArrayRef<unsigned> loops, StringRef role,
                 std::vector<Stage> &stages) {
  SmallVector<Index> shape, indices;
  for (unsigned loop : loops) {
    shape.push_back(owner.extents[loop]);
    indices.push_back(owner.loop(loop));
  }
  stages.push_back(
      graph.makeHelper(owner, role, shape, [&](ArrayRef<Index> at) {
        SmallVector<Index> point(owner.extents.size());
        for (auto [loop, index] : llvm::zip_equal(loops, at))
          point[loop] = index;
        return graph.pool.atLoops(expr, point);
      }));
  return graph.load(stages.back().result, indices);
}

void markKnownStages(Graph &graph) {
  for (const Stage &stage : graph.stages) {
    Tensor &result = graph.tensors[stage.result];
    SmallVector<Expr> roots = stage.roots();
    if (result.role == Tensor::Temporary && isStatic(stage.extents) &&
        graph.readsOnlyKnown(roots) && contains(roots, ExprNode::Load) &&
        isWorthStoring(graph, roots, graph.typicalVolume(result.shape)))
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

void foldScalesIntoWeights(Graph &graph) {
  graph.expandStages([&](Stage &stage, std::vector<Stage> &before) {
    if (!graph.tensors[stage.result].isKnown())
      foldScale(graph, stage, before);
  });
}

void hoistKnownExpressions(Graph &graph) {
  graph.expandStages([&](Stage &stage, std::vector<Stage> &before) {
    if (!graph.tensors[stage.result].isKnown())
      hoistKnown(graph, stage, before);
  });
}

} // namespace tw
