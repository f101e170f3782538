#include "codegen/VectorMath.h"
#include "codegen/Arithmetic.h"
#include "codegen/math/Functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tw {
namespace {

using Unary = Real (*)(Real);

Unary unaryFormula(Expr node) {
  using namespace math;
  if (node->is<ExpOp>())
    return node->hint == ExprNode::NotPositive ? formula::expOfNonPositive
                                               : formula::exp;
  const std::pair<bool, Unary> table[] = {{node->is<Exp2Op>(), formula::exp2},
                                          {node->is<ExpM1Op>(), formula::expm1},
                                          {node->is<SinhOp>(), formula::sinh},
                                          {node->is<CoshOp>(), formula::cosh},
                                          {node->is<TanhOp>(), formula::tanh},
                                          {node->is<ErfOp>(), formula::erf},
                                          {node->is<ErfcOp>(), formula::erfc},
                                          {node->is<LogOp>(), formula::log},
                                          {node->is<Log2Op>(), formula::log2},
                                          {node->is<Log10Op>(), formula::log10},
                                          {node->is<Log1pOp>(), formula::log1p},
                                          {node->is<AsinhOp>(), formula::asinh},
                                          {node->is<AcoshOp>(), formula::acosh},
                                          {node->is<AtanhOp>(), formula::atanh},
                                          {node->is<CbrtOp>(), formula::cbrt},
                                          {node->is<SinOp>(), formula::sin},
                                          {node->is<CosOp>(), formula::cos},
                                          {node->is<TanOp>(), formula::tan},
                                          {node->is<AsinOp>(), formula::asin},
                                          {node->is<AcosOp>(), formula::acos},
                                          {node->is<AtanOp>(), formula::atan}};
  for (auto [matches, function] : table)
    if (matches)
      return function;
  return nullptr;
}

/// Such as `x * x * x` for a cube.
std::optional<Real> simplePower(Real x, Expr exponent) {
  if (exponent->kind != ExprNode::Constant)
    return std::nullopt;
  auto real = dyn_cast<FloatAttr>(exponent->value);
  double y = real ? real.getValueAsDouble()
                  : double(cast<IntegerAttr>(exponent->value).getInt());
  if (llvm::is_contained({0.25, 0.5, 0.75}, std::abs(y)) || y == 1.5) {
    // Unlike the square root, a power of -0 or of -infinity is not negative.
    Real root = select(x == -INFINITY, INFINITY, abs(sqrt(x)));
    Real power = y == 1.5              ? abs(x) * root
                 : std::abs(y) == 0.5  ? root
                 : std::abs(y) == 0.25 ? sqrt(root)
                                       : root * sqrt(root);
    return y > 0 ? power : 1 / power;
  }
  if (y == -1)
    return 1 / x;
  if (y != std::floor(y) || y < 1 || y > 4)
    return std::nullopt;
  Real power = x;
  for (int factors = 1; factors < y; ++factors)
    power = power * x;
  return power;
}

/// Squares and multiplies until every lane's exponent is used up.
Value emitIntegerPower(Emitter &e, Value base, Value exponent) {
  using namespace arith;
  Type type = base.getType(), element = getElementTypeOrSelf(type);
  auto number = [&](int64_t value) {
    return splat(e, type, IntegerAttr::get(element, value));
  };
  auto compare = [&](CmpIPredicate predicate, Value a, int64_t b) -> Value {
    return e.create<CmpIOp>(predicate, a, number(b));
  };
  // Under a negative exponent, only 1 and -1 do not vanish.
  Value isNegative = compare(CmpIPredicate::slt, exponent, 0);
  Value vanishes = e.create<AndIOp>(
      isNegative, compare(CmpIPredicate::ne, e.create<math::AbsIOp>(base), 1));
  Values start = {e.create<SelectOp>(vanishes, number(0), number(1)), base,
                  e.create<math::AbsIOp>(exponent)};
  auto loop = e.create<scf::WhileOp>(ValueRange(start).getTypes(), start,
                                     nullptr, nullptr);
  OpBuilder::InsertionGuard guard(e.builder);
  e.builder.setInsertionPointToStart(loop.getBeforeBody());
  e.create<scf::ConditionOp>(
      anyLane(e, compare(CmpIPredicate::ne, loop.getBeforeArguments()[2], 0)),
      loop.getBeforeArguments());
  e.builder.setInsertionPointToStart(loop.getAfterBody());
  Value power = loop.getAfterArguments()[0],
        square = loop.getAfterArguments()[1],
        rest = loop.getAfterArguments()[2];
  Value isOdd =
      compare(CmpIPredicate::ne, e.create<AndIOp>(rest, number(1)), 0);
  e.create<scf::YieldOp>(ValueRange{
      e.create<SelectOp>(isOdd, e.create<MulIOp>(power, square), power),
      e.create<MulIOp>(square, square), e.create<ShRUIOp>(rest, number(1))});
  return loop.getResult(0);
}

} // namespace

bool isLongFunction(Expr node) { return unaryFormula(node); }

Value emitMathFunction(Emitter &emitter, bool hasFma, Expr node,
                       ValueRange operands) {
  if (node->is<math::IPowIOp>() && !node->type.isInteger(1))
    return emitIntegerPower(emitter, operands[0], operands[1]);
  Type element = getElementTypeOrSelf(operands[0]);
  if (!element.isF32() && !element.isF64())
    return nullptr;
  FloatFormat format(emitter, operands[0].getType(), hasFma);
  Real x(format, operands[0]);
  if (Unary function = unaryFormula(node))
    return function(x).value;
  if (node->is<math::PowFOp, math::FPowIOp>())
    if (std::optional<Real> power = simplePower(x, node->operands[1]))
      return power->value;
  if (node->is<math::FPowIOp>())
    return formula::powOfInteger(x, operands[1]).value;
  if (node->is<math::PowFOp>())
    return formula::pow(x, {format, operands[1]}).value;
  if (node->is<math::Atan2Op>())
    return formula::atan2(x, {format, operands[1]}).value;
  if (node->is<arith::RemFOp>() && hasFma)
    return formula::fmod(x, {format, operands[1]}).value;
  return nullptr;
}

} // namespace tw
