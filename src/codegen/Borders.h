/// Parts a row that is read with a reflected, repeated or wrapped border into
/// its interior, which reads whole vectors, and its two ends.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// From `first` to below `end` along a loop, `stage` does the work of another.
struct Interior {
  Index first, end;
  Stage stage;
};

/// Nothing unless `stage` is elementwise, and has a read that is folded back or
/// clamped along `loop`.
std::optional<Interior> findInterior(Graph &graph, const Stage &stage,
                                     unsigned loop);

} // namespace tw
