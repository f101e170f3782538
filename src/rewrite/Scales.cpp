#include "rewrite/Scales.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "rewrite/Constants.h"
#include "rewrite/KnownValues.h"
#include "llvm/Support/Endian.h"
#include <bit>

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

/// The longest such chain in `value` that starts at `first`.
Affine longestChain(ExprPool &pool, Expr value, Expr first,
                    function_ref<bool(Expr)> isAbsorbable) {
  Affine affine{first};
  for (SmallVector<Expr> nodes = nodesOf(value);;) {
    auto users = llvm::filter_to_vector(nodes, [&](Expr node) {
      return llvm::is_contained(node->operands, affine.node);
    });
    std::optional<Affine> wider =
        users.size() == 1 ? extend(pool, affine, users[0], isAbsorbable)
                          : std::nullopt;
    if (!wider)
      return affine;
    affine = *wider;
  }
}

/// Whether no weight overflows for the scale, nor the largest fades away, where
/// the source's results would be in range.
bool scalesSafely(const KnownValues &known, Expr weights, Expr scale) {
  constexpr double widest = 0x1p24, extreme = 0x1p64;
  double factor = known.largestMagnitude(scale), largest = 0;
  if (!(factor <= widest && factor >= 1 / widest))
    return false;
  if (const Tensor *source = weights->kind == ExprNode::Load
                                 ? &known.graph.tensors[weights->id]
                                 : nullptr;
      source && source->role == Tensor::Constant && source->element.isF32()) {
    // The bits order magnitudes too, many times faster.
    uint32_t bits = 0;
    for (size_t byte = 0; byte < source->data.size(); byte += 4)
      bits = std::max(bits, llvm::support::endian::read32le(&source->data[byte])
                                << 1);
    largest = std::bit_cast<float>(bits >> 1);
  } else {
    largest = known.largestMagnitude(weights);
  }
  return largest <= extreme && largest >= 1 / extreme;
}

/// Scales, a bias and the division that quantises become one multiply-add.
void foldRequantisation(Graph &graph, const KnownValues &known, Stage &stage) {
  Expr &value = stage.stores[0].value;
  SmallVector<Expr> nodes = nodesOf(value);
  auto *real = llvm::find_if(nodes, [](Expr node) {
    return node->is<arith::SIToFPOp>() &&
           node->operands[0]->kind == ExprNode::Accumulator;
  });
  if (real == nodes.end())
    return;
  Affine affine = longestChain(graph.pool, value, *real, [&](Expr expr) {
    return graph.readsOnlyKnown(expr) && !contains(expr, ExprNode::Accumulator);
  });
  if (!affine.node->is<arith::DivFOp>() ||
      !std::isfinite(known.largestMagnitude(affine.scale)) ||
      (affine.shift && !std::isfinite(known.largestMagnitude(affine.shift))))
    return;
  Expr folded = graph.pool.op<arith::MulFOp>({*real, affine.scale});
  if (affine.shift)
    folded = graph.pool.op<arith::AddFOp>({folded, affine.shift});
  value = graph.pool.replace(value, affine.node, folded);
}

void foldScale(Graph &graph, Stage &stage, std::vector<Stage> &before) {
  std::optional<Contraction> contraction = matchContraction(stage);
  if (!contraction)
    return;
  KnownValues known{graph, before, stage};
  if (!isa<FloatType>(contraction->factors[0]->type))
    return foldRequantisation(graph, known, stage);
  int side = graph.isKnown(contraction->factors[1]);
  Expr weights = contraction->factors[side];
  if (!graph.isKnown(weights) || narrowCore(graph, stage, weights) != weights)
    return;
  SmallVector<unsigned> weightLoops = loopsUsed(stage, weights);
  ExprPool &pool = graph.pool;
  Expr &value = stage.stores[0].value;
  Expr running = matchReduction(stage)->running;
  Affine affine = longestChain(pool, value, running, [&](Expr expr) {
    return (expr->kind == ExprNode::Constant || graph.isKnown(expr)) &&
           llvm::includes(weightLoops, loopsUsed(stage, expr));
  });
  // A plain number costs only one multiplication.
  if (!affine.scale || !graph.isKnown(affine.scale) ||
      !scalesSafely(known, weights, affine.scale))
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
