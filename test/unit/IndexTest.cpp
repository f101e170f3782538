#include "symbolic/Index.h"
#include <gtest/gtest.h>
#include <random>

namespace tw {
namespace {

TEST(Index, DividesWithTheBoundsOfItsVariables) {
  Index block = Index::counter(0, 10), lane = Index::counter(1, 8);
  EXPECT_EQ(floorDiv(block * 16 + 8 + lane, 16), block);
  EXPECT_EQ(mod(block * 16 + 8 + lane, 16), lane + 8);
  EXPECT_EQ(min(8, 80 - block * 8), Index(8));
}

TEST(Index, JoinsWhatAReshapeSplit) {
  Index i = Index::counter(0, 60);
  Index address = floorDiv(i, 20) * 20 + mod(floorDiv(i, 5), 4) * 5 + mod(i, 5);
  EXPECT_EQ(address.recombine(), i);
}

TEST(Index, SimplifyingKeepsTheValue) {
  std::mt19937 random(1);
  auto pick = [&](int64_t count) { return int64_t(random() % count); };
  for (int round = 0; round < 3000; ++round) {
    int64_t values[] = {pick(4), pick(8), pick(21) - 10};
    std::vector<std::pair<Index, int64_t>> pool = {
        {Index::counter(0, 4), values[0]},
        {Index::counter(1, 8), values[1]},
        {Index::variable(2), values[2]}};
    for (int step = 0; step < 8; ++step) {
      auto [a, x] = pool[pick(pool.size())];
      auto [b, y] = pool[pick(pool.size())];
      int64_t n = 1 + pick(16);
      std::pair<Index, int64_t> choices[] = {
          {a * n + b, x * n + y},
          {a - b + n, x - y + n},
          {floorDiv(a, n), llvm::divideFloorSigned(x, n)},
          {mod(a, n), llvm::mod(x, n)},
          {min(a, b), std::min(x, y)},
          {max(a, n), std::max(x, n)}};
      auto [index, wanted] = pool.emplace_back(choices[pick(6)]);
      auto valueOf = [&](int id) { return values[id]; };
      ASSERT_EQ(index.recombine().evaluate(valueOf), wanted) << index.str();
      ASSERT_LE(index.bounds().low, wanted) << index.str();
      ASSERT_GE(index.bounds().high, wanted) << index.str();
    }
  }
}

} // namespace
} // namespace tw
