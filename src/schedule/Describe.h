/// A schedule in words and numbers.
#pragma once

#include "schedule/Report.h"
#include "schedule/Schedule.h"

namespace tw {

/// Appends an entry per kernel. Work is counted only for a graph that
/// `runsOnce` in each call.
void describeKernels(const Graph &graph, const Schedule &schedule,
                     bool runsOnce, Report &report);

} // namespace tw
