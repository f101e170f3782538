/// Panels of weights that do not depend on the number of rows, so that code for
/// any sizes can share them.
#pragma once

#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

/// Whether `stage` multiplies by one matrix of weights, whose columns are along
/// `vectorLoop`. Windows and transformed filters depend on the image's size.
bool hasPlainWeights(const Graph &graph, const Stage &stage,
                     std::optional<unsigned> vectorLoop);

/// For such a stage: makes `tile` take whole panels, and gives their vectors.
int64_t fitToCommonPanels(const Graph &graph, const Stage &stage,
                          const Target &target, RegisterTile &tile);

} // namespace tw
