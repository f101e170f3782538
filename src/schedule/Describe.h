/// A schedule in words and numbers.
#pragma once

#include "schedule/Report.h"
#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

/// Appends an entry per kernel. Work is counted only for a graph that
/// `runsOnce` in each call, with dynamic extents as `shapes` has them, if at
/// all.
void describeKernels(const Graph &graph, const Schedule &schedule,
                     const Target &target, bool runsOnce,
                     ArrayRef<std::vector<int64_t>> shapes, Report &report);

} // namespace tw
