#include "rewrite/Softmax.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw {
namespace {

/// Whether `peak`, a load of the result of `maximum`, covers the element `x`.
bool isPeakOf(Graph &graph, const Stage &stage, Expr x, Expr peak,
              const Stage &maximum) {
  std::optional<Reduction> reduction = matchReduction(maximum);
  if (x->kind != ExprNode::Load || peak->isGuarded() || !reduction ||
      !reduction->combine->is<arith::MaximumFOp, arith::MaxNumFOp>() ||
      maximum.stores[0].value != reduction->running ||
      maximum.extents.size() != maximum.parallelLoops + 1)
    return false;
  return llvm::any_of(llvm::seq(stage.extents.size()), [&](unsigned loop) {
    SmallVector<Index, 4> point = peak->indices;
    point.push_back(stage.loop(loop));
    return stage.extents[loop] == maximum.extents.back() &&
           graph.pool.atLoops(reduction->term, point) == x;
  });
}

} // namespace

void markShiftedExponentials(Graph &graph) {
  auto readers = graph.readers();
  DenseMap<TensorId, Stage *> producers;
  for (Stage &stage : graph.stages) {
    graph.rewrite(stage, [&](Expr old, ExprNode &node) -> Expr {
      if (!node.is<math::ExpOp>() || !node.operands[0]->is<arith::SubFOp>())
        return nullptr;
      Expr x = node.operands[0]->operands[0],
           peak = node.operands[0]->operands[1];
      Stage *maximum =
          peak->kind == ExprNode::Load ? producers.lookup(peak->id) : nullptr;
      if (!maximum || !isPeakOf(graph, stage, x, peak, *maximum))
        return nullptr;
      node.hint = ExprNode::NotPositive;
      if (readers[peak->id].size() == 1 &&
          graph.tensors[peak->id].role == Tensor::Temporary &&
          stage.roots() == SmallVector<Expr>{old}) {
        ExprNode combine = *maximum->accumulators[0].update;
        combine.hint = ExprNode::EitherZero;
        maximum->accumulators[0].update = graph.pool.intern(std::move(combine));
      }
      return nullptr;
    });
    producers[stage.result] = &stage;
  }
}

void multiplyByReciprocals(Graph &graph) {
  using namespace arith;
  ExprPool &pool = graph.pool;
  DenseSet<TensorId> exponentials;
  for (Stage &stage : graph.stages) {
    graph.rewrite(stage, [&](Expr, ExprNode &node) -> Expr {
      if (!node.is<DivFOp>() || storageBytes(node.type) < 4)
        return nullptr;
      Expr above = node.operands[0], below = node.operands[1];
      if (!(above->is<math::ExpOp>() || (above->kind == ExprNode::Load &&
                                         exponentials.contains(above->id))) ||
          loopsUsed(stage, below).size() >= loopsUsed(stage, above).size())
        return nullptr;
      // The reciprocal of a subnormal number would overflow.
      auto number = [&](double value) { return pool.number(node.type, value); };
      Type i1 = IntegerType::get(node.type.getContext(), 1);
      Expr isSafe =
          pool.op<math::IsFiniteOp>(pool.op<DivFOp>({number(1), below}), i1);
      Expr scale =
          pool.op<SelectOp>({isSafe, number(1), number(0x1p60)}, node.type);
      Expr reciprocal =
          pool.op<DivFOp>({number(1), pool.op<MulFOp>({below, scale})});
      return pool.op<MulFOp>({pool.op<MulFOp>({above, reciprocal}), scale});
    });
    if (stage.stores[0].value->is<math::ExpOp>())
      exponentials.insert(stage.result);
  }
}

} // namespace tw
