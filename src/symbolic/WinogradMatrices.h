/// The matrices of Winograd's convolution F(m, r), in exact arithmetic.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/ArrayRef.h"
#include <vector>

namespace tw {

/// A fraction in lowest terms. 64 bits are ample for up to eight small points.
class Rational {
public:
  Rational(int64_t numerator = 0, int64_t denominator = 1);

  friend Rational operator+(Rational a, Rational b);
  friend Rational operator*(Rational a, Rational b);
  friend Rational operator/(Rational a, Rational b);
  friend Rational operator-(Rational a) { return {-a.top, a.bottom}; }
  friend Rational operator-(Rational a, Rational b) { return a + -b; }
  bool operator==(const Rational &) const = default;

  int64_t numerator() const { return top; }
  int64_t denominator() const { return bottom; }
  /// The nearest number of that format, rounded once.
  APFloat round(const llvm::fltSemantics &format) const;
  double toDouble() const;

private:
  int64_t top, bottom;
};

/// `scale * at * ((g * filter) . (bt * input))` gives `m` outputs of a filter
/// of `r` taps from `alpha = m + r - 1` inputs.
struct WinogradMatrices {
  int m, r;
  /// m by alpha, alpha by r, and alpha by alpha.
  std::vector<std::vector<Rational>> at, g, bt;
  Rational scale = 1;

  int alpha() const { return m + r - 1; }
};

/// Factors for each point's column of A^T and row of G, infinity's last. B^T
/// makes up for them and for `scale`.
struct WinogradScaling {
  std::vector<Rational> at, g;
  Rational scale = 1;
};

/// Interpolates at `m + r - 2` distinct `points` and at infinity.
WinogradMatrices generateMatrices(int m, int r, ArrayRef<Rational> points,
                                  const WinogradScaling &scaling);

/// The largest `m + r - 1` for which `accurateMatrices` has points.
constexpr int maxWinogradAlpha = 8;

/// The matrices with the least rounding error. All divisions are in G, so A^T
/// holds powers of the points, B^T monic polynomials, and `scale` is one.
WinogradMatrices accurateMatrices(int m, int r);

/// Matrices of small whole numbers. All divisions are left to `scale`.
WinogradMatrices wholeMatrices(int m, int r);

/// The matrices that define the `linalg.winograd_*_transform` ops, which exist
/// for F(2, 3), F(4, 3) and F(2, 5).
WinogradMatrices linalgMatrices(int m, int r);

} // namespace tw
