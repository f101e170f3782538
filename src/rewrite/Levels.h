/// Keeps the products of a quantised graph in integers.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Where both factors of a float product are small integers times a scale, the
/// integers are summed, exactly, and the scales applied once. A maximum of such
/// values compares the integers.
void computeOnLevels(Graph &graph);

} // namespace tw
