#include "graph/Reduction.h"
#include "graph/Scan.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tw {
namespace {

TypedAttr identityOf(Expr combine) {
  using namespace arith;
  Type type = combine->type;
  if (combine->is<AddFOp>())
    return FloatAttr::get(type, -0.0);
  if (combine->is<MulFOp>())
    return FloatAttr::get(type, 1);
  if (combine->is<MaximumFOp, MinimumFOp>())
    return FloatAttr::get(type,
                          combine->is<MaximumFOp>() ? -INFINITY : INFINITY);
  if (combine->is<MaxNumFOp, MinNumFOp>())
    return FloatAttr::get(type, NAN);
  if (!type.isIntOrIndex())
    return nullptr;
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  if (combine->is<AddIOp, OrIOp, XOrIOp, MaxUIOp>())
    return IntegerAttr::get(type, APInt::getZero(bits));
  if (combine->is<MulIOp>())
    return IntegerAttr::get(type, APInt(bits, 1));
  if (combine->is<AndIOp, MinUIOp>())
    return IntegerAttr::get(type, APInt::getAllOnes(bits));
  if (combine->is<MaxSIOp>())
    return IntegerAttr::get(type, APInt::getSignedMinValue(bits));
  if (combine->is<MinSIOp>())
    return IntegerAttr::get(type, APInt::getSignedMaxValue(bits));
  return nullptr;
}

/// The `Dot` in a term that is one, or is `(float(dot) + excess) * scale`.
Expr dotIn(Expr term) {
  if (term->is<arith::MulFOp>()) {
    term = term->operands[0];
    term = term->is<arith::AddFOp>() ? term->operands[0] : term;
    term = term->is<arith::SIToFPOp>() ? term->operands[0] : term;
  }
  return term->kind == ExprNode::Dot ? term : nullptr;
}

} // namespace

bool Reduction::isFloatSum() const { return combine->is<arith::AddFOp>(); }

std::optional<Reduction> matchReduction(const Stage &stage) {
  return isScan(stage) ? std::nullopt : matchCombination(stage);
}

std::optional<Reduction> matchCombination(const Stage &stage) {
  if (stage.accumulators.size() != 1)
    return std::nullopt;
  Expr combine = stage.accumulators[0].update;
  TypedAttr identity = identityOf(combine);
  if (!identity)
    return std::nullopt;
  Expr running = combine->operands[0], term = combine->operands[1];
  if (running->kind != ExprNode::Accumulator)
    std::swap(running, term);
  if (running->kind != ExprNode::Accumulator ||
      contains(term, ExprNode::Accumulator))
    return std::nullopt;
  return Reduction{running, combine, term, identity};
}

std::optional<Contraction> matchContraction(const Stage &stage) {
  std::optional<Reduction> sum = matchReduction(stage);
  if (!sum || !sum->combine->is<arith::AddFOp, arith::AddIOp>() ||
      !(sum->term->is<arith::MulFOp, arith::MulIOp>() ||
        sum->term->kind == ExprNode::Dot))
    return std::nullopt;
  Expr product = dotIn(sum->term) ? dotIn(sum->term) : sum->term;
  Contraction contraction{{product->operands[0], product->operands[1]}};
  for (int side : {0, 1}) {
    if (!contains(contraction.factors[side], ExprNode::Load))
      return std::nullopt;
    SmallVector<unsigned> other =
        loopsUsed(stage, contraction.factors[1 - side]);
    for (unsigned loop : loopsUsed(stage, contraction.factors[side]))
      if (loop < stage.parallelLoops && !llvm::is_contained(other, loop))
        contraction.ownLoops[side].push_back(loop);
  }
  return contraction;
}

Expr groupScaleOf(const Stage &stage) {
  if (Expr dot = dotOf(stage))
    return dot == matchReduction(stage)->term
               ? nullptr
               : matchReduction(stage)->term->operands[1];
  if (std::optional<Contraction> contraction = matchContraction(stage))
    for (Expr factor : contraction->factors)
      if (factor->is<arith::MulFOp>() &&
          llvm::any_of(nodesOf(factor->operands[0]), [](Expr node) {
            return node->is<arith::SIToFPOp, arith::UIToFPOp>();
          }))
        if (SmallVector<unsigned> loops = loopsUsed(stage, factor->operands[1]);
            !loops.empty() && loops.back() >= stage.parallelLoops &&
            loops.back() + 1 < stage.extents.size())
          return factor->operands[1];
  return nullptr;
}

Expr dotOf(const Stage &stage) {
  std::optional<Reduction> sum = matchReduction(stage);
  return sum ? dotIn(sum->term) : nullptr;
}

/// `32 * head + k` mixes both kinds of loop too, but one step of the first
/// passes all that the second reaches.
bool slides(const Stage &stage, const Index &index) {
  struct Motion {
    double step = INFINITY, reach = 0;
  } parallel, reduced;
  for (const Index::Term &term : index.terms()) {
    Index part = Index::of(term);
    int last = -1;
    part.forEachVariable([&](int id) { last = std::max(last, id); });
    if (last < 0 || term.atoms.size() > 1)
      continue;
    Motion &motion = last < int(stage.parallelLoops) ? parallel : reduced;
    motion.step = std::min(motion.step, std::abs(double(term.coefficient)));
    motion.reach += double(part.bounds().high) - double(part.bounds().low);
  }
  return parallel.step <= reduced.reach && reduced.step <= parallel.reach;
}

Expr slidingLoad(const Stage &stage, Expr expr) {
  for (Expr node : nodesOf(expr))
    if (node->kind == ExprNode::Load &&
        llvm::any_of(node->indices,
                     [&](const Index &index) { return slides(stage, index); }))
      return node;
  return nullptr;
}

} // namespace tw
