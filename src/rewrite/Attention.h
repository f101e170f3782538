/// Finds attention by its dataflow, so that it can run by blocks of keys.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Where a softmax is read only by a product that sums over its axis, divides
/// after that product instead of before, and gives the stages their jobs in
/// attention. It expects the exponentials to be marked.
void findAttention(Graph &graph);

} // namespace tw
