#include "codegen/math/Polynomial.h"
#include <array>
#include <cmath>
#include <numbers>

namespace tw {
namespace {

constexpr int nodes = 32;
using Series = std::array<Exact, nodes>;

Series chebyshevSeries(function_ref<Exact(Exact)> function, Exact middle,
                       Exact radius) {
  Series series{};
  for (int node = 0; node < nodes; ++node) {
    Exact u = std::cos(std::numbers::pi_v<Exact> * (node + 0.5L) / nodes);
    Exact value = function(middle + radius * u) * 2 / nodes, now = 1, last = u;
    for (Exact &term : series) {
      term += value * now;
      last = std::exchange(now, 2 * u * now - last);
    }
  }
  series[0] /= 2;
  return series;
}

} // namespace

Coefficients fitPolynomial(function_ref<Exact(Exact)> function, Exact low,
                           Exact high, double error) {
  Exact middle = (low + high) / 2, radius = (high - low) / 2;
  Series series = chebyshevSeries(function, middle, radius);
  // Terms far below the error are the noise of `function`'s own rounding.
  int count = nodes;
  for (Exact dropped = 0; count > 1; --count) {
    Exact size = std::abs(series[count - 1]);
    dropped += size < error / 8 ? 0 : size;
    if (dropped > error)
      break;
  }

  // Each Chebyshev polynomial in turn, as powers of the variable.
  Series sum{}, now{1}, last{-middle / radius, 1 / radius};
  for (int term = 0; term < count; ++term) {
    Series next{};
    for (int power = 0; power < nodes; ++power) {
      sum[power] += series[term] * now[power];
      next[power] =
          2 * ((power ? now[power - 1] : 0) - middle * now[power]) / radius -
          last[power];
    }
    last = std::exchange(now, next);
  }
  return Coefficients(sum.begin(), sum.begin() + count);
}

} // namespace tw
