/// Places the values between kernels in one arena, by their lifetimes.
#pragma once

#include "schedule/Schedule.h"

namespace tw {

struct MemoryPlan {
  /// In bytes. Values of dynamic size lie after all the others.
  DenseMap<TensorId, Index> offsets;
  Index bytes;
  /// For the values of static size: their part of the arena, and the most that
  /// is live at once.
  int64_t arenaBytes = 0, peakLiveBytes = 0;
};

/// For the results of `kernels` that `needsRoom` accepts.
MemoryPlan planMemory(const Graph &graph, ArrayRef<Kernel> kernels,
                      function_ref<bool(TensorId)> needsRoom);

} // namespace tw
