/// Groups stages into kernels, by cost.
#pragma once

#include "schedule/Decisions.h"
#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

/// Fills in the kernels of `schedule`, whose register tiles are chosen. It
/// follows `given` for the roots named there, and records all in `made`.
llvm::Error groupKernels(const Graph &graph, const Target &target,
                         const Decisions &given, Decisions &made,
                         Schedule &schedule);

} // namespace tw
