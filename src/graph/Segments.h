/// The parts of a stage that joins tensors end to end.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Between two cuts of `loop`, each guard along it always holds or never does.
struct Segments {
  unsigned loop;
  /// In order, from 0 to the loop's extent.
  SmallVector<int64_t> cuts;
};

/// Nothing unless the stage is elementwise and reads different tensors, or
/// different parts of one, along a loop of known extent.
std::optional<Segments> findSegments(const Graph &graph, const Stage &stage);

/// What `stage` does in segment `number`, without the guards that are decided
/// there.
Stage inSegment(Graph &graph, Stage stage, const Segments &segments,
                size_t number);

} // namespace tw
