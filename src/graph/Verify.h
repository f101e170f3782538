/// What must hold of a graph after every pass.
#pragma once

#include "graph/Graph.h"
#include "llvm/Support/Error.h"

namespace tw {

/// The error names the first stage that breaks a rule, and the rule.
llvm::Error verify(const Graph &graph);

} // namespace tw
