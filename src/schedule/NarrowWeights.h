/// Stores the constant factors of products in fewer bytes, to be widened in
/// registers.
#pragma once

#include "graph/Graph.h"
#include "target/Target.h"

namespace tw {

/// `rounding` is `exact`, which loses no bit, `int8` or `int4`. Weights that
/// are shared may also meet few rows elsewhere.
void narrowWeights(Graph &graph, const Target &target, StringRef rounding,
                   bool isShared);

} // namespace tw
