/// The choices that a user or a search may make in the scheduler's place.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tw {

/// Stages go by name: the op, its number among such ops, and any part that
/// the compiler added, as in `matmul_2` and `matmul_2.pack`.
struct KernelDecision {
  /// The producers that share the root's loops, where that is possible.
  std::vector<std::string> fused;
  /// Per loop of the root; 0 leaves it whole. Empty leaves it to the scheduler.
  std::vector<int64_t> tileSizes;
  /// The tiled loops, outermost first.
  std::vector<unsigned> order;
  bool operator==(const KernelDecision &) const = default;
};

/// A product's block of registers. Its operands' layouts and its result's
/// follow from the loop that runs along the vectors.
struct RegisterDecision {
  unsigned vectorLoop = 0;
  int64_t rows = 0, vectors = 0;
  bool operator==(const RegisterDecision &) const = default;
};

struct Decisions {
  /// Per convolution: `off`, `taps`, or a variant such as `F_4_3` or `F_4x2_3`.
  /// A product has an entry only where `strassen` or `off` was asked for.
  std::map<std::string, std::string> winograd;
  /// By the name of the root.
  std::map<std::string, KernelDecision> kernels;
  /// By the name of the product. Only those that were given.
  std::map<std::string, RegisterDecision> registers;
};

} // namespace tw
