// The exponential, and the functions that are built on it.
#include "codegen/math/Functions.h"
#include <numbers>

namespace tw::formula {
namespace {

using std::numbers::ln2, std::numbers::log2e;

// Softmax and GELU are hot enough for f32 fits of the least relative error.
// (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2: 1e-7.
constexpr double expTail[] = {0.499992307, 0.166671151, 0.0418902744,
                              0.00831250822};
// f(x) / x as a ratio of polynomials in x^2, up to where f rounds to 1: 2e-8.
constexpr double tanhLimit = 12;
constexpr double tanhAbove[] = {1, 0.133797196, 0.00349403647, 2.05835105e-05,
                                1.33191084e-08};
constexpr double tanhBelow[] = {1, 0.467130348, 0.0258710806, 0.000328309587,
                                7.76203523e-07};
constexpr double erfLimit = 5;
constexpr double erfAbove[] = {1.12837915,    0.190406956,    0.0527487925,
                               0.00376563919, 0.000284883434, 2.05008625e-06};
constexpr double erfBelow[] = {1,           0.502076512,   0.114109318,
                               0.014969261, 0.00116254129, 3.80917414e-05};

/// (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2.
Coefficients exponentialTail(double error) {
  return fitPolynomial([](Exact r) { return (std::expm1(r) - r) / (r * r); },
                       -0.347, 0.347, error);
}

/// x - n * ln(2).
Real reduced(Real x, Real n) {
  auto [high, low] = partsOfLn2(*x.format);
  return multiplyAdd(n, -low, multiplyAdd(n, -high, x));
}

/// factor * exp(x) / 2^n.
Real fractionOfExp(Real x, Real n, double factor) {
  const FloatFormat &format = *x.format;
  Coefficients series{1, 1};
  if (format.isDouble)
    series.append(exponentialTail(2 * format.rounding));
  else
    llvm::append_range(series, expTail);
  for (double &coefficient : series)
    coefficient *= factor;
  // In f32, ln(2) happens to round so well that one exact product will do.
  return polynomial(format.hasFma && !format.isDouble ? multiplyAdd(n, -ln2, x)
                                                      : reduced(x, n),
                    series);
}

/// Keeps the base-2 exponent `x / unit` within the reach of `scaled`. At the
/// lower limit both of its factors are zero, which spares masked scores the
/// slow arithmetic of subnormal numbers.
Real inReach(Real x, double unit) {
  int bias = x.format->bias;
  return atMost(atLeast(x, -2 * bias * unit), (bias + 2) * unit);
}

/// fraction * 2^n, given n plus twice the bias. Two factors reach the subnormal
/// numbers and infinity.
Real scaled(Real fraction, Bits exponent) {
  int shift = fraction.format->fractionBits;
  Bits half = exponent >> 1 << shift;
  return fraction * fromBits(half) * fromBits((exponent << shift) - half);
}

/// (exp(x) - 1) / 4, which stays finite for as long as sinh(x) does.
Real quarterOfExpm1(Real x) {
  const FloatFormat &format = *x.format;
  x = atMost(x, (format.bias + 2.4) * ln2);
  Whole n = nearestWhole(x, log2e, format.bias - 2);
  Real r = reduced(x, n.value), scale = fromBits(n.bits << format.fractionBits);
  Real fraction =
      multiplyAdd(r * r, polynomial(r, exponentialTail(format.rounding)), r);
  return multiplyAdd(scale, fraction, scale - 0.25);
}

/// For a function that starts as `x`, and whose formula would underflow there.
Real unlessTiny(Real x, Real value) {
  return select(abs(x) < x.format->rounding, x, value);
}

/// An odd function that levels off at 1. At `limit` the ratio has passed that,
/// however it rounds.
Real sigmoidal(Real x, double limit, ArrayRef<double> above,
               ArrayRef<double> below) {
  x = atMost(atLeast(x, -limit), limit);
  Real square = x * x;
  Real ratio = x * polynomial(square, above) / polynomial(square, below);
  return atMost(atLeast(ratio, -1), 1);
}

/// erfc(x) for `low <= x <= high`. What is left without exp(-x^2) falls like
/// 1 / x, and is a polynomial in (x - centre) / (x + centre).
Real erfcBetween(Real x, double low, double high, double error) {
  constexpr Exact centre = 3;
  auto mapped = [](Exact at) { return (at - centre) / (at + centre); };
  Coefficients series = fitPolynomial(
      [](Exact u) {
        Exact at = centre * (1 + u) / (1 - u), square = at * at;
        return std::erfc(at) * std::exp(square) *
               (1 + std::fma(at, at, -square)) * (at + centre);
      },
      mapped(low), mapped(high), error);
  Real sum = x + double(centre);
  return polynomial(multiplyAdd(x / sum, 2, -1), series) / sum *
         expOfPair(exactProduct(-x, x));
}

} // namespace

Real exp(Real x) {
  x = inReach(x, ln2);
  Whole n = nearestWhole(x, log2e, 2 * x.format->bias);
  return scaled(fractionOfExp(x, n.value, 1), n.bits);
}

Real expOfNonPositive(Real x) {
  // With no large results to reach, one raised factor covers the small ones.
  constexpr int raise = 64;
  const FloatFormat &format = *x.format;
  x = atLeast(x, -(format.bias + raise) * ln2);
  Whole n = nearestWhole(x, log2e, format.bias + raise);
  return fractionOfExp(x, n.value, std::ldexp(1, -raise)) *
         fromBits(n.bits << format.fractionBits);
}

Real expOfPair(Pair x) {
  const FloatFormat &format = *x.high.format;
  auto [ln2High, ln2Low] = partsOfLn2(format);
  Real high = inReach(x.high, ln2), low = select(high == x.high, x.low, 0);
  Whole n = nearestWhole(high, log2e, 2 * format.bias);
  Pair r = exactSum(multiplyAdd(n.value, -ln2High, high),
                    multiplyAdd(n.value, -ln2Low, low));
  Pair sum = exactSum(1, r.high);
  Real rest = multiplyAdd(
      r.high * r.high, polynomial(r.high, exponentialTail(format.rounding / 4)),
      multiplyAdd(r.low, sum.high, sum.low));
  return scaled(sum.high + rest, n.bits);
}

Real exp2NearZero(Real r, double error) {
  Coefficients series = fitPolynomial(
      [](Exact at) { return std::expm1(at * std::numbers::ln2_v<Exact>) / at; },
      -0.5, 0.5, 2 * error);
  series.insert(series.begin(), 1);
  return polynomial(r, series);
}

Real exp2(Real x) {
  x = inReach(x, 1);
  Whole n = nearestWhole(x, 1, 2 * x.format->bias);
  return scaled(exp2NearZero(x - n.value, x.format->rounding / 2), n.bits);
}

Real expm1(Real x) {
  return unlessTiny(x, 4 * quarterOfExpm1(atLeast(x, -40)));
}

Real sinh(Real x) {
  Real q = quarterOfExpm1(abs(x));
  return unlessTiny(x, withSignOf(multiplyAdd(q / (q + 0.25), 0.5, 2 * q), x));
}

Real cosh(Real x) {
  Real quarter = quarterOfExpm1(abs(x)) + 0.25;
  return multiplyAdd(quarter, 2, 0.125 / quarter);
}

Real tanh(Real x) {
  if (!x.format->isDouble)
    return sigmoidal(x, tanhLimit, tanhAbove, tanhBelow);
  Real q = quarterOfExpm1(2 * abs(x));
  return unlessTiny(x, withSignOf(q / (q + 0.5), x));
}

Real erf(Real x) {
  if (!x.format->isDouble)
    return sigmoidal(x, erfLimit, erfAbove, erfBelow);
  constexpr double limit = 6;
  Coefficients series = fitPolynomial(
      [](Exact square) {
        return std::erf(std::sqrt(square)) / std::sqrt(square);
      },
      0, 1, x.format->rounding / 2);
  Real size = atMost(abs(x), limit);
  Real tail = erfcBetween(size, 1, limit, 8 * x.format->rounding);
  return select(size < 1, x * polynomial(size * size, series),
                withSignOf(1 - tail, x));
}

Real erfc(Real x) {
  const FloatFormat &format = *x.format;
  double limit = format.isDouble ? 27.5 : 10.2;
  Real size = atMost(abs(x), limit);
  Real tail = erfcBetween(size, 0, limit, format.rounding / 2);
  return select(size < format.rounding / 4, 1, select(x < 0, 2 - tail, tail));
}

} // namespace tw::formula
