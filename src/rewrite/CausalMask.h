/// Recognises scores that a mask removes from some key on.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// A reader has `scores` at `indices`, with its loop `key` as the key. Gives
/// the key after which every score is masked, in terms of the reader's other
/// loops.
std::optional<Index> lastVisibleKey(Graph &graph, const Stage &scores,
                                    ArrayRef<Index> indices, unsigned key);

} // namespace tw
