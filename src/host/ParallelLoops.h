/// Gives the trips of `scf.forall` and `scf.parallel` to the runtime's threads.
#pragma once

#include "import/Outline.h"

namespace tw {

/// Takes the outermost loops whose trips provably share no memory and call a
/// graph. The others stay, to run in order. `module` is on buffers.
void threadParallelLoops(ModuleOp module, const Outlines &outlines);

} // namespace tw
