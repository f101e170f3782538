/// Puts a product of narrow integers on the CPU's instruction for it.
#pragma once

#include "graph/Graph.h"
#include "target/Target.h"

namespace tw {

/// Where `stage` is such a product, and `vectorLoop` runs along one factor's
/// columns, it comes to multiply words. Zero points move to its init. The
/// stages that this needs join `before`. `adaptable` are the tensors whose
/// producers can write any layout.
void multiplyWords(Graph &graph, Stage &stage, unsigned vectorLoop,
                   const Target &target, const DenseSet<TensorId> &adaptable,
                   std::vector<Stage> &before);

} // namespace tw
