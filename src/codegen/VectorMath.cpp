#include "codegen/VectorMath.h"
#include "codegen/Arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include <numbers>

namespace tw {
namespace {

using namespace arith;
using enum CmpFPredicate;

// Fitted for the least relative error, lowest degree first.
// (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2: 1e-7.
constexpr double expTail[] = {0.499992307, 0.166671151, 0.0418902744,
                              0.00831250822};
// f(x) / x as a ratio of polynomials in x^2, up to where f rounds to 1: 2e-8.
constexpr double tanhLimit = 9.02;
constexpr double tanhAbove[] = {1, 0.133797196, 0.00349403647, 2.05835105e-05,
                                1.33191084e-08};
constexpr double tanhBelow[] = {1, 0.467130348, 0.0258710806, 0.000328309587,
                                7.76203523e-07};
constexpr double erfLimit = 3.92;
constexpr double erfAbove[] = {1.12837915,    0.190406956,    0.0527487925,
                               0.00376563919, 0.000284883434, 2.05008625e-06};
constexpr double erfBelow[] = {1,           0.502076512,   0.114109318,
                               0.014969261, 0.00116254129, 3.80917414e-05};
// ln(2) in two parts. The first is short, so that its multiples are exact.
constexpr double ln2High = 0.693359375, ln2Low = -2.1219444005469058277e-4;

/// Arithmetic on one type: f32 or f64, scalar or vector.
class Math {
public:
  Math(Emitter &e, Type type)
      : e(e), type(type), element(getElementTypeOrSelf(type)),
        isDouble(element.isF64()),
        integers(
            shapedLike(type, e.builder.getIntegerType(isDouble ? 64 : 32))),
        fractionBits(isDouble ? 52 : 23), bias(isDouble ? 1023 : 127) {}

  Value exp(Value x, bool hasFma = false) {
    // At the lower limit both halves of the scale are zero, which spares masked
    // scores the slow arithmetic of subnormal numbers.
    x = clamp(x, -2 * bias * std::numbers::ln2, (bias + 2) * std::numbers::ln2);
    auto [fraction, bits] = splitExp(x, 2 * bias, 1, hasFma);
    // Two factors reach the subnormal numbers and infinity.
    Value half = e.create<ShLIOp>(e.create<ShRUIOp>(bits, whole(1)),
                                  whole(fractionBits));
    Value rest =
        e.create<SubIOp>(e.create<ShLIOp>(bits, whole(fractionBits)), half);
    return times(times(fraction, e.create<BitcastOp>(type, half)),
                 e.create<BitcastOp>(type, rest));
  }

  /// With no large results to reach, one raised factor covers the small ones.
  Value expOfNonPositive(Value x, bool hasFma) {
    constexpr int raise = 64;
    double lowest = -(bias + raise) * std::numbers::ln2;
    x = select(compare(OLT, x, lowest), number(lowest), x);
    auto [fraction, bits] =
        splitExp(x, bias + raise, std::ldexp(1, -raise), hasFma);
    return times(
        fraction,
        e.create<BitcastOp>(type, e.create<ShLIOp>(bits, whole(fractionBits))));
  }

  Value log(Value x) {
    Value isTiny = compare(OLT, x, std::ldexp(1, 1 - bias));
    Value normal =
        select(isTiny, times(x, number(std::ldexp(1, fractionBits))), x);
    // x = m * 2^n with m between 1/sqrt(2) and sqrt(2).
    Value bits = e.create<BitcastOp>(integers, normal);
    Value start =
        e.create<BitcastOp>(integers, number(std::numbers::sqrt2 / 2));
    Value power =
        e.create<ShRSIOp>(e.create<SubIOp>(bits, start), whole(fractionBits));
    Value m = e.create<BitcastOp>(
        type,
        e.create<SubIOp>(bits, e.create<ShLIOp>(power, whole(fractionBits))));
    if (isDouble)
      power =
          e.create<TruncIOp>(shapedLike(type, e.builder.getI32Type()), power);
    Value n = e.create<SubFOp>(e.create<SIToFPOp>(type, power),
                               select(isTiny, number(fractionBits), number(0)));

    // log(m) = 2 * atanh(s).
    Value s = e.create<DivFOp>(e.create<SubFOp>(m, number(1)),
                               e.create<AddFOp>(m, number(1)));
    SmallVector<double> series;
    for (int term = 0; term < (isDouble ? 11 : 5); ++term)
      series.push_back(2.0 / (2 * term + 1));
    Value result =
        fma(n, number(ln2High),
            fma(s, polynomial(times(s, s), series), times(n, number(ln2Low))));
    result = select(compare(OEQ, x, INFINITY), x, result);
    result = select(compare(OEQ, x, 0), number(-INFINITY), result);
    return select(compare(ULT, x, 0), number(NAN), result);
  }

