/// Walks neighbouring loops as one, where their addresses allow it.
#pragma once

#include "codegen/Walk.h"

namespace tw {

/// Adds the outer `loop` to `walk` if every address of the evaluator's `stage`
/// then still moves by a fixed step: by 0 or 1 element, for a walk across
/// lanes. With `loadsApart`, each step has loads of its own, which may lie
/// anywhere.
bool mergeLoop(KernelContext &context, const Stage &stage, const Box &tile,
               Walk &walk, unsigned loop, bool acrossLanes,
               bool loadsApart = false);

} // namespace tw
