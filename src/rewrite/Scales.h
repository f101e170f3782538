/// Batch norms and their kin, at no cost per call.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Moves a constant scale and shift after a contraction into its constant
/// weights and its init.
void foldScalesIntoWeights(Graph &graph);

} // namespace tw
