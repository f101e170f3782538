/// Takes the divisions that reshapes leave out of the indices.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Where a stage reads at `i floordiv n` and `i mod n`, splits its loop `i` in
/// two, and its result with it. A batched product then has the loops of the
/// ops around it, and fuses with them.
void splitReshapedLoops(Graph &graph);

/// The same for an output's elementwise stage, if `accept` takes the result,
/// which it may change. `readers` are the graph's.
bool splitOutput(Graph &graph, Stage &stage,
                 ArrayRef<SmallVector<unsigned, 2>> readers,
                 function_ref<bool(Stage &)> accept);

/// Splits the outputs whose rows are made of long pieces, as a repeated row's
/// are, so that no vector straddles two, and those that weave rows apart.
void splitOutputRows(Graph &graph);

/// Makes two loops of a `loop` of the reduction, which `inner` divides.
void splitReduction(Graph &graph, Stage &stage, unsigned loop, int64_t inner);

/// The reverse, for a product from arguments to a result: the short rows of an
/// image fill no register tile, and all its pixels do.
void joinPixels(Graph &graph);

} // namespace tw
