/// The requests that upstream's code gets right, by answering or by refusing.
///
/// Every test errs towards "no", which leaves the request to the engine.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "script/Reductions.h"

namespace tw {

/// Whether `op` is of another dialect, and knows its own tiles.
bool tilesItself(Operation *op);

bool stockTiles(Operation *op, const Tiling &tiling);

bool stockFuses(Operation *producer, Operation *container);

/// `points` are the sizes of all parts but the last.
bool stockSplits(Operation *op, uint64_t dimension,
                 ArrayRef<OpFoldResult> points);

bool stockTilesReduction(Operation *op, const ReductionTiling &tiling);
bool stockSplitsReduction(Operation *op, const ReductionSplit &split);

/// Requests that upstream refuses, though the engine may take them.
bool stockRefusesSum(Operation *op);
bool stockRefusesWinograd(Operation *op, linalg::WinogradConv2DFmr variant);

} // namespace tw
