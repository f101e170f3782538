// Periodic functions, and their inverses.
#include "codegen/math/Functions.h"
#include <numbers>

namespace tw::formula {
namespace {

using std::numbers::pi;

/// f(x) for |x| <= limit, where f is odd and starts as x.
Real oddNearZero(Real x, Real square, Exact (*f)(Exact), Exact limit) {
  Coefficients series = fitPolynomial(
      [&](Exact at) { return (f(std::sqrt(at)) / std::sqrt(at) - 1) / at; }, 0,
      limit * limit, x.format->rounding / 2 / double(limit * limit));
  return multiplyAdd(x * square, polynomial(square, series), x);
}

/// |x| = quadrant * pi/2 + r, with the sine and the cosine of r.
struct Angle {
  Bits quadrant;
  Real sine, cosine;
  /// Where three floats hold too few digits of pi.
  Mask isFar;

  /// Bit `number` of the quadrant, as the top one.
  Bits bitAsSign(int number) const {
    return quadrant << ((quadrant.format->isDouble ? 63 : 31) - number);
  }
};

Angle angleOf(Real x) {
  constexpr double halfPi32[] = {0x1.921fb6p0, -0x1.777a5cp-25,
                                 -0x1.ee59dap-50};
  constexpr double halfPi64[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                 -0x1.f1976b7ed8fbcp-110};
  // A little over pi/4, as the quadrant of a large angle is found roughly.
  constexpr Exact limit = 0.83;
  const FloatFormat &format = *x.format;
  Real size = abs(x), r = size;
  Whole n = nearestWhole(size, 2 / pi);
  for (double part : format.isDouble ? halfPi64 : halfPi32)
    r = cancellingMultiplyAdd(n.value, -part, r);
  Coefficients cosine = fitPolynomial(
      [](Exact square) {
        return -2 * std::pow(std::sin(std::sqrt(square) / 2), 2) / square;
      },
      0, limit * limit, format.rounding / 2);
  cosine.insert(cosine.begin(), 1);
  Real square = r * r;
  return {n.bits, oddNearZero(r, square, std::sin, limit),
          polynomial(square, cosine),
          size > (format.isDouble ? 0x1p44 : 0x1p20)};
}

/// asin(|x|) up to 1/2, and beyond that half of acos(|x|).
std::pair<Real, Mask> smallArc(Real x) {
  Real size = abs(x);
  Mask isSteep = size > 0.5;
  Real square = select(isSteep, multiplyAdd(size, -0.5, 0.5), size * size);
  return {
      oddNearZero(select(isSteep, sqrt(square), size), square, std::asin, 0.5),
      isSteep};
}

/// The angle is measured from the nearest multiple of pi/4.
Real atanOfSize(Real x) {
  constexpr double eighth = std::numbers::sqrt2 - 1;
  Mask isSteep = x > 1 / eighth;
  Real slope = select(x > eighth, 1, 0);
  Real z = select(isSteep, -1, x - slope) /
           select(isSteep, x, multiplyAdd(slope, x, 1));
  return multiplyAdd(select(isSteep, 2, slope), pi / 4,
                     oddNearZero(z, z * z, std::atan, eighth));
}

} // namespace

Real sin(Real x) {
  Angle angle = angleOf(x);
  Real size = select(hasBit(angle.quadrant, 0), angle.cosine, angle.sine);
  return orFromLibm(flipSign(size, angle.bitAsSign(1) ^ bitsOf(x)), angle.isFar,
                    "math.sin", x);
}

Real cos(Real x) {
  Angle angle = angleOf(x);
  Real size = select(hasBit(angle.quadrant, 0), angle.sine, angle.cosine);
  return orFromLibm(flipSign(size, angle.bitAsSign(1) ^ angle.bitAsSign(0)),
                    angle.isFar, "math.cos", x);
}

Real tan(Real x) {
  Angle angle = angleOf(x);
  Mask isOdd = hasBit(angle.quadrant, 0);
  Real ratio = select(isOdd, angle.cosine, angle.sine) /
               select(isOdd, angle.sine, angle.cosine);
  return orFromLibm(flipSign(ratio, angle.bitAsSign(0) ^ bitsOf(x)),
                    angle.isFar, "math.tan", x);
}

Real asin(Real x) {
  auto [arc, isSteep] = smallArc(x);
  return withSignOf(select(isSteep, multiplyAdd(arc, -2, pi / 2), arc), x);
}

Real acos(Real x) {
  auto [arc, isSteep] = smallArc(x);
  return multiplyAdd(withSignOf(arc, x), select(isSteep, 2, -1),
                     select(isSteep, select(x < 0, pi, 0), pi / 2));
}

Real atan(Real x) { return withSignOf(atanOfSize(abs(x)), x); }

Real atan2(Real y, Real x) {
  Real rise = abs(y), run = abs(x);
  // Two zeros and two infinities have no quotient.
  Real angle =
      atanOfSize(select(rise == run, select(run == 0, 0, 1), rise / run));
  return withSignOf(select(hasSign(x), pi - angle, angle), y);
}

Real fmod(Real x, Real y) {
  Real size = abs(x), period = abs(y), count = floor(size / period);
  // The quotient may have been rounded up to a whole number.
  Real rest = multiplyAdd(-count, period, size);
  rest = select(rest < 0, rest + period, rest);
  return orFromLibm(withSignOf(rest, x),
                    (count > 0.5 / x.format->rounding) | (period == INFINITY),
                    "arith.remf", {x, y});
}

} // namespace tw::formula
