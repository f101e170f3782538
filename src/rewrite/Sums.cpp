#include "rewrite/Sums.h"
#include "graph/Reduction.h"
#include "graph/Scan.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw {
namespace {

using namespace arith;

struct TermFinder {
  ExprPool &pool;
  Type type;
  /// Shared operands are followed each time, which could take for ever.
  int stepsLeft = 64;
  bool isReal = isa<FloatType>(type);
  Expr nothing = pool.number(type, -0.0);

  static bool isRunning(Expr expr) {
    return contains(expr, ExprNode::Accumulator);
  }

  Expr add(Expr a, Expr b) {
    return a == nothing ? b
           : isReal     ? pool.op<AddFOp>({a, b})
                        : pool.op<AddIOp>({a, b});
  }

  /// A product stays one.
  Expr negate(Expr expr) {
    if (!expr->is<MulFOp, MulIOp>())
      return isReal ? pool.op<NegFOp>(expr) : pool.op<SubIOp>({nothing, expr});
    ExprNode node = *expr;
    node.operands[1] = negate(node.operands[1]);
    return pool.intern(std::move(node));
  }

  /// The `term` in `update == running + term`, or null.
  Expr termOf(Expr update) {
    if (update->kind == ExprNode::Accumulator)
      return nothing;
    if (--stepsLeft < 0)
      return nullptr;
    ArrayRef<Expr> operands = update->operands;
    if (update->is<SelectOp>() && !isRunning(operands[0])) {
      Expr yes = termOf(operands[1]), no = termOf(operands[2]);
      return yes && no ? pool.op<SelectOp>({operands[0], yes, no}, type)
                       : nullptr;
    }
    if (llvm::count_if(operands, isRunning) != 1)
      return nullptr;
    Expr rest = nullptr, added = nullptr;
    if (update->is<AddFOp, AddIOp>())
      rest = operands[isRunning(operands[1])],
      added = operands[isRunning(operands[0])];
    else if (update->is<SubFOp, SubIOp>() && isRunning(operands[0]))
      rest = operands[0], added = negate(operands[1]);
    else if (update->is<math::FmaOp>() && isRunning(operands[2]))
      rest = operands[2], added = pool.op<MulFOp>(operands.take_front(2));
    Expr earlier = rest ? termOf(rest) : nullptr;
    return earlier ? add(earlier, added) : nullptr;
  }
};

} // namespace

void normaliseSums(Graph &graph) {
  for (Stage &stage : graph.stages) {
    if (stage.accumulators.size() != 1 || isScan(stage) ||
        matchReduction(stage))
      continue;
    Expr &update = stage.accumulators[0].update;
    TermFinder finder{graph.pool, update->type};
    if (Expr term = finder.termOf(update))
      update = finder.add(
          graph.pool.leaf(ExprNode::Accumulator, update->type, 0), term);
  }
}

void widenSums(Graph &graph) {
  ExprPool &pool = graph.pool;
  for (Stage &stage : graph.stages) {
    std::optional<Reduction> sum = matchReduction(stage);
    if (!sum || !sum->isFloatSum() || storageBytes(sum->running->type) != 2)
      continue;
    Type narrow = sum->running->type,
         wide = Float32Type::get(narrow.getContext());
    auto widen = [&](Expr value) { return pool.convertFloat(value, wide); };
    Expr running = pool.leaf(ExprNode::Accumulator, wide, 0);
    Expr term = sum->term->is<arith::MulFOp>()
                    ? pool.op<arith::MulFOp>({widen(sum->term->operands[0]),
                                              widen(sum->term->operands[1])})
                    : widen(sum->term);
    stage.accumulators[0] = {widen(stage.accumulators[0].init),
                             pool.op<arith::AddFOp>({running, term})};
    Expr &value = stage.stores[0].value;
    value =
        pool.replace(value, sum->running, pool.convertFloat(running, narrow));
  }
}

} // namespace tw
