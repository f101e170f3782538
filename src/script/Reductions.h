/// Breaks a reduction into partial ones, which an op then merges.
#pragma once

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "script/Fusion.h"

namespace tw {

/// The one op that folds a value into the running value of an output, or null.
Operation *combinerOf(linalg::LinalgOp op, unsigned output);
/// Whether it subtracts, or multiplies and adds. Partial results then add up.
bool isDisguisedSum(Operation *combiner);

struct PartialReduction {
  /// Per output, the op that starts its partial results and the one that
  /// merges them.
  SmallVector<Operation *, 1> fills, merges;
  Operation *partial;
  /// The outermost, or null if there are none.
  Operation *loop = nullptr;
};

struct ReductionTiling {
  /// `scf.for` keeps a partial result for each place in a tile, and
  /// `scf.forall` one for each tile.
  Tiling loops;
  /// The tiled loops that get partial results. Empty means all.
  SmallVector<int64_t> dimensions;
};

llvm::Error checkReductionTiling(Operation *op, const ReductionTiling &tiling);
/// `op` has passed the check.
PartialReduction tileReduction(RewriterBase &rewriter, Operation *op,
                               const ReductionTiling &tiling);

/// Makes two loops of the first reduction loop, one of them parallel.
struct ReductionSplit {
  /// The extent of the parallel loop, or with `scales` that of the other.
  int64_t factor;
  /// The partial results' dimension for the parallel loop.
  int64_t position;
  bool isParallelInner, scales, allocates;
};

llvm::Error checkReductionSplit(Operation *op, const ReductionSplit &split);
/// `op` has passed the check.
PartialReduction splitReduction(RewriterBase &rewriter, Operation *op,
                                const ReductionSplit &split);

} // namespace tw
