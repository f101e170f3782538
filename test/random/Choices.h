/// The decisions that make one random program. Any edit of them still makes a
/// valid program, and 0 is always the simplest choice, which is how failures
/// shrink.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/Sequence.h"
#include <random>

namespace tw::random {

/// The first group is for the program as a whole, the second for its schedule,
/// and each further group adds one step.
using Script = std::vector<std::vector<uint32_t>>;

class Choices {
public:
  /// Draws afresh, and records.
  explicit Choices(uint64_t seed) : engine(seed) {
    constexpr size_t steps[] = {1, 1, 2, 2, 3, 3, 4, 5, 6, 8};
    script.resize(2 + steps[(*engine)() % std::size(steps)]);
  }
  /// Replays.
  explicit Choices(Script script) : script(std::move(script)) {}

  void enter(size_t index) { group = index, next = 0; }

  /// From 0 to `count - 1`.
  int64_t below(int64_t count) {
    std::vector<uint32_t> &values = script[group];
    if (next == values.size())
      values.push_back(engine ? (*engine)() % count : 0);
    return values[next++] %= count;
  }
  int64_t between(int64_t low, int64_t high) {
    return low + below(high - low + 1);
  }
  bool oneIn(int64_t count) { return below(count) == count - 1; }
  template <typename T> T among(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }
  template <typename Range> auto among(const Range &options) {
    return options[below(std::size(options))];
  }
  SmallVector<int64_t> permutation(int64_t count) {
    SmallVector<int64_t> order = llvm::to_vector(llvm::seq(count));
    for (int64_t at = 0; at + 1 < count; ++at)
      std::swap(order[at], order[between(at, count - 1)]);
    return order;
  }

  Script script;

private:
  std::optional<std::mt19937_64> engine;
  size_t group = 0, next = 0;
};

} // namespace tw::random
