/// Lays out the tiles that a kernel's producers write.
#pragma once

#include "schedule/KernelPlan.h"

namespace tw {

/// Holds what `step` writes of `tensor` in any tile, whose corner is its first
/// element.
Layout scratchLayout(const KernelPlan &planned, const Step &step,
                     const Tensor &tensor);

} // namespace tw