  /// An odd function that levels off at 1.
  Value sigmoidal(Value x, double limit, ArrayRef<double> above,
                  ArrayRef<double> below) {
    Value square = times(x, x);
    Value ratio = e.create<DivFOp>(times(x, polynomial(square, above)),
                                   polynomial(square, below));
    Value level = e.create<math::CopySignOp>(number(1), x);
    return select(compare(OGE, square, limit * limit), level,
                  clamp(ratio, -1, 1));
  }

  /// For f32. The logarithm's error is multiplied by `y`, so it is taken in
  /// f64.
  Value pow(Value x, Value y) {
    Type wide = shapedLike(type, e.builder.getF64Type());
    Math precise(e, wide);
    Value size = e.create<math::AbsFOp>(x);
    Value result = e.create<TruncFOp>(
        type,
        precise.exp(precise.times(e.create<ExtFOp>(wide, y),
                                  precise.log(e.create<ExtFOp>(wide, size)))));
    auto isWhole = [&](Value value, CmpFPredicate predicate) {
      return e.create<CmpFOp>(predicate, e.create<math::FloorOp>(value), value);
    };
    Value isOdd = both(isWhole(y, OEQ), isWhole(times(y, number(0.5)), ONE));
    result = select(isOdd, e.create<math::CopySignOp>(result, x), result);
    Value isNegative = both(compare(OLT, x, 0), compare(OGT, x, -INFINITY));
    result = select(both(isNegative, isWhole(y, ONE)), number(NAN), result);
    Value isOne = e.create<OrIOp>(
        e.create<OrIOp>(compare(OEQ, y, 0), compare(OEQ, x, 1)),
        both(compare(OEQ, x, -1),
             compare(OEQ, e.create<math::AbsFOp>(y), INFINITY)));
    return select(isOne, number(1), result);
  }

private:
  /// For exp(x) = f * 2^n: `factor * f`, and `n + offset` in an integer's low
  /// bits.
  std::pair<Value, Value> splitExp(Value x, int offset, double factor,
                                   bool hasFma) {
    // Adding this rounds to an integer.
    double shift = std::ldexp(1.5, fractionBits) + offset;
    Value shifted = fma(x, number(std::numbers::log2e), number(shift));
    Value n = e.create<SubFOp>(shifted, number(shift));
    // In f32, ln(2) happens to round so well that one exact product will do.
    Value r = hasFma && !isDouble
                  ? fma(n, number(-std::numbers::ln2), x)
                  : fma(n, number(-ln2Low), fma(n, number(-ln2High), x));
    SmallVector<double> series{1, 1};
    if (isDouble)
      while (series.size() < 14)
        series.push_back(series.back() / series.size());
    else
      llvm::append_range(series, expTail);
    for (double &coefficient : series)
      coefficient *= factor;
    return {polynomial(r, series), e.create<BitcastOp>(integers, shifted)};
  }

  Value number(double value) {
    return splat(e, type, FloatAttr::get(element, value));
  }
  Value whole(int64_t value) {
    return splat(e, integers,
                 IntegerAttr::get(getElementTypeOrSelf(integers), value));
  }
  Value times(Value a, Value b) { return e.create<MulFOp>(a, b); }
  Value fma(Value a, Value b, Value c) {
    return e.create<AddFOp>(e.create<MulFOp>(a, b, FastMathFlags::contract), c,
                            FastMathFlags::contract);
  }
  Value compare(CmpFPredicate predicate, Value a, double b) {
    return e.create<CmpFOp>(predicate, a, number(b));
  }
  Value both(Value a, Value b) { return e.create<AndIOp>(a, b); }
  Value select(Value condition, Value a, Value b) {
    return e.create<SelectOp>(condition, a, b);
  }

  /// NaN passes.
  Value clamp(Value x, double low, double high) {
    x = select(compare(OLT, x, low), number(low), x);
    return select(compare(OGT, x, high), number(high), x);
  }

  Value polynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = number(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = fma(sum, x, number(coefficient));
    return sum;
  }

  Emitter &e;
  Type type, element;
  bool isDouble;
  Type integers;
  int fractionBits, bias;
};

} // namespace

bool isLongFunction(Expr node) {
  return node->is<math::ExpOp, math::LogOp>() ||
         (node->is<math::TanhOp, math::ErfOp>() && !node->type.isF64());
}

Value emitMathFunction(Emitter &emitter, bool hasFma, Expr node,
                       ValueRange operands) {
  Value x = operands[0];
  if (!node->is<math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp,
                math::PowFOp>())
    return nullptr;
  Math functions(emitter, x.getType());
  if (node->is<math::ExpOp>())
    return node->hint == ExprNode::NotPositive
               ? functions.expOfNonPositive(x, hasFma)
               : functions.exp(x, hasFma);
  if (node->is<math::LogOp>())
    return functions.log(x);
  if (node->type.isF64())
    return nullptr;
  if (node->is<math::TanhOp>())
    return functions.sigmoidal(x, tanhLimit, tanhAbove, tanhBelow);
  if (node->is<math::ErfOp>())
    return functions.sigmoidal(x, erfLimit, erfAbove, erfBelow);
  return functions.pow(x, operands[1]);
}

} // namespace tw
