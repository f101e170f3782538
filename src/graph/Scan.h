/// Stages that store each running value of their accumulators, as a running sum
/// does. A scan has accumulators and only parallel loops. One of those runs in
/// order, forwards or backwards, and every `Accumulator` node has the number of
/// the step as its one index. There, the node is the value from before the
/// update.
#pragma once

#include "graph/Graph.h"

namespace tw {

inline bool isScan(const Stage &stage) {
  return stage.reduces() && stage.extents.size() == stage.parallelLoops;
}

/// The loop that runs in order, and so is never tiled or split.
std::optional<unsigned> scanLoop(const Stage &stage);
/// Whether it starts at its last trip.
bool runsBackwards(const Stage &stage);

} // namespace tw
