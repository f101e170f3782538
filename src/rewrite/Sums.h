/// Gives sums the one form that the scheduler knows.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// An update that subtracts, adds several terms or adds under a condition
/// becomes the addition of one term.
void normaliseSums(Graph &graph);

/// Sums f16 and bf16 in f32.
void widenSums(Graph &graph);

} // namespace tw
