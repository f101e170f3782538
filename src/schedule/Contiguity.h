/// How an access moves through memory as one loop advances.
#pragma once

#include "graph/Graph.h"

namespace tw {

enum class Stride { None, Unit, Other };

/// For runs of `lanes` trips of `loop` that start at multiples of `lanes`.
Stride strideAlong(const Layout &layout, ArrayRef<Index> indices, unsigned loop,
                   int64_t lanes);

/// The longest stride at which loading a run and picking its lanes pays.
constexpr int64_t longestCloseStride = 4;
/// Whether each trip of `loop` moves on by a constant that is no longer.
bool hasCloseLanes(const Layout &layout, ArrayRef<Index> indices,
                   unsigned loop);

/// The one dimension that `loop` indexes, if it does so with unit steps.
std::optional<unsigned> dimensionAlong(ArrayRef<Index> indices, unsigned loop);

/// The indices of a gather, with 0 for those that depend on data.
SmallVector<Index, 4> plainIndices(Expr gather);

/// Whether the lanes of a vector along `loop` can be stored together. A store
/// is skipped whole, so its lanes cannot belong to different windows.
bool storesVectors(const Stage &stage, unsigned loop);

/// About how many elements apart two trips of `loop` are.
double typicalStride(const Graph &graph, Expr load, unsigned loop);

} // namespace tw
