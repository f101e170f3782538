/// Cuts an op in two along one loop, and finds sizes that leave no short tile.
#pragma once

#include "script/Fusion.h"
#include "symbolic/Index.h"

namespace tw {

/// Refuses what is not a structured op with that loop.
llvm::Error checkLoop(Operation *op, uint64_t dimension);

/// The parts before and from `point`. Where the loop is known to end by then,
/// they are `op` itself and null.
llvm::Expected<std::pair<Operation *, Operation *>>
splitOp(RewriterBase &rewriter, Operation *op, uint64_t dimension,
        OpFoldResult point);

/// Two multiples of `divisor` near `target`, and the point at which tiles of
/// the first give way to tiles of the second.
SmallVector<Index> twoTileSizes(const Index &extent, int64_t target,
                                int64_t divisor);

struct ShrinkingTiles {
  /// `target`, then powers of two, and how much of the loop each covers.
  SmallVector<Index> sizes, chunks;
};
ShrinkingTiles shrinkingTileSizes(const Index &extent, int64_t target);

} // namespace tw
