#include "interpreter/Arithmetic.h"
#include "interpreter/OpTable.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"
#include <cmath>

namespace tw::interpreter {
namespace {

using Op = OpTable::Op;
using In = OpTable::In;

double maximum(double a, double b) {
  if (std::isnan(a) || std::isnan(b))
    return NAN;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

bool isExact(Op op, In a) { return op.in.round(a.real()) == a.real(); }

/// What f32 arithmetic may have lost. A sum's error follows its terms, which
/// may be larger than it is.
double lostIn(double value, double leastSize) {
  return std::isfinite(value) ? 1e-4 * std::max(std::abs(value), leastSize) : 0;
}

/// For a value that is about to be rounded to an integer.
double leaning(Op op, In a) {
  if (!op.lean || isExact(op, a))
    return a.real();
  // However large it is, few values may count as close.
  return a.real() + op.lean * std::min(lostIn(a.real(), 16), 0.02);
}

template <typename Kind, typename Function>
void toWhole(OpTable &table, Function) {
  table.general<Kind>(
      [](Op op, In a) { return Scalar::ofReal(Function()(leaning(op, a))); });
}

void floatOps(OpTable &table) {
  using namespace arith;
  using namespace math;
  table.real<AddFOp>([](double a, double b) { return a + b; });
  table.real<SubFOp>([](double a, double b) { return a - b; });
  table.real<MulFOp>([](double a, double b) { return a * b; });
  table.real<DivFOp>([](double a, double b) { return a / b; });
  table.real<RemFOp>([](double a, double b) { return std::fmod(a, b); });
  table.real<NegFOp>([](double a) { return -a; });
  table.real<MaximumFOp>([](double a, double b) { return maximum(a, b); });
  table.real<MinimumFOp>([](double a, double b) { return -maximum(-a, -b); });
  table.real<MaxNumFOp>([](double a, double b) { return std::fmax(a, b); });
  table.real<MinNumFOp>([](double a, double b) { return std::fmin(a, b); });
  table.real<FmaOp>(
      [](double a, double b, double c) { return std::fma(a, b, c); });
  table.real<vector::FMAOp>(
      [](double a, double b, double c) { return std::fma(a, b, c); });
  table.real<ClampFOp>([](double a, double low, double high) {
    return maximum(-maximum(-a, -high), low);
  });
  table.real<CopySignOp>(
      [](double a, double b) { return std::copysign(a, b); });
  table.real<PowFOp>([](double a, double b) { return std::pow(a, b); });
  table.real<Atan2Op>([](double a, double b) { return std::atan2(a, b); });
  table.real<AbsFOp>([](double a) { return std::abs(a); });
  toWhole<CeilOp>(table, [](double a) { return std::ceil(a); });
  toWhole<FloorOp>(table, [](double a) { return std::floor(a); });
  toWhole<RoundOp>(table, [](double a) { return std::round(a); });
  toWhole<RoundEvenOp>(table, [](double a) { return std::nearbyint(a); });
  toWhole<TruncOp>(table, [](double a) { return std::trunc(a); });
  table.real<SqrtOp>([](double a) { return std::sqrt(a); });
  table.real<RsqrtOp>([](double a) { return 1 / std::sqrt(a); });
  table.real<CbrtOp>([](double a) { return std::cbrt(a); });
  table.real<ExpOp>([](double a) { return std::exp(a); });
  table.real<Exp2Op>([](double a) { return std::exp2(a); });
  table.real<ExpM1Op>([](double a) { return std::expm1(a); });
  table.real<LogOp>([](double a) { return std::log(a); });
  table.real<Log2Op>([](double a) { return std::log2(a); });
  table.real<Log10Op>([](double a) { return std::log10(a); });
  table.real<Log1pOp>([](double a) { return std::log1p(a); });
  table.real<ErfOp>([](double a) { return std::erf(a); });
  table.real<ErfcOp>([](double a) { return std::erfc(a); });
  table.real<SinOp>([](double a) { return std::sin(a); });
  table.real<CosOp>([](double a) { return std::cos(a); });
  table.real<TanOp>([](double a) { return std::tan(a); });
  table.real<AsinOp>([](double a) { return std::asin(a); });
  table.real<AcosOp>([](double a) { return std::acos(a); });
  table.real<AtanOp>([](double a) { return std::atan(a); });
  table.real<SinhOp>([](double a) { return std::sinh(a); });
  table.real<CoshOp>([](double a) { return std::cosh(a); });
  table.real<TanhOp>([](double a) { return std::tanh(a); });
  table.real<AsinhOp>([](double a) { return std::asinh(a); });
  table.real<AcoshOp>([](double a) { return std::acosh(a); });
  table.real<AtanhOp>([](double a) { return std::atanh(a); });
  table.general<SincosOp>([](Op op, In a) {
    return Scalar::ofReal(op.rounding.round(op.variant ? std::cos(a.real())
                                                       : std::sin(a.real())));
  });
  table.general<FPowIOp>([](Op op, In a, In b) {
    // A double does not hold a large exponent's last bit.
    double size = std::pow(std::abs(a.real()), Format::toReal(b));
    bool isOdd = b.boxed<APInt>() ? (*b.boxed<APInt>())[0] : b.bits & 1;
    return Scalar::ofReal(
        op.rounding.round(isOdd ? std::copysign(size, a.real()) : size));
  });
}

void tests(OpTable &table) {
  table.general<arith::SelectOp>(
      [](Op, In a, In b, In c) { return a.bits ? b : c; });
  table.general<arith::CmpFOp>([](Op op, In a, In b) {
    // Equal values are mostly copies of one, and so stay equal.
    bool leans =
        op.lean && a.bits != b.bits && !(isExact(op, a) && isExact(op, b));
    double left = leans ? a.real() + op.lean * lostIn(a.real(), 0.1) : a.real();
    return Scalar::ofFlag(arith::applyCmpPredicate(
        arith::CmpFPredicate(op.variant), APFloat(left), APFloat(b.real())));
  });
  table.general<math::IsNaNOp>(
      [](Op, In a) { return Scalar::ofFlag(std::isnan(a.real())); });
  table.general<math::IsInfOp>(
      [](Op, In a) { return Scalar::ofFlag(std::isinf(a.real())); });
  table.general<math::IsFiniteOp>(
      [](Op, In a) { return Scalar::ofFlag(std::isfinite(a.real())); });
  table.general<math::IsNormalOp>([](Op op, In a) {
    return Scalar::ofFlag(
        APFloat(*op.in.semantics, op.in.toBits(a)).isNormal());
  });
}

Scalar integerToFloat(Op op, In a, bool isSigned) {
  APFloat value(*op.out.semantics);
  value.convertFromAPInt(op.in.toInteger(a), isSigned,
                         APFloat::rmNearestTiesToEven);
  return Scalar::ofReal(value.convertToDouble());
}

Scalar floatToInteger(Op op, In a, bool isSigned) {
  llvm::APSInt whole(op.out.width, !isSigned);
  bool wasWhole;
  if (APFloat(op.in.round(leaning(op, a)))
          .convertToInteger(whole, APFloat::rmTowardZero, &wasWhole) ==
      APFloat::opInvalidOp)
    return {0, op.poison};
  return Format::fromInteger(whole);
}

llvm::RoundingMode modeOf(arith::TruncFOp op) {
  using enum arith::RoundingMode;
  switch (op.getRoundingmode().value_or(to_nearest_even)) {
  case to_nearest_even:
    return APFloat::rmNearestTiesToEven;
  case downward:
    return APFloat::rmTowardNegative;
  case upward:
    return APFloat::rmTowardPositive;
  case toward_zero:
    return APFloat::rmTowardZero;
  case to_nearest_away:
    return APFloat::rmNearestTiesToAway;
  }
  llvm_unreachable("unknown rounding mode");
}

void casts(OpTable &table) {
  using namespace arith;
  table.general<BitcastOp, complex::BitcastOp, UnrealizedConversionCastOp>(
      [](Op op, In a) {
        return op.out.fromBits(op.in.toBits(a).zextOrTrunc(op.out.bitCount()));
      });
  table.real<ExtFOp>([](double a) { return a; });
  table.general<TruncFOp>([](Op op, In a) {
    return Scalar::ofReal(
        op.out.round(a.real(), llvm::RoundingMode(op.variant)));
  });
  table.general<SIToFPOp>(
      [](Op op, In a) { return integerToFloat(op, a, true); });
  table.general<UIToFPOp>(
      [](Op op, In a) { return integerToFloat(op, a, false); });
  table.general<FPToSIOp>(
      [](Op op, In a) { return floatToInteger(op, a, true); });
  table.general<FPToUIOp>(
      [](Op op, In a) { return floatToInteger(op, a, false); });
}

std::optional<ScalarOp> find(StringRef name) {
  OpTable table{name};
  for (auto *family : {floatOps, tests, casts, addIntegerOps, addComplexOps})
    family(table);
  if (!table.found.real && !table.found.general)
    return std::nullopt;
  return table.found;
}

std::optional<ScalarOp> lookUp(StringRef name, Type in, Type out,
                               Precision precision) {
  std::optional<ScalarOp> op = find(name);
  if (!op)
    return op;
  // A select moves values of any type.
  op->selects = name == arith::SelectOp::getOperationName();
  if (op->selects)
    return op;
  op->in = Format::of(in);
  op->out = Format::of(out);
  if (precision == Precision::AsWritten)
    op->rounding = op->out;
  return op;
}

} // namespace

bool isElementwise(StringRef name) { return find(name).has_value(); }

std::optional<ScalarOp> ScalarOp::of(OpResult result,
                                     const InterpretOptions &options,
                                     uint32_t poison) {
  Operation *op = result.getOwner();
  if (op->getNumOperands() == 0)
    return std::nullopt;
  std::optional<ScalarOp> found =
      lookUp(op->getName().getStringRef(), op->getOperand(0).getType(),
             result.getType(), options.precision);
  if (!found)
    return std::nullopt;
  found->variant =
      llvm::TypeSwitch<Operation *, unsigned>(op)
          .Case<arith::CmpIOp, arith::CmpFOp>(
              [](auto compare) { return unsigned(compare.getPredicate()); })
          .Case([](index::CmpOp compare) {
            return unsigned(*arith::symbolizeCmpIPredicate(
                stringifyEnum(compare.getPred())));
          })
          .Case([](arith::TruncFOp cast) { return unsigned(modeOf(cast)); })
          .Default(result.getResultNumber());
  found->poison = poison;
  found->lean = options.lean;
  return found;
}

ScalarOp binaryOp(StringRef name, Type type, Precision precision) {
  return *lookUp(name, type, type, precision);
}

} // namespace tw::interpreter
