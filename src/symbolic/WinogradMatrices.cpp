#include "symbolic/WinogradMatrices.h"
#include "llvm/ADT/STLExtras.h"
#include <numeric>

namespace tw {

Rational::Rational(int64_t numerator, int64_t denominator) {
  assert(denominator != 0 && "division by zero");
  int64_t common =
      std::gcd(numerator, denominator) * (denominator < 0 ? -1 : 1);
  top = numerator / common;
  bottom = denominator / common;
}

Rational operator+(Rational a, Rational b) {
  int64_t common = std::lcm(a.bottom, b.bottom);
  return {a.top * (common / a.bottom) + b.top * (common / b.bottom), common};
}

Rational operator*(Rational a, Rational b) {
  // Cancelling across first keeps the products small.
  Rational x(a.top, b.bottom), y(b.top, a.bottom);
  return {x.top * y.top, x.bottom * y.bottom};
}

Rational operator/(Rational a, Rational b) {
  return a * Rational(b.bottom, b.top);
}

APFloat Rational::round(const llvm::fltSemantics &format) const {
  // A quotient of small integers is too far from every tie of a narrower
  // format for the rounding to 113 bits to matter.
  auto wide = [](int64_t value) {
    APFloat number(APFloat::IEEEquad());
    number.convertFromAPInt(APInt(64, value, /*isSigned=*/true),
                            /*IsSigned=*/true, APFloat::rmNearestTiesToEven);
    return number;
  };
  APFloat quotient = wide(top) / wide(bottom);
  bool inexact = false;
  quotient.convert(format, APFloat::rmNearestTiesToEven, &inexact);
  return quotient;
}

double Rational::toDouble() const {
  return round(APFloat::IEEEdouble()).convertToDouble();
}

namespace {

using Polynomial = std::vector<Rational>;

/// The monic polynomial that is zero at every point but `points[skipped]`,
/// lowest power first. Infinity's position skips none.
Polynomial vanishingPolynomial(ArrayRef<Rational> points, size_t skipped) {
  Polynomial result(points.size() + 1);
  result[0] = 1;
  for (auto [position, point] : llvm::enumerate(points)) {
    if (position == skipped)
      continue;
    for (size_t power = result.size(); power-- > 0;)
      result[power] = (power ? result[power - 1] : 0) - point * result[power];
  }
  return result;
}

/// What that polynomial is worth at the point that it skips.
Rational valueAtOwnPoint(ArrayRef<Rational> points, size_t position) {
  Rational value = 1;
  for (auto [other, point] : llvm::enumerate(points))
    if (position < points.size() && other != position)
      value = value * (points[position] - point);
  return value;
}

/// `factor` times the first `count` powers of a point. At infinity only the
/// highest power counts.
std::vector<Rational> powers(ArrayRef<Rational> points, size_t position,
                             int count, Rational factor) {
  std::vector<Rational> result(count);
  if (position == points.size()) {
    result.back() = factor;
    return result;
  }
  for (Rational &entry : result) {
    entry = factor;
    factor = factor * points[position];
  }
  return result;
}

/// Pairs of opposite points share most of their additions.
std::vector<Rational> accuratePoints(int alpha) {
  switch (alpha) {
  case 1:
    return {};
  case 2:
    return {0};
  case 3:
    return {1, -1};
  case 4:
    return {0, 1, -1};
  case 5:
    return {{1, 2}, {-1, 2}, {3, 2}, {-3, 2}};
  case 6:
    return {0, {5, 8}, {-5, 8}, {3, 2}, {-3, 2}};
  case 7:
    return {{1, 4}, {-1, 4}, {7, 8}, {-7, 8}, {7, 4}, {-7, 4}};
  default:
    return {0, 1, -1, {1, 2}, {-1, 2}, 2, -2};
  }
}

} // namespace

WinogradMatrices generateMatrices(int m, int r, ArrayRef<Rational> points,
                                  const WinogradScaling &scaling) {
  WinogradMatrices result{m, r};
  assert(int(points.size()) == result.alpha() - 1 && "wrong number of points");
  result.scale = scaling.scale;
  result.at.resize(m);
  for (size_t point = 0; point <= points.size(); ++point) {
    for (auto [row, entry] : llvm::zip_equal(
             result.at, powers(points, point, m, scaling.at[point])))
      row.push_back(entry);
    result.g.push_back(powers(points, point, r, scaling.g[point]));
    Rational divisor = valueAtOwnPoint(points, point) * scaling.at[point] *
                       scaling.g[point] * scaling.scale;
    result.bt.push_back(vanishingPolynomial(points, point));
    for (Rational &entry : result.bt.back())
      entry = entry / divisor;
  }
  return result;
}

WinogradMatrices accurateMatrices(int m, int r) {
  assert(m >= 1 && r >= 1 && m + r - 1 <= maxWinogradAlpha);
  std::vector<Rational> points = accuratePoints(m + r - 1);
  WinogradScaling scaling;
  for (size_t point = 0; point <= points.size(); ++point) {
    scaling.at.push_back(1);
    scaling.g.push_back(1 / valueAtOwnPoint(points, point));
  }
  return generateMatrices(m, r, points, scaling);
}

WinogradMatrices wholeMatrices(int m, int r) {
  std::vector<Rational> points = {0, 1, -1, 2, -2, 3, -3};
  points.resize(m + r - 2);
  int64_t common = 1;
  for (size_t point = 0; point < points.size(); ++point)
    common = std::lcm(common, valueAtOwnPoint(points, point).numerator());
  WinogradScaling scaling{.scale = {1, common}};
  for (size_t point = 0; point <= points.size(); ++point) {
    scaling.at.push_back(common / valueAtOwnPoint(points, point));
    scaling.g.push_back(1);
  }
  return generateMatrices(m, r, points, scaling);
}

WinogradMatrices linalgMatrices(int m, int r) {
  if (m == 2 && r == 3)
    return generateMatrices(m, r, {0, -1, 1},
                            {{1, 1, 1, 1}, {-1, {1, 2}, {1, 2}, 1}});
  if (m == 4 && r == 3)
    return generateMatrices(m, r, {0, -1, 1, -2, 2},
                            {{{1, 8}, {1, 4}, {1, 4}, {1, 8}, {1, 8}, {1, 2}},
                             {1, {-1, 3}, {-1, 3}, {1, 12}, {1, 12}, 1},
                             32});
  assert(m == 2 && r == 5 && "Linalg has no such variant");
  return generateMatrices(m, r, {0, -1, 1, {-1, 2}, 2},
                          {{{1, 2}, 1, 1, 2, 1, {1, 2}},
                           {1, {1, 6}, {-1, 6}, {-4, 15}, {1, 60}, 1},
                           16});
}

} // namespace tw
