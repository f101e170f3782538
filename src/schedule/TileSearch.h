/// Searches a kernel's tile sizes and loop order with the cost model.
#pragma once

#include "schedule/Decisions.h"
#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

/// The best kernel found for `stages`, or nothing if they cannot be fused.
std::optional<Kernel> searchTiles(const Graph &graph,
                                  ArrayRef<RegisterTile> registerTiles,
                                  const Target &target,
                                  ArrayRef<unsigned> stages);

/// Gives `kernel` the tiling that `decision` asks for, or says why it cannot
/// have it.
llvm::Error applyTiling(const Graph &graph,
                        ArrayRef<RegisterTile> registerTiles,
                        const Target &target, const KernelDecision &decision,
                        Kernel &kernel);

} // namespace tw
