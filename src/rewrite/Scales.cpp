#include "rewrite/Scales.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "rewrite/Constants.h"
#include "rewrite/KnownValues.h"

namespace tw {
namespace {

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
  if (!graph.isKnown(weights) || narrowCore(graph, stage, weights) != weights)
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
  // A plain number costs one multiplication, and may be extreme. Weights times
  // a huge scale could overflow where the source does not.
  constexpr double largestScale = 0x1p24;
  if (!affine.scale || !graph.isKnown(affine.scale) ||
      !(largestMagnitude(graph, before, stage, affine.scale) <= largestScale))
    return;

  Expr scale = materialize(graph, stage, affine.scale,
                           loopsUsed(stage, affine.scale), "scale", before);
  Accumulator &sum = stage.accumulators[0];
  sum.init = pool.op<arith::MulFOp>({sum.init, scale});
  if (affine.shift)
    sum.init = pool.op<arith::AddFOp>({sum.init, affine.shift});
  contraction->factors[side] = pool.op<arith::MulFOp>({weights, scale});
  sum.update = pool.op<arith::AddFOp>(
      {running, pool.op<arith::MulFOp>(contraction->factors)});
  value = pool.replace(value, affine.node, running);
}

} // namespace

void foldScalesIntoWeights(Graph &graph) {
  graph.expandStages([&](Stage &stage, std::vector<Stage> &before) {
    if (!graph.tensors[stage.result].isKnown())
      foldScale(graph, stage, before);
  });
}

} // namespace tw
