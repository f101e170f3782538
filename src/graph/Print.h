/// A graph as text, for people and for tests.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// A line for each tensor that comes from outside, then each stage. `i0` is a
/// loop, `s0` a symbol, `t0` a tensor, `a0` an accumulator and `p0` a scalar
/// argument.
std::string print(const Graph &graph);

} // namespace tw
