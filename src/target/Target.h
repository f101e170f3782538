/// The CPU as data: all that the scheduler and the backend know of it.
#pragma once

#include "support/Mlir.h"
#include "target/Costs.h"
#include "target/Products.h"
#include "llvm/Support/Error.h"
#include <string>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace tw {

struct Target {
  std::string triple, cpu, features;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  int64_t level1Bytes = 32 << 10, level2Bytes = 512 << 10;
  int64_t level3Bytes = 16 << 20;
  int threads = 1;
  bool isX86 = true, hasFma = true;
  /// Whether one instruction widens a vector of f16.
  bool widensHalves = true;
  /// How many lanes of 32 bits one instruction permutes by data, beyond four.
  int64_t permutedLanes = 0;
  /// Whether a gather instruction beats a load for each lane.
  bool gathersFast = false;
  Costs costs;
  std::vector<Product> products;

  static constexpr int64_t cacheLineBytes = 64;

  /// Empty `triple` and `cpu` mean this machine's, and 0 `threads` what a
  /// library would start with here.
  static llvm::Expected<Target> describe(StringRef triple, StringRef cpu,
                                         int threads);

  bool hasMaskRegisters() const { return vectorBytes >= 64; }

  /// Schedules for vectors of `lanes` f32, whatever the hardware's width.
  void assumeLanes(int lanes);

  std::unique_ptr<llvm::TargetMachine> createMachine() const;
};

} // namespace tw
