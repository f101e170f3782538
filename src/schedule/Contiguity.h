/// How an access moves through memory as one loop advances.
#pragma once

#include "graph/Graph.h"

namespace tw {

enum class Stride { None, Unit, Other };

/// For runs of `lanes` trips of `loop` that start at multiples of `lanes`.
Stride strideAlong(const Layout &layout, ArrayRef<Index> indices, unsigned loop,
                   int64_t lanes);

/// The one dimension that `loop` indexes, if it does so with unit steps.
std::optional<unsigned> dimensionAlong(ArrayRef<Index> indices, unsigned loop);

/// Whether the lanes of a vector along `loop` can be stored together. A store
/// is skipped whole, so its lanes cannot belong to different windows.
bool storesVectors(const Stage &stage, unsigned loop);

/// About how many elements apart two trips of `loop` are.
double typicalStride(const Graph &graph, Expr load, unsigned loop);

} // namespace tw
