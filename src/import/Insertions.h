/// Finds the chains of `insert_slice` that build a new tensor.
#pragma once

#include "mlir/IR/Block.h"
#include "support/Mlir.h"
#include "llvm/ADT/DenseMap.h"

namespace tw {

/// Up to this many parts are joined by one stage, which reads each under a
/// guard and fuses with its neighbours. That costs code for every part, so more
/// of them are each written into place.
constexpr size_t maxGuardedParts = 16;

/// The insertions of `block` that pad, spread or join tensors, with all the
/// parts in one graph, and the length of each one's chain. Any other insertion
/// updates a tensor in place, where a stage would copy it.
DenseMap<Operation *, size_t> findBuildingInsertions(Block &block);

} // namespace tw
