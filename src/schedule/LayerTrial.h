/// Prices an algorithm for one convolution by scheduling its real stages.
#pragma once

#include "rewrite/Convolution.h"
#include "schedule/Scheduler.h"

namespace tw {

class LayerTrial {
public:
  /// `earlier` are the stages before `layer`. `priced` remembers the outcomes,
  /// for the equal layers of one graph.
  LayerTrial(const Graph &graph, ArrayRef<Stage> earlier, const Stage &layer,
             const Convolution &conv, Scheduler &scheduler, double weightBytes,
             llvm::StringMap<double> &priced);

  /// With F(`outputs`, r), or directly where those are empty. Infinity where
  /// the multiplications alone take longer than `limit`.
  double cycles(ArrayRef<int> outputs, double limit) const;

private:
  /// The layer and the padding before it.
  Graph alone;
  Convolution conv;
  Scheduler &scheduler;
  double weightBytes;
  llvm::StringMap<double> &priced;
  std::string digest;
};

} // namespace tw
