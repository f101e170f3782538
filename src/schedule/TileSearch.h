/// Searches a kernel's tile sizes and loop order with the cost model.
#pragma once

#include "schedule/CostModel.h"
#include "schedule/Decisions.h"

namespace tw {

/// The best kernel found for `stages`, or nothing if they cannot be fused.
std::optional<Kernel> searchTiles(const Setting &setting,
                                  ArrayRef<unsigned> stages);

/// Gives a kernel of dynamic extents the tiles that serve all regimes best, and
/// versions for those that lose too much by them.
void coverRegimes(const Setting &setting, Kernel &kernel);

/// Gives `kernel` the tiling that `decision` asks for, or says why it cannot
/// have it.
llvm::Error applyTiling(const Setting &setting, const KernelDecision &decision,
                        Kernel &kernel);

} // namespace tw
