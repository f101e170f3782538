// The logarithm, and the powers and inverse functions that are built on it.
#include "codegen/Arithmetic.h"
#include "codegen/math/Functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include <numbers>

namespace tw::formula {
namespace {

/// x = mantissa * 2^exponent, with a mantissa between 1/sqrt(2) and sqrt(2).
struct Parts {
  Real mantissa, exponent;
};

/// For a positive, finite `x`.
Parts partsOf(Real x) {
  const FloatFormat &format = *x.format;
  int shift = format.fractionBits;
  Mask isTiny = x < std::ldexp(1, 1 - format.bias);
  Bits bits = bitsOf(select(isTiny, x * std::ldexp(1, shift), x));
  Bits one = bitsOf(1, format);
  Bits biased =
      (bits + (one - bitsOf(std::numbers::sqrt2 / 2, format))) >> shift;
  return {fromBits(bits + one - (biased << shift)),
          numberFrom(biased) -
              select(isTiny, format.bias + shift, format.bias)};
}

/// `usual`, unless `x` is one at which logarithms are not finite.
Real withLimits(Real x, Real usual) {
  return select((x > 0) & (x < INFINITY), usual,
                select(x == 0, -INFINITY, select(x < 0, NAN, x)));
}

/// addend + scale * log(m), by way of log(m) = 2 * atanh((m - 1) / (m + 1)).
Real addLogOfMantissa(Real addend, Real m, Exact scale, double error) {
  Coefficients series = fitPolynomial(
      [&](Exact square) {
        return 2 * scale * std::atanh(std::sqrt(square)) / std::sqrt(square);
      },
      0, 0.0295, 2 * double(scale) * error);
  Real s = (m - 1) / (m + 1);
  return multiplyAdd(s, polynomial(s * s, series), addend);
}

/// scale * log(x) + addend, for a small addend.
Real scaledLog(Real x, Exact scale, std::optional<Real> addend = std::nullopt) {
  auto [m, n] = partsOf(x);
  // The first part is short, so that its multiples are exact.
  Exact step = scale * std::numbers::ln2_v<Exact>;
  double high = double(std::round(step * 4096) / 4096),
         low = double(step - high);
  Real small = addLogOfMantissa(addend ? multiplyAdd(n, low, *addend) : n * low,
                                m, scale, x.format->rounding / 4);
  return withLimits(x, multiplyAdd(n, high, small));
}

/// Where squares would overflow, they no longer matter.
Mask isHuge(Real x) { return x > 4 / x.format->rounding; }

/// With twice the digits, which an exponent of 1000 uses up.
Pair logAsPair(Real x) {
  auto [m, n] = partsOf(x);
  Real above = m - 1, below = m + 1, inverse = 1 / below;
  Real quotient = above * inverse;
  Pair s{quotient, multiplyAdd(quotient, below - 1 - m,
                               cancellingMultiplyAdd(-quotient, below, above)) *
                       inverse};
  // log(m) = 2 * s + s^3 * (2/3 + 2/5 * s^2 + ...).
  Coefficients series;
  for (int power = 5; power <= 25; power += 2)
    series.push_back(2.0 / power);
  Pair square = s * s;
  Pair factor = exactSum(2.0 / 3, multiplyAdd(square.high,
                                              polynomial(square.high, series),
                                              double(2.0L / 3 - 2.0 / 3)));
  factor.low = multiplyAdd(square.low, series[0], factor.low);
  Pair tail = square * s * factor;
  auto [ln2High, ln2Low] = partsOfLn2(*x.format);
  Pair first = exactSum(n * ln2High, 2 * s.high),
       second = exactSum(first.high, tail.high);
  return {
      withLimits(x, second.high),
      multiplyAdd(n, ln2Low,
                  multiplyAdd(s.low, 2, tail.low) + first.low + second.low)};
}

/// x^y for an `x` that is not negative, where `y` is an f32 or an integer. The
/// logarithm's error is multiplied by `y`, so the work is done in f64, though
/// not to all of its digits.
Real narrowPower(Real x, Value y) {
  FloatFormat wide = x.format->widened();
  auto [m, n] = partsOf(x);
  Real logarithm =
      addLogOfMantissa(convert(withLimits(x, n).value, wide),
                       convert(m.value, wide), std::numbers::log2e, 0x1p-36);
  Real z = atMost(atLeast(convert(y, wide) * logarithm, -200), 200);
  Whole k = nearestWhole(z, 1, wide.bias);
  Real power = exp2NearZero(z - k.value, 0x1p-27) *
               fromBits(k.bits << wide.fractionBits);
  return convert(power.value, *x.format);
}

/// |x|^y. `given` is `y` as the program has it, which may be an integer.
Real powerOfSize(Real x, Real y, Value given) {
  Real size = abs(x);
  Mask isOne = (y == 0) | (x == 1) | ((size == 1) & (abs(y) >= 0));
  if (!x.format->isDouble)
    return select(isOne, 1, narrowPower(size, given));
  Pair logarithm = logAsPair(size), z = exactProduct(y, logarithm.high);
  return select(isOne, 1,
                expOfPair({z.high, multiplyAdd(y, logarithm.low, z.low)}));
}

} // namespace

Real log(Real x) { return scaledLog(x, 1); }
Real log10(Real x) { return scaledLog(x, std::numbers::log10e_v<Exact>); }

Real log2(Real x) {
  auto [m, n] = partsOf(x);
  return withLimits(x, addLogOfMantissa(n, m, std::numbers::log2e_v<Exact>,
                                        x.format->rounding / 4));
}

Real log1p(Real x) {
  // The addend makes up for the rounding of the sum.
  Real sum = 1 + x;
  return withSignOf(scaledLog(sum, 1, (x - (sum - 1)) / sum), x);
}

Real asinh(Real x) {
  Real size = abs(x), square = size * size;
  Mask huge = isHuge(size);
  Real logarithm =
      log1p(select(huge, size, size + square / (1 + sqrt(1 + square))));
  return withSignOf(logarithm + select(huge, std::numbers::ln2, 0), x);
}

Real acosh(Real x) {
  Real excess = x - 1;
  Mask huge = isHuge(x);
  Real logarithm = log1p(select(huge, x, excess + sqrt(excess * (x + 1))));
  return select(x < 1, NAN, logarithm + select(huge, std::numbers::ln2, 0));
}

Real atanh(Real x) {
  Real size = abs(x);
  return withSignOf(0.5 * log1p(2 * (size / (1 - size))), x);
}

Real cbrt(Real x) {
  const FloatFormat &format = *x.format;
  Real size = abs(x);
  // Half of the digits, and then a step of Newton's.
  double error = std::sqrt(format.rounding) / 16;
  auto [m, n] = partsOf(size);
  Real z = addLogOfMantissa(n * (1.0 / 3), m, std::numbers::log2e / 3, error);
  Whole k = nearestWhole(z, 1, format.bias);
  Real root = exp2NearZero(z - k.value, error) *
              fromBits(k.bits << format.fractionBits);
  root = root + cancellingMultiplyAdd(-root, root, size / root) / (3 * root);
  return select((size > 0) & (size < INFINITY), withSignOf(root, x), x);
}

Real pow(Real x, Real y) {
  Real power = powerOfSize(x, y, y.value), half = y * 0.5;
  Mask isWhole = floor(y) == y;
  power = select(isWhole & (floor(half) < half), withSignOf(power, x), power);
  return select((x < 0) & (x > -INFINITY) & !isWhole, NAN, power);
}

Real powOfInteger(Real x, Value y) {
  Emitter &e = x.format->emitter;
  Type truths = shapedLike(y.getType(), e.builder.getI1Type());
  // A float does not hold a large exponent's last bit.
  Mask isOdd{x.format,
             y.getType() == truths ? y : e.create<arith::TruncIOp>(truths, y)};
  Real power = powerOfSize(x, convert(y, *x.format), y);
  return select(isOdd, withSignOf(power, x), power);
}

} // namespace tw::formula
