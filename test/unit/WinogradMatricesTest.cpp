#include "symbolic/WinogradMatrices.h"
#include <gtest/gtest.h>

namespace tw {
namespace {

/// Output i takes tap k times input j once if j = i + k, and otherwise never.
void expectDirectConvolution(const WinogradMatrices &w) {
  for (int i = 0; i < w.m; ++i)
    for (int k = 0; k < w.r; ++k)
      for (int j = 0; j < w.alpha(); ++j) {
        Rational sum;
        for (int point = 0; point < w.alpha(); ++point)
          sum = sum + w.at[i][point] * w.g[point][k] * w.bt[point][j];
        EXPECT_EQ(sum * w.scale, Rational(j == i + k))
            << "F(" << w.m << ", " << w.r << ")";
      }
}

TEST(WinogradMatrices, EveryVariantIsExactlyAConvolution) {
  for (int m = 1; m <= maxWinogradAlpha; ++m)
    for (int r = 1; m + r - 1 <= maxWinogradAlpha; ++r)
      expectDirectConvolution(accurateMatrices(m, r));
  for (auto [m, r] : {std::pair(2, 3), {4, 3}, {2, 5}})
    expectDirectConvolution(linalgMatrices(m, r));
}

TEST(WinogradMatrices, OnlyTheFilterTransformRounds) {
  WinogradMatrices w = accurateMatrices(4, 3);
  for (const auto &matrix : {w.at, w.bt})
    for (const auto &row : matrix)
      for (Rational entry : row)
        EXPECT_TRUE(llvm::isPowerOf2_64(entry.denominator()));
}

TEST(WinogradMatrices, RoundsOnceToTheElementType) {
  EXPECT_EQ(Rational(1, 3).toDouble(), 1.0 / 3.0);
  EXPECT_EQ(Rational(-4, 15).round(APFloat::IEEEsingle()).convertToFloat(),
            -4.0f / 15.0f);
  // Just above a tie of f16. By way of f32 it would round down to one.
  Rational nearTie = 1 + Rational(1, 1 << 11) + Rational(1, 1 << 30);
  EXPECT_EQ(nearTie.round(APFloat::IEEEhalf()).convertToDouble(),
            1 + 1.0 / 1024);
}

} // namespace
} // namespace tw
