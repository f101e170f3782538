/// Cheaper arithmetic where dataflow shows a softmax, however it is spelled.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Marks `exp(x - max(x))`.
void markShiftedExponentials(Graph &graph);

/// Where a row of exponentials is divided by one number, multiplies by its
/// reciprocal. Other quotients may be exact, and stay so.
void multiplyByReciprocals(Graph &graph);

} // namespace tw
