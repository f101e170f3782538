/// Places the values between kernels in one arena, by their lifetimes.
#pragma once

#include "schedule/Schedule.h"

namespace tw {

struct MemoryPlan {
  /// From the kernel that writes a value to the last one that reads it.
  struct Lifetime {
    TensorId tensor;
    unsigned first, last;
    Index bytes;
    /// In the arena. A value of dynamic size is allocated on its own instead.
    std::optional<int64_t> offset;
  };
  std::vector<Lifetime> values;
  int64_t arenaBytes = 0, peakLiveBytes = 0;
};

/// For the results of `kernels` that `needsRoom` accepts.
MemoryPlan planMemory(const Graph &graph, ArrayRef<Kernel> kernels,
                      function_ref<bool(TensorId)> needsRoom);

} // namespace tw
