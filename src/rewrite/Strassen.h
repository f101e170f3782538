/// One level of Strassen's algorithm: seven products of halves, for eight.
#pragma once

#include "graph/Graph.h"
#include "llvm/Support/Error.h"

namespace tw {

/// The three loops of a product that are halved.
struct Halving {
  unsigned rows, columns, depth;
};

/// Fails with the reason why `stage` is no product that can be halved.
llvm::Expected<Halving> findHalving(const Graph &graph, const Stage &stage);

/// Appends the sums of each factor's quarters and their products to `before`.
/// `stage` then adds those up, and keeps its epilogue.
void applyStrassen(Graph &graph, Stage &stage, const Halving &halving,
                   std::vector<Stage> &before);

} // namespace tw
